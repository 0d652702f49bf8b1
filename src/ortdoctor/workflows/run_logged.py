"""Runs and watches an app with no terminal, as the window does, and tells how it is getting on."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ortdoctor import files, folders
from ortdoctor.binaries.library import BadBinary, read_library
from ortdoctor.facts.observation import Arrangement, Observation
from ortdoctor.facts.processes import Glance
from ortdoctor.facts.starting import GpuLoad, Keys, Printed
from ortdoctor.inspection.start_commands import Runnable
from ortdoctor.observation.console import Console
from ortdoctor.observation.listeners import listening_address
from ortdoctor.observation.relevance import is_bystander, is_python, runs_scripts
from ortdoctor.progress import Progress
from ortdoctor.workflows.run import Launch, prepare, tuned_settings, unchanged
from ortdoctor.workflows.run_so_far import RunSoFar
from ortdoctor.workflows.run_watched import run_watched
from ortdoctor.workflows.watch import Account

_LOGS_KEPT = 10
_BETWEEN_SEARCHES = 2  # Seconds.
_QUIET = 1.5  # Seconds without output, after which an app may be waiting for an answer.
_FOR_LIVE_OUTPUT = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}
_QUESTION = re.compile(r"(?:[?:>)\]]|\. \. \.) ?$|\bpress\b", re.IGNORECASE)
_PROGRESS = re.compile(r"\d ?%|\d/s|s/it")
_PAUSE = re.compile(r"\. \. \. ?$|any key|(?:enter|return)\W* to (?:exit|close|quit|continue)", re.IGNORECASE)


class Prospect(NamedTuple):
    """How an app that runs is getting on."""

    account: Account  # With no findings.
    gpus: tuple[str, ...]  # The names of those that it was seen to use, as far as they are known.
    loads: tuple[GpuLoad, ...]
    addresses: tuple[str, ...]
    waiting: bool  # For an answer, as it seems.
    noted: int  # How often the list of apps has been changed for it.
    log: Path


class LoggedRun(NamedTuple):
    launch: Launch
    log: Path
    account: Account
    gpus: tuple[str, ...]


def run_logged(
    start: Runnable,
    wanted: Arrangement | None,
    progress: Progress,
    pressed: Callable[[], Keys | None],
    show: Callable[[Printed | Prospect], object],
) -> LoggedRun:
    """With nothing `wanted` the app runs as it is, and otherwise on a pack. Raises as `prepare` does.

    Cancelling only stops watching the app: it is the user's own.
    """
    variables = _FOR_LIVE_OUTPUT | start.variables | {"PWD": str(start.folder)} | tuned_settings(only_chosen=True)
    if wanted:
        native = wanted.native or _is_native(start.command[0])
        launch = prepare(start.command, replace(wanted, native=native), variables)
    else:
        launch = unchanged(start.command, variables=variables)
    log = _new_log()
    with files.naming_file_errors(log.parent):
        console = Console(log)
    with closing(console), closing(RunSoFar()) as so_far:
        launch = replace(launch, environment={**launch.environment, **console.variables})
        account = run_watched(launch, _Attendant(start.folder, console, so_far, log, progress, pressed, show))
        return LoggedRun(launch, log, account, so_far.gpus_in(account))


class _Attendant:
    def __init__(
        self,
        folder: Path,
        console: Console,
        so_far: RunSoFar,
        log: Path,
        progress: Progress,
        pressed: Callable[[], Keys | None],
        show: Callable[[Printed | Prospect], object],
    ) -> None:
        self.folder, self.streams = folder, console.streams
        self._console, self._so_far, self._log = console, so_far, log
        self._progress, self._pressed, self._show = progress, pressed, show
        self._unfinished = ""
        self._stop = self._has_paused = False
        self._alone_since: float | None = None
        self._listening: str | None = None
        self._next_search = time.monotonic() + _BETWEEN_SEARCHES

    def look(self) -> bool:
        self._progress.check()
        while keys := self._pressed():
            self._stop |= keys.stop
            if keys.line is not None:
                self._console.type(keys.line)
            if keys.end_input:
                self._console.end_input()
        self._pass_on_output()
        return self._stop

    def _pass_on_output(self) -> None:
        printed = self._console.take()
        if printed.lines or printed.unfinished != self._unfinished:
            self._unfinished = printed.unfinished
            self._show(printed)

    def tell(self, so_far: Observation, glance: Glance) -> None:
        account = self._so_far.update(replace(so_far, outside=replace(so_far.outside, output=self._console.output)))
        gpus = self._so_far.gpus_in(account)
        own = {pid: program for pid, program in glance.living.items() if not is_bystander(program)}
        waiting = self._is_waiting(own.values(), has_run=bool(so_far.pythons or glance.processes or glance.app_status))
        addresses = self._console.addresses or self._unprinted_address(own)
        self._show(Prospect(account, gpus, self._so_far.loads(gpus), addresses, waiting, self._so_far.noted, self._log))

    def _unprinted_address(self, pids: Iterable[int]) -> tuple[str, ...]:
        """A Python that reads none of our variables holds its lines back, where its output is no terminal."""
        if time.monotonic() > self._next_search:
            self._listening, self._next_search = listening_address(pids), time.monotonic() + _BETWEEN_SEARCHES
        return (self._listening,) if self._listening else ()

    def _is_waiting(self, programs: Collection[str], *, has_run: bool) -> bool:
        """A start script that is left alone and silent is reading. Its closing `pause` is answered for the user."""
        is_alone = bool(programs) and all(map(runs_scripts, programs))
        self._alone_since = (self._alone_since or time.monotonic()) if is_alone else None
        if self._console.quiet_for < _QUIET:
            return False
        line = self._console.unfinished
        if self._alone_since is None or time.monotonic() < self._alone_since + _QUIET:
            return bool(_QUESTION.search(line)) and not _PROGRESS.search(line)
        if has_run and not self._has_paused and _PAUSE.search(line):
            self._has_paused = True
            self._console.type("")
            return False
        return True

    def ended(self) -> bytes:
        output = self._console.finish()
        self._pass_on_output()
        self._so_far.withdraw()
        return output


def _is_native(program: str) -> bool:
    """A compiled program needs the libraries on its path. A script may start a PyTorch, which they would upset."""
    if not is_python(program) and not runs_scripts(program):
        with suppress(BadBinary, OSError):
            return bool(read_library(Path(program)))
    return False


def _new_log() -> Path:
    folder = folders.home() / "logs"
    with files.naming_file_errors(folder):
        files.make_private_folder(folders.home())
        files.make_private_folder(folder)
        for old in sorted(folder.glob("program-*.log"))[:-_LOGS_KEPT]:
            with suppress(OSError):  # Its program may still be running.
                old.unlink()
        (log := folder / f"program-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log").touch(0o600)
    return log
