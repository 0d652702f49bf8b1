"""What a command line starts, in whichever language it was written."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ortdoctor.inspection.interpreters import PYTHON_NAME
from ortdoctor.inspection.launchers.activation import (
    activate,
    activates,
    active_folders,
    is_activation,
    runs_in,
    told_by,
)
from ortdoctor.inspection.launchers.runtimes import project_run_by
from ortdoctor.inspection.launchers.trail import Trail
from ortdoctor.inspection.launchers.values import DOUBT, UNKNOWN, has_folder, is_sure, plain
from ortdoctor.platforms import this_platform

TERMINAL = re.compile(r"(?:gnome|xfce4|mate)-terminal|konsole|xterm|x-terminal-emulator|kitty|alacritty")
# Each runs the command that follows its own options.
_WRAPPERS = re.compile(
    r"exec|command|env|nohup|setsid|sudo|time|timeout|nice|ionice|stdbuf|taskset|numactl|xvfb-run|prime-run|optirun"
    rf"|gamemoderun|wine(?:64)?|{TERMINAL.pattern}"
)
_CONTAINERS = ("docker", "docker-compose", "podman", "flatpak", "snap", "wsl")
_CHORES = re.compile(r"pip[\d.]*|venv|virtualenv|ensurepip|compileall")
_PYTHON_OPTION = re.compile(r"-([A-Za-z]*?)(?:([mcXW])(.*))?", re.DOTALL)  # Those four take a value, and come last.
_SYSTEM_FOLDER = re.compile(r"^(?:/usr)?/s?bin$|/windows(?:/|$)", re.IGNORECASE)
_ENDINGS = ("", ".exe", ".bat", ".cmd", ".ps1")


def name_of(command: str) -> str:
    """`python` for `C:\\Python\\Python.exe`."""
    return re.sub(r"\.(exe|bat|cmd|ps1)$", "", re.split(r"[\\/]", plain(command))[-1].lower())


def start(trail: Trail, words: Sequence[str]) -> bool | None:
    """Note what the command would start. True if it is an activation that would succeed."""
    if not words:
        return None
    command, *arguments = words
    name = name_of(command)
    if is_activation(trail, command):
        return activate(trail, command, arguments)
    if (outcome := activates(trail, name, command, arguments)) is not None:
        return outcome or None
    with trail.child():
        if _WRAPPERS.fullmatch(name):
            _start_wrapped(trail, name, arguments)
        elif name in _CONTAINERS:
            trail.lacks(f"runs {name}, and what is inside that cannot be read from here")
        elif (inner := runs_in(trail, name, command, arguments)) is not None:
            start(trail, inner)
        elif invoke := next((kind.invoke for kind in trail.kinds if name in kind.programs), None):
            invoke(trail, arguments)
        elif name == "py" or PYTHON_NAME.fullmatch(name):
            _start_python(trail, command, arguments)
        elif project := project_run_by(trail, name, arguments):
            trail.record(arguments, app=project)
        elif not _CHORES.fullmatch(name):
            _start_file(trail, command, arguments)
    return None


def _start_wrapped(trail: Trail, wrapper: str, arguments: list[str]) -> None:
    while arguments and re.match(r"-|\w+=|[\d.,-]+[smh]?$", arguments[0]):
        option = arguments.pop(0)
        name, equals, value = option.partition("=")
        if equals and not name.startswith("-"):
            trail.assign(name, value, export=True)
        elif option in ("-u", "--title") and arguments:
            trail.variables.pop(arguments.pop(0), None)
    is_one_text = TERMINAL.fullmatch(wrapper) and len(arguments) == 1 and not trail.path(arguments[0])
    start(trail, ["sh", "-c", *arguments] if is_one_text else arguments)


def _python_flags(arguments: Sequence[str]) -> tuple[str, list[str]]:
    """The letters of Python's own flags, and what it is to run: a file, `-m` or `-c`, with all that follows."""
    flags, rest = "", list(arguments)
    while rest and rest[0].startswith("-"):
        option = _PYTHON_OPTION.fullmatch(rest.pop(0))
        letters, key, value = option.groups("") if option else ("", "", "")
        flags += letters
        if key in ("m", "c"):
            return flags, [f"-{key}", *filter(None, [value]), *rest]
        if key and not value:
            del rest[:1]
    return flags, rest


