"""Runs a program on the active pack with no terminal: its output goes to a log, which explains a failure."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ortdoctor import children, files, folders
from ortdoctor.binaries.library import BadBinary, read_library
from ortdoctor.diagnosis.exits import describe_exit
from ortdoctor.errors import InputError
from ortdoctor.findings import Finding
from ortdoctor.platforms import this_platform
from ortdoctor.progress import Progress
from ortdoctor.standalone.platforms import launching
from ortdoctor.workflows.explain import explain_file
from ortdoctor.workflows.run import Launch, prepare

_OUTPUT_KEPT = 20_000
_LOGS_KEPT = 10


@dataclass(frozen=True)
class WatchedRun:
    launch: Launch
    log: Path
    output: str  # The end of the log.
    stopped: bool  # By the user.
    failure: str | None = None  # How it ended, if it failed.
    findings: tuple[Finding, ...] = ()


def run_watched(command: Sequence[str], folder: Path, progress: Progress, stop_asked: Callable[[], bool]) -> WatchedRun:
    """Raises as `prepare` does. Cancelling only stops watching the program: it is the user's own."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder} to start in.")
    command = _resolved(command, folder)
    launch = prepare(command, native=_is_native(command[0]))
    log = _new_log()
    with launch.starting() as lock, log.open("wb") as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": subprocess.STDOUT}
        process = launching.start_apart(launch.command, [lock], cwd=folder, env=launch.environment, **streams)
    progress.step("running", f"Running on the {launch.pack.id} pack")
    stopped = False
    while process.poll() is None:
        progress.check()
        if stop_asked():
            stopped = True
            _stop(process.pid)
        time.sleep(0.05)
    if stopped or process.returncode == 0:
        return WatchedRun(launch, log, _end_of(log), stopped)
    try:
        findings = explain_file(log, progress).findings
    except InputError:  # It printed nothing, or no text.
        findings = ()
    return WatchedRun(launch, log, _end_of(log), stopped, describe_exit(process.returncode), findings)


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


def _end_of(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _OUTPUT_KEPT))
        return children.decode_output(file.read()).strip()


def _stop(pid: int) -> None:
    """Ask first, so that the program can save its work."""
    with suppress(psutil.Error):
        tree = [top := psutil.Process(pid), *top.children(recursive=True)]
        for process in tree:
            with suppress(psutil.Error):
                process.terminate()
        for survivor in psutil.wait_procs(tree, timeout=3)[1]:
            survivor.kill()
