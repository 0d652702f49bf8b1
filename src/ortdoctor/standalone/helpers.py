"""The starting side of a helper process: its command, and what it prints."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from typing import IO, Iterator

from .installed import PYTHON_SETTING
from .platforms import launching

# A frozen app has no interpreter, so it starts itself with this argument and `freeze_support()` takes over.
FROZEN_HELPER_FLAG = "--ortdoctor-helper"
_MAIN = os.path.join(os.path.dirname(os.path.realpath(__file__)), "__main__.py")
_DRAIN_SLICE = 60_000  # Milliseconds.
_PATIENCE = 60


def helper_command(name: str, python: os.PathLike[str] | None = None, bare: bool = True) -> list[str]:
    """The command for the helper `standalone/<name>.py`. A `bare` one sees no site-packages and no PYTHON* setting."""
    program = os.fspath(python or sys.executable)
    if getattr(sys, "frozen", False) and os.path.normcase(program) == os.path.normcase(sys.executable):
        return [sys.executable, FROZEN_HELPER_FLAG, name]
    return [program, *(["-I", "-S"] if bare else ["-B"]), _MAIN, name]


def decode_output(output: bytes) -> str:
    """On Windows ORT logs in UTF-16, on the same stream as Python's 8-bit text, and everywhere in colour."""
    text = output.replace(b"\0", b"").decode("utf-8", "replace")
    return re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\r", "")


def drain(pipe: IO[bytes]) -> Iterator[bytes]:
    """What comes through a pipe, which is closed at its end."""
    with pipe:
        readable = launching.before_read(pipe.fileno())
        while not pipe.closed:  # A cooperative thread lives on in a forked copy, which closes the pipe.
            if not readable(_DRAIN_SLICE) or pipe.closed:
                continue
            chunk = os.read(pipe.fileno(), 65536)
            if not chunk:
                return
            yield chunk


def ask_ortdoctor(module_and_arguments: list[str], question: bytes = b"") -> str | None:
    """From a program that has no ortdoctor: what one of its modules prints, run by its own Python."""
    python = os.environ.get(PYTHON_SETTING)
    if not python:
        return None
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    environment["PYTHONPATH"] = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    command = [python, "-P", "-m", *module_and_arguments]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    try:
        with launching.start_apart(command, (), env=environment, **streams) as process:
            try:
                answer = process.communicate(question, timeout=_PATIENCE)[0]
            finally:
                process.kill()
    except (OSError, subprocess.TimeoutExpired):
        return None
    return answer.decode("ascii", "replace").strip() or None