def _start_python(trail: Trail, command: str, arguments: Sequence[str]) -> None:
    flags, rest = _python_flags(arguments)
    module = "".join(rest[1:2]) if rest[:1] == ["-m"] else ""
    if (inner := runs_in(trail, module, module, rest[2:])) is not None:
        start(trail, inner)
        return
    if "E" in flags or "I" in flags:
        trail.variables = {name: value for name, value in trail.variables.items() if not name.startswith("PYTHON")}
    if "s" in flags or "I" in flags:
        trail.assign("PYTHONNOUSERSITE", "1", export=True)
    python, ambient = find_program(trail, "python" if name_of(command) == "py" else command)
    if python is None and has_folder(command):
        trail.lacks(f"starts {command}, which is not there")
    chore = not rest or rest[0] == "-c" or bool(_CHORES.fullmatch(module))
    entry = trail.path(rest[0]) if rest else None
    activated = next(filter(None, map(trail.variables.get, ("VIRTUAL_ENV", "CONDA_PREFIX", "PATH"))), "")
    sure = is_sure(command) and (has_folder(command) or is_sure(activated))
    trail.record(rest, python=python, entry=entry, sure=sure, ambient=ambient, chore=chore, flags=flags)


def _start_file(trail: Trail, command: str, arguments: Sequence[str]) -> None:
    file, ambient = find_program(trail, command)
    if file is None and not trail.in_script and (folder := trail.path(command)):  # A shortcut may lead to one.
        trail.record(arguments, app=folder)
        return
    if file is None or (trail.in_script and _SYSTEM_FOLDER.search(file.parent.as_posix())):
        if file is None and (not trail.in_script or re.match(r"[\w./\\:-]+[\\/][\w.-]+$", command)):
            trail.lacks(f"starts {command}, which is not there", decisive=not trail.in_script)
        return
    first, latest = len(trail.launches), trail.latest
    if kind := trail.kind_of(file):
        kind.follow(trail, file, arguments)
    elif not (ambient and trail.in_script):
        trail.record(arguments, app=file)
    if ambient and trail.in_script:  # Perhaps the app, as pipx has installed it, and perhaps only a tool.
        trail.launches[first:] = [launch._replace(ambient=True) for launch in trail.launches[first:]]
        trail.latest |= latest


def find_program(trail: Trail, command: str) -> tuple[Path | None, bool]:
    """The file, and whether it was left to this computer's own PATH."""
    is_path = has_folder(command)
    for folder, ambient in [(trail.folder, False)] if is_path else _search_path(trail):
        names = (command + ending for ending in _ENDINGS)
        files = (trail.path(name) if is_path else trail.disk.find(folder, plain(name)) for name in names)
        if file := next((file for file in files if file and not os.path.isdir(file)), None):
            return file, ambient
    return None, not is_path


def _search_path(trail: Trail) -> Iterator[tuple[Path, bool]]:
    for_windows = trail.lines[-1].file.suffix.lower() in (".bat", ".cmd", ".ps1", ".lnk")
    added = trail.variables.get("PATH", "").split(";" if for_windows else ":")
    own = (*([trail.folder] if for_windows else []), *active_folders(trail), *filter(None, map(trail.path, added)))
    yield from ((folder, False) for folder in own)
    if for_windows == this_platform().python_at_top or not trail.in_script:  # Or else it is another system's script.
        yield from ((Path(entry), True) for entry in trail.ambient.get("PATH", "").split(os.pathsep) if entry)


def printed_by(trail: Trail, name: str, arguments: Sequence[str]) -> str | None:
    """What a command prints whose whole job is to print, as with `dirname`. None for any other."""
    last = arguments[-1] if arguments else ""
    match name_of(name):
        case "echo":
            return " ".join(arguments)
        case "pwd":
            return str(trail.folder)
        case "uname":
            return "Linux" if last in ("", "-s") else UNKNOWN
        case "dirname":
            return UNKNOWN if UNKNOWN in last else os.path.dirname(last.rstrip("/")) or "."
        case "basename":
            return os.path.basename(last) if len(arguments) == 1 else UNKNOWN
        case "realpath" | "readlink":
            path = trail.path(last)
            return os.path.realpath(path) + DOUBT * (DOUBT in last) if path else UNKNOWN
        case "which" | "command" | "type" if name != "command" or "-v" in arguments[:1]:
            file, ambient = find_program(trail, last)
            return UNKNOWN if file is None else last if ambient else str(file)
    return told_by(trail, name_of(name), arguments)
