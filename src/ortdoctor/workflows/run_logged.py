"""Runs and watches a program on the active pack with no terminal, as the window does. Its output goes to a log."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ortdoctor import children, files, folders
from ortdoctor.binaries.library import BadBinary, read_library
from ortdoctor.errors import InputError
from ortdoctor.facts.observation import Arrangement
from ortdoctor.platforms import this_platform
from ortdoctor.progress import Progress
from ortdoctor.workflows.run import Launch, prepare
from ortdoctor.workflows.watch import Account, watch

_OUTPUT_SHOWN = 20_000
_LOGS_KEPT = 10


@dataclass(frozen=True)
class LoggedRun:
    launch: Launch
    log: Path
    account: Account

    @property
    def output(self) -> str:
        """The end of the log."""
        return children.decode_output(self.account.observation.outside.output[-_OUTPUT_SHOWN:]).strip()


def run_logged(
    command: Sequence[str], folder: Path, wanted: Arrangement, progress: Progress, stop_asked: Callable[[], bool]
) -> LoggedRun:
    """Raises as `prepare` does. Cancelling only stops watching the program: it is the user's own."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder} to start in.")
    command = _resolved(command, folder)
    launch = prepare(command, replace(wanted, native=wanted.native or _is_native(command[0])))
    log = _new_log()
    progress.step("running", "The program is running")

    def look() -> bool:
        progress.check()
        return stop_asked()

    return LoggedRun(launch, log, watch(launch, folder=folder, log=log, stop_asked=look))


def _resolved(command: Sequence[str], folder: Path) -> list[str]:
    """A name is looked for in the starting folder first, and a script gets the Python that is nearest to it."""
    first = folder / os.path.expanduser(command[0])
    if first.suffix.lower() not in (".py", ".pyw") or not first.is_file():
        return [str(first) if first.is_file() else command[0], *command[1:]]
    near = (first.parent / name / this_platform().python_in_venv for name in (".venv", "venv", "env"))
    python = next(filter(Path.is_file, near), None) or shutil.which("python") or shutil.which("python3")
    if python is None:
        raise InputError(f"No Python was found for {first.name}. Put the path of its Python before it.")
    return [str(python), str(first), *command[1:]]


def _is_native(program: str) -> bool:
    """A compiled program needs the libraries on its path. A script may start a PyTorch, which they would upset."""
    found = shutil.which(program)
    if found and not os.path.basename(found).lower().startswith("python"):
        with suppress(BadBinary, OSError):
            return bool(read_library(Path(found)))
    return False


def _new_log() -> Path:
    folder = folders.home() / "logs"
    with files.naming_file_errors(folder):
        files.make_private_folder(folder)
        for old in sorted(folder.glob("program-*.log"))[:-_LOGS_KEPT]:
            with suppress(OSError):  # Its program may still be running.
                old.unlink()
        (log := folder / f"program-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log").touch()
    return log
