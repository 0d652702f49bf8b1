"""Starting the user's program on the active pack, and explaining how it ended."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ortdoctor import children, files, folders, words
from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.exits import describe_exit
from ortdoctor.errors import InputError
from ortdoctor.gui.values import Fact, Result, Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.standalone.installed import mark_in_use
from ortdoctor.workflows import launch
from ortdoctor.workflows.explain import explain_file

_OUTPUT_SHOWN = 20_000
_LOGS_KEPT = 10
_OWN_PYTHONS = ("Scripts/python.exe",) if sys.platform == "win32" else ("bin/python",)


def run_program(line: Line, command: list[str], folder: str) -> Result:
    """An answer from the window stops the program. Cancelling only stops watching it: it is the user's own."""
    place = Path(folder or Path.home())
    if not place.is_dir():
        raise InputError(f"There is no folder {place} to start in.")
    command = _resolved(command, place)
    native = _is_native(command[0])
    try:
        ready = launch.prepare(command, native=native)
    except launch.NeedsSetup as need:
        verdict = Verdict(Tone.WARNING, "This program's Python needs a pack of its own", need.finding.summary)
        return Result(verdict, actions=(Action(Command.SETUP, python=str(need.python.executable)),))
    if native:
        launch.prefer_to_windows_own(ready.pack)
    log = _new_log()
    process = _start(ready, place, log)
    line.step("running", f"Running on the {ready.pack.id} pack")
    stopped = False
    while process.poll() is None:
        line.check()
        if line.answered():
            stopped = True
            _stop(process.pid)
        time.sleep(0.05)
    facts = (Fact("Command", words.command(*ready.command)), Fact("Pack", ready.pack.id), Fact("Its output", str(log)))
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _OUTPUT_SHOWN))
        output = children.decode_output(file.read()).strip()
    if stopped or process.returncode == 0:
        return Result(
            Verdict(Tone.NOTE, "You stopped the program" if stopped else "The program has finished"),
            facts=facts,
            output=output,
        )
    verdict = Verdict(Tone.BAD, "The program failed", f"It ended with {describe_exit(process.returncode)}.")
    try:
        findings = explain_file(log, line).findings
    except InputError:  # It printed nothing, or no text.
        findings = ()
    return Result(verdict, findings, facts, output=output)


def _resolved(command: list[str], place: Path) -> list[str]:
    """A name is looked for in the starting folder first, and a script gets the Python that is nearest to it."""
    first = place / os.path.expanduser(command[0])
    if first.suffix.lower() not in (".py", ".pyw") or not first.is_file():
        return [str(first) if first.is_file() else command[0], *command[1:]]
    near = (first.parent / name / python for name in (".venv", "venv", "env") for python in _OWN_PYTHONS)
    python = next(filter(Path.is_file, near), None) or shutil.which("python") or shutil.which("python3")
    if python is None:
        raise InputError(f"No Python was found for {first.name}. Put the path of its Python before it.")
    return [str(python), str(first), *command[1:]]


def _is_native(program: str) -> bool:
    """A compiled program needs the libraries on its path. A script may start a PyTorch, which they would upset."""
    found = shutil.which(program)
    if found is None or os.path.basename(found).lower().startswith("python"):
        return False
    try:
        with open(found, "rb") as file:
            return file.read(4).startswith((b"MZ", b"\x7fELF"))
    except OSError:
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


def _start(ready: launch.Launch, place: Path, log: Path) -> subprocess.Popen[bytes]:
    lock = mark_in_use(ready.pack.folder)
    try:
        with log.open("wb") as output:
            return subprocess.Popen(
                ready.command,
                cwd=place,
                env=ready.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                creationflags=children.NO_WINDOW,
                start_new_session=True,
                pass_fds=() if sys.platform == "win32" else (lock,),
            )
    except OSError as failure:
        raise InputError(f"{ready.command[0]} cannot be started: {failure.strerror}.") from failure


def _stop(pid: int) -> None:
    """Ask first, so that the program can save its work."""
    with suppress(psutil.Error):
        tree = [top := psutil.Process(pid), *top.children(recursive=True)]
        for one in tree:
            with suppress(psutil.Error):
                one.terminate()
        for one in psutil.wait_procs(tree, timeout=3)[1]:
            one.kill()
