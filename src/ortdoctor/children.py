"""Starts helper processes and supervises them: a crash or a hang is a result, and no helper outlives its parent."""

from __future__ import annotations

import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ortdoctor.progress import Progress
from ortdoctor.standalone.channel import MARK
from ortdoctor.standalone.helpers import decode_output, drain
from ortdoctor.standalone.helpers import helper_command as helper_command
from ortdoctor.standalone.platforms import launching
from ortdoctor.standalone.providers.mounted_driver import off_path_folder
from ortdoctor.trace import log

STANDALONE = Path(__file__).resolve().parent / "standalone"
HOOK_FOLDER = STANDALONE / "hook"
_OUTPUT_KEPT = 256 * 1024
_OUTPUT_TRACED = 8000
_QT_FOLDERS = ("pyside6", "shiboken6")

HelperEvent = dict[str, Any]


@dataclass(frozen=True)
class HelperRun:
    """All that a helper reported and printed. `status` is its exit status, or None if it had to be ended."""

    events: tuple[HelperEvent, ...]
    output: str
    status: int | None

    def last(self, kind: str) -> HelperEvent | None:
        return next((event for event in reversed(self.events) if event["event"] == kind), None)


def child_environment() -> dict[str, str]:
    """The user's environment, without what this process added. ORT's telemetry is off, and the driver in reach."""
    environment = dict(os.environ)
    # Importing PySide6 puts its folder, with its own MSVC runtime, first on PATH.
    _drop_entries(environment, "PATH", lambda entry: os.path.basename(entry.rstrip("\\/")).lower() in _QT_FOLDERS)
    _drop_entries(environment, "PYTHONPATH", lambda entry: entry == str(HOOK_FOLDER))
    environment.pop("PYSIDE6_OPTION_PYTHON_ENUM", None)  # It sets this too, which would steer an app's own PySide.
    environment["ORT_DISABLE_TELEMETRY"] = "1"
    if driver := off_path_folder():
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [environment.get("LD_LIBRARY_PATH"), driver]))
    return environment


def _drop_entries(environment: dict[str, str], name: str, unwanted: Callable[[str], bool]) -> None:
    if name in environment:
        kept = [entry for entry in environment.pop(name).split(os.pathsep) if not unwanted(entry)]
        if kept:
            environment[name] = os.pathsep.join(kept)


def _end_tree(process: subprocess.Popen[bytes]) -> None:
    """End a helper and everything that it started."""
    if process.poll() is None:
        import psutil

        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        process.kill()
    launching.end_leftovers(process)
    with suppress(subprocess.TimeoutExpired):
        process.wait(10)  # A process stuck inside a driver cannot be ended, and must not take us with it.


def run_helper(
    name: str,
    request: Mapping[str, Any],
    *,
    timeout: float,
    python: Path | None = None,
    bare: bool = True,
    environment: Mapping[str, str] | None = None,
    progress: Progress | None = None,
    on_event: Callable[[HelperEvent], None] | None = None,
    keep: bool = True,
) -> HelperRun:
    """Run `main(request, channel)` of `standalone/<name>.py` to its end. Raises OSError if `python` cannot start.

    Without `keep`, its events go to `on_event` alone, as those of a helper must that reports for days.
    """
    progress = progress or Progress()
    log.debug("helper %s starts under %s with %.2000s", name, python or sys.executable, request)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = helper_command(name, python, bare)
    process = launching.start_helper(command, env=environment or child_environment(), **pipes)
    assert process.stdin and process.stdout and process.stderr
    arrived: queue.SimpleQueue[HelperEvent | None] = queue.SimpleQueue()
    output = bytearray()
    readers = [
        threading.Thread(target=_read_events, args=(process.stdout, arrived), daemon=True),
        threading.Thread(target=_keep_output, args=(process.stderr, output), daemon=True),
    ]
    events: list[HelperEvent] = []
    status = None
    try:
        for reader in readers:
            reader.start()
        with suppress(OSError), process.stdin:  # A child that died at once is reported by its status.
            process.stdin.write(json.dumps(dict(request)).encode() + b"\n")
        deadline, closed = time.monotonic() + timeout, False
        while status is None and time.monotonic() < deadline:
            progress.check()
            try:
                if closed:
                    status = process.wait(0.05)
                elif (event := arrived.get(timeout=0.05)) is None:
                    closed = True
                else:
                    if keep:
                        events.append(event)
                        log.debug("helper %s says %.600s", name, event)
                    if on_event:
                        on_event(event)
            except (queue.Empty, subprocess.TimeoutExpired):
                if process.poll() is not None and not closed:
                    _end_tree(process)  # Its children may be what holds the pipe open.
                    readers[0].join(2)
                    arrived.put(None)
    finally:
        _end_tree(process)
    readers[1].join(2)
    run = HelperRun(tuple(events), decode_output(bytes(output)), status)
    log.debug(
        "helper %s ended with status %s, and printed: %s", name, status, run.output[-_OUTPUT_TRACED:] or "nothing"
    )
    return run


def _read_events(pipe: IO[bytes], arrived: queue.SimpleQueue[HelperEvent | None]) -> None:
    mark = MARK.encode()
    with pipe:
        for line in pipe:
            if line.startswith(mark) and line.endswith(b"\n"):
                arrived.put(json.loads(line[len(mark) :]))
    arrived.put(None)


def _keep_output(pipe: IO[bytes], output: bytearray) -> None:
    """Drain a pipe into `output`, keeping its end."""
    for chunk in drain(pipe):
        output += chunk
        del output[:-_OUTPUT_KEPT]
