"""Runs a program to its end while watching it.

What accounts for its run is imported while it runs, since before its start or after its end the user would wait.
"""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ortdoctor import files
from ortdoctor.errors import InputError
from ortdoctor.facts.observation import Observation
from ortdoctor.facts.processes import Glance, Outside, Program
from ortdoctor.observation.captures import trim_captures
from ortdoctor.observation.memory import MemoryMeter
from ortdoctor.observation.platforms import end_as, observe
from ortdoctor.observation.records import Records
from ortdoctor.standalone.watching import CAPTURE_SETTING, RECORD_SETTING
from ortdoctor.workflows.run import Launch

if TYPE_CHECKING:
    from ortdoctor.workflows.watch import Account

__all__ = ["end_as", "run_watched"]


class Attendant(Protocol):
    """Takes the terminal's place for a program that has none."""

    folder: Path
    streams: tuple[int, int]

    def look(self) -> bool:
        """Several times a second. True has the program stopped."""

    def tell(self, so_far: Observation, glance: Glance) -> None: ...

    def ended(self) -> bytes:
        """The start and the end of what the program has printed."""


def run_watched(launch: Launch, attendant: Attendant | None = None) -> Account:
    """Raises InputError if the program cannot start."""
    capture = launch.arrangement.capture
    if capture:
        _require_folder(capture)
    with _scratch() as scratch:
        records, memory = Records(scratch / "records"), MemoryMeter()
        settings = {RECORD_SETTING: str(records.folder), CAPTURE_SETTING: "1" if capture else ""}

        def look() -> bool:
            _prepare_to_account()
            records.fold()
            memory.look()
            if capture:
                trim_captures(records.folder)
            return attendant is not None and attendant.look()

        def tell(glance: Glance) -> None:
            assert attendant
            so_far = Outside(0, processes=glance.processes)
            seen = Observation(launch.given, launch.environment, launch.arrangement, so_far, records.pythons())
            attendant.tell(seen, glance)

        with launch.starting() as keep_open:
            folder, streams = (attendant.folder, attendant.streams) if attendant else (None, None)
            program = Program(
                launch.command, launch.environment | settings, keep_open, folder, streams, launch.given[0]
            )
            outside = observe(program, scratch / "outside", look, tell if attendant else None)
        if attendant:
            outside = replace(outside, output=b"\n".join(filter(None, [attendant.ended(), outside.output])))
        if outer := os.environ.get(RECORD_SETTING):  # This very command is being watched.
            records.copy_to(Path(outer))
        seen = Observation(launch.given, launch.environment, launch.arrangement, outside, memory=memory.readings())
        from ortdoctor.workflows.watch import settle

        return settle(seen, records)


@cache
def _prepare_to_account() -> None:
    with suppress(Exception):  # No fault of ours may end the program. It comes up again when that has ended.
        from ortdoctor.workflows.watch import load_rules

        load_rules()


def _require_folder(capture: Path) -> None:
    try:
        capture.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=capture).close()
    except OSError as failure:
        reason = "it is a file" if capture.is_file() else failure.strerror
        raise InputError(f"{capture} cannot take the captured inputs: {reason}.") from failure


@contextmanager
def _scratch() -> Iterator[Path]:
    """Where no folder can be made, the program runs all the same, and less is seen of it."""
    try:
        folder = Path(tempfile.mkdtemp(prefix="ortdoctor-")).absolute()
    except OSError:
        yield Path(sys.executable, "nowhere")
        return
    try:
        with suppress(OSError):
            for name in ("records", "outside"):
                os.mkdir(folder / name)
        yield folder
    finally:
        files.remove_tree(folder, must=False)
