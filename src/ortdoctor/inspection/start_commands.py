"""Turns what a user would start, such as `app.py` or a shortcut, into a command that the system can run."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ortdoctor.errors import InputError
from ortdoctor.facts.starting import StartCommand
from ortdoctor.facts.target import Interpreter
from ortdoctor.inspection.entry_points import RUN_BY
from ortdoctor.inspection.environments import USUAL_NAMES, is_conda, is_venv
from ortdoctor.inspection.interpreters import PYTHON_NAME
from ortdoctor.inspection.launchers.commands import TERMINAL, name_of
from ortdoctor.inspection.launchers.trail import DEEPEST_CALL
from ortdoctor.inspection.start_scripts import follow, trail_of
from ortdoctor.platforms import this_platform
from ortdoctor.platforms.python_layouts import executable_in, prefix_of

_SHORTCUTS = (".desktop", ".lnk")
_FOR_A_SYSTEM = {".sh", ".desktop", ".bat", ".cmd", ".ps1", ".lnk", ".exe"}
_CONDA_FOLDERS = ("Library/mingw-w64/bin", "Library/usr/bin", "Library/bin")
# The desktop gave them to our own window, for its first appearance.
_OF_THIS_WINDOW = ("DESKTOP_STARTUP_ID", "XDG_ACTIVATION_TOKEN", "GIO_LAUNCHED_DESKTOP_FILE")


class Runnable(NamedTuple):
    command: tuple[str, ...]
    folder: Path
    variables: dict[str, str]


def runnable(start: StartCommand, python: Interpreter | None, environment: Mapping[str, str]) -> Runnable:
    """`python` is the app's own. Raises InputError, which says what is missing."""
    variables = _without_ours(environment)
    start = _behind_shortcuts(start, variables)
    first, *arguments = start.words
    named = Path(os.path.normpath((start.folder or Path.home()) / os.path.expanduser(first)))
    file = named if os.path.isfile(named) else None
    folder = start.folder or (file.parent if file else Path.home())
    if not os.path.isdir(folder):
        raise InputError(f"There is no folder {folder} to start in.")
    executable = python.executable if python else _python_near(file.parent if file else folder)
    trail = trail_of(file, variables) if file and file.suffix.lower() in _FOR_A_SYSTEM else None
    # A start script that finds its own Python is started as by a double-click.
    if executable and not (trail and not any(launch.ambient for launch in trail.final_launches())):
        variables = _activated(executable, variables)
    words = _for_file(file, executable, variables) if file else [first]
    program = words[0] if file and words == [str(file)] else shutil.which(words[0], path=variables.get("PATH"))
    if program is None:
        needed = f"{file.name} needs {words[0]}, which" if file else first
        raise InputError(f"{needed} was not found.")
    unbuffered = ["-u"] if python and python.path_file and Path(program) == executable else []  # It reads no variable.
    return Runnable((program, *unbuffered, *words[1:], *arguments), folder, variables)


def _behind_shortcuts(start: StartCommand, variables: Mapping[str, str]) -> StartCommand:
    """Opened by the desktop, what a shortcut starts would be out of our sight."""
    for _ in range(DEEPEST_CALL):
        file = (start.folder or Path.home()) / os.path.expanduser(start.words[0])
        if file.suffix.lower() not in _SHORTCUTS or not os.path.isfile(file):
            return start
        _require_our_system(file)
        trail = follow(file, variables)
        if trail is None or trail.stands_for is None:
            break
        start = trail.stands_for._replace(words=(*_out_of_terminal(trail.stands_for.words), *start.words[1:]))
    raise InputError(f"The shortcut {file.name} leads to nothing that can be started.")


def _out_of_terminal(words: Sequence[str]) -> Sequence[str]:
    marks = [place for place, word in enumerate(words[:-1]) if word in ("-e", "-x", "--", "--command")]
    if not (marks and TERMINAL.fullmatch(name_of(words[0]))):
        return words
    inner = words[marks[0] + 1 :]
    return ["sh", "-c", *inner] if len(inner) == 1 and not os.path.isfile(inner[0]) else inner


def _require_our_system(file: Path) -> None:
    platform, ending = this_platform(), file.suffix.lower()
    if ending in _FOR_A_SYSTEM and ending not in (*platform.launcher_endings, *platform.file_endings):
        raise InputError(f"{file.name} is for another system, and cannot be started on {platform.title}.")


def _for_file(file: Path, python: Path | None, variables: Mapping[str, str]) -> list[str]:
    ending = file.suffix.lower()
    if ending != ".sh":  # Git's bash may run it on Windows.
        _require_our_system(file)
    if ending in (".py", ".pyw"):
        found = python or shutil.which("python3", path=variables.get("PATH"))
        return [str(found or "python"), str(file)]
    if ending == ".ps1":
        return ["powershell", "-NoProfile", "-ExecutionPolicy", "Bypass", "-File", str(file)]
    if ending in RUN_BY:
        return [*RUN_BY[ending], str(file)]
    try:
        with open(file, "rb") as opened:
            head = opened.readline(4096)
    except OSError as failure:
        raise InputError(f"{file} cannot be read: {failure.strerror}.") from failure
    line = os.fsdecode(head.removeprefix(b"\xef\xbb\xbf")).strip()
    if not line.startswith("#!"):
        return ["bash", str(file)] if ending == ".sh" else [str(file)]
    interpreter, *option = line[2:].split(None, 1) or ["sh"]
    if python and PYTHON_NAME.fullmatch(os.path.basename(interpreter)) and not os.path.exists(interpreter):
        return [str(python), str(file)]  # Its environment has been moved.
    is_sound = head.startswith(b"#!") and not head.endswith(b"\r\n") and os.access(file, os.X_OK)
    if is_sound and this_platform().launcher_endings[0] == ".sh":
        return [str(file)]
    return [interpreter if os.path.exists(interpreter) else os.path.basename(interpreter), *option, str(file)]


def _python_near(folder: Path) -> Path | None:
    return next(filter(None, (executable_in(folder / name) for name in USUAL_NAMES)), None)


def _without_ours(environment: Mapping[str, str]) -> dict[str, str]:
    """The window may have been started from its own environment, which is nothing to the app."""
    variables = {name: value for name, value in environment.items() if name not in _OF_THIS_WINDOW}
    if variables.get("VIRTUAL_ENV") == sys.prefix:
        scripts = os.path.join(variables.pop("VIRTUAL_ENV"), this_platform().venv_scripts)
        entries = variables.get("PATH", "").split(os.pathsep)
        variables["PATH"] = os.pathsep.join(entry for entry in entries if entry != scripts)
    return variables


def _activated(python: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """As its `activate` would leave them, so that `python` and the tools that the app calls are its own."""
    prefix, variables = prefix_of(python), dict(environment)
    folders = [python.parent, prefix / this_platform().venv_scripts]
    if is_venv(prefix):
        variables["VIRTUAL_ENV"] = str(prefix)
        variables.pop("PYTHONHOME", None)
    elif is_conda(prefix):
        variables["CONDA_PREFIX"] = str(prefix)
        folders += (prefix / name for name in _CONDA_FOLDERS)
    own = (str(folder) for folder in dict.fromkeys(folders) if os.path.isdir(folder))
    return variables | {"PATH": os.pathsep.join(filter(None, [*own, variables.get("PATH")]))}
