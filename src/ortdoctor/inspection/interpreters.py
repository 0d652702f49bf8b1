"""Recognises a Python installation, and works out its import path without starting it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ortdoctor.facts.target import Interpreter, TargetKind
from ortdoctor.platforms import System
from ortdoctor.platforms.loader.disk import Disk

PYTHON_NAME = re.compile(r"(?:python|pypy)w?(?:3(?:\.\d+t?)?)?(?:\.exe)?", re.IGNORECASE)
_EXECUTABLES = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_VERSIONED = re.compile(r"python3\.?(\d{1,2})(t?)m?(?:\.dll|\._pth|\.exe)?", re.IGNORECASE)

# The install manager from the Store is packaged too, but the Pythons that it starts are not.
_FROM_THE_STORE = re.compile(r"[\\/]WindowsApps[\\/](?!PythonSoftwareFoundation\.PythonManager)", re.IGNORECASE)

_Release = tuple[int, bool]  # Python 3's minor version, and whether it is free-threaded.


class Installation(NamedTuple):
    kind: TargetKind
    system: System
    interpreter: Interpreter
    program: Path  # The file that really runs: not a link, and not a virtual environment's launcher.


def executable_in(folder: Path) -> Path | None:
    portable = (name for name in ("python", "python3") if os.path.isfile(folder / f"{name}._pth"))
    return next((folder / name for name in (*_EXECUTABLES, *portable) if os.path.lexists(folder / name)), None)


def read_installation(disk: Disk, executable: Path, environment: Mapping[str, str]) -> Installation:
    windows = executable.suffix.lower() == ".exe"
    foreign = windows != (os.name == "nt")
    venv = next((folder for folder in executable.parents[:2] if os.path.isfile(folder / "pyvenv.cfg")), None)
    settings = _settings(disk.text(venv and venv / "pyvenv.cfg"))
    program = Path(os.path.realpath(executable))
    home = Path(settings["home"]) if settings.get("home") and "\0" not in settings["home"] else None
    if windows and home and os.path.isfile(home / "python.exe"):
        program = home / "python.exe"
    base = program.parent if windows else home.parent if home else program.parent.parent
    # From 3.11 on, a ._pth file that is named after the executable makes a Python portable on Linux too.
    named = None if windows or venv else disk.find(executable.parent, f"{executable.name}._pth")
    prefix = venv or (named.parent if named else base)
    gone = not os.path.exists(program) or (windows and home is not None and program.parent != home)

    release = _release(disk, program, prefix, settings)
    own = _site_folders(disk, prefix, release, windows)
    if named and release:
        own = [prefix / f"lib/python3.{release[0]}{'t' * release[1]}/site-packages"]
    path_file = _path_file(disk, program) if windows and not venv else named
    if path_file:
        lines = [line.strip() for line in disk.text(path_file).splitlines()]
        reads_pth_files = "import site" in lines
        sites = [*_listed_folders(disk, path_file), *(_with_pth_folders(disk, own) if reads_pth_files else ())]
    else:
        reads_pth_files, variables = True, {} if foreign else environment
        user = _user_site(variables, release, windows)
        if not venv:
            standard = user + own
        elif settings.get("include-system-site-packages", "").lower() == "true":
            standard = own + user + _site_folders(disk, base, release, windows)
        else:
            standard = own
        extra = [Path(os.path.abspath(entry)) for entry in variables.get("PYTHONPATH", "").split(os.pathsep) if entry]
        sites = [*extra, *_with_pth_folders(disk, standard)]

    conda = os.path.isdir(prefix / "conda-meta")
    interpreter = Interpreter(
        executable,
        prefix,
        (3, release[0]) if release else None,
        bool(release and release[1]),
        tuple(site for site in dict.fromkeys(sites) if os.path.isdir(site)),
        own[0] if own else None,
        "uv" if "uv" in settings else "conda" if conda else "pip",
        path_file,
        reads_pth_files,
        str(home or program) if gone and not foreign else None,
        packaged=windows and bool(_FROM_THE_STORE.search(f"{settings.get('home') or program.parent}/")),
        managed_by=None if venv or conda else _management_marker(prefix, release),
    )
    kind = TargetKind.VENV if venv else TargetKind.CONDA if conda else TargetKind.INTERPRETER
    return Installation(kind, System.WINDOWS if windows else System.LINUX, interpreter, program)


def _management_marker(prefix: Path, release: _Release | None) -> Path | None:
    name = f"python3.{release[0]}{'t' * release[1]}" if release else ""
    markers = (prefix / folder / "EXTERNALLY-MANAGED" for folder in (f"lib/{name}", f"lib64/{name}", "Lib"))
    return next(filter(os.path.isfile, markers), None)


def _settings(text: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in text.splitlines())
    return {key.strip().lower(): value.strip().strip('"') for key, equals, value in pairs if equals}


def _named_release(name: str) -> _Release | None:
    match = _VERSIONED.fullmatch(name)
    return (int(match[1]), bool(match[2])) if match else None


def _release(disk: Disk, program: Path, prefix: Path, settings: Mapping[str, str]) -> _Release | None:
    """The program is asked first: after a system upgrade it is no longer what pyvenv.cfg remembers."""
    library = disk.sound_library(program)
    linked = (re.sub(r"^lib|\.so.*", "", name) for name in (library.imports if library else ()))
    remembered = re.match(r"3\.\d+", settings.get("version_info") or settings.get("version") or "")
    beside = (name for name in disk.names(program.parent) if name.lower().endswith((".dll", "._pth")))
    names = (program.name, *linked, *([f"python{remembered[0]}"] if remembered else ()), *beside)
    return next(filter(None, map(_named_release, (*names, *disk.names(prefix / "lib")))), None)


def _site_folders(disk: Disk, prefix: Path, release: _Release | None, windows: bool) -> list[Path]:
    if windows:
        return [disk.descend(prefix, "Lib/site-packages") or prefix / "Lib/site-packages"]
    name = f"python3.{release[0]}{'t' * release[1]}" if release else ""
    # Debian's own Python calls them dist-packages, and Fedora's divides them between lib and lib64.
    places = [f"local/lib/{name}/dist-packages", f"local/lib64/{name}/site-packages", f"local/lib/{name}/site-packages"]
    places += [f"lib/{name}/site-packages", f"lib64/{name}/site-packages", "lib/python3/dist-packages"]
    found: dict[str, Path] = {}
    for place in places:
        if os.path.isdir(prefix / place):
            found.setdefault(os.path.realpath(prefix / place), prefix / place)
    folders = list(found.values())
    # Packages installed for another version are still read, so that the mismatch can be named.
    others = (prefix / "lib" / other / "site-packages" for other in disk.names(prefix / "lib") if _named_release(other))
    return folders or [folder for folder in others if os.path.isdir(folder)][:1]


def _user_site(environment: Mapping[str, str], release: _Release | None, windows: bool) -> list[Path]:
    home = environment.get("APPDATA" if windows else "HOME")
    base = environment.get("PYTHONUSERBASE") or (home and os.path.join(home, "Python" if windows else ".local"))
    if not base or not release or environment.get("PYTHONNOUSERSITE"):
        return []
    version = f"{release[0]}{'t' * release[1]}"
    return [Path(base, f"Python3{version}" if windows else f"lib/python3.{version}", "site-packages")]


def _path_file(disk: Disk, program: Path) -> Path | None:
    names = [name for name in disk.names(program.parent) if name.lower().endswith("._pth")]
    return program.parent / names[0] if names else None


def _listed_folders(disk: Disk, file: Path) -> Iterator[Path]:
    for line in map(str.strip, disk.text(file).splitlines()):
        if line and "\0" not in line and not line.startswith(("#", "import ", "import\t")):
            relative = line.replace("\\", "/") if disk.fold_case else line
            yield disk.descend(file.parent, relative) or Path(os.path.normpath(file.parent / relative))


def _with_pth_folders(disk: Disk, sites: list[Path]) -> Iterator[Path]:
    for site in sites:
        yield site
        for name in disk.names(site):
            if name.endswith(".pth"):
                yield from _listed_folders(disk, site / name)
