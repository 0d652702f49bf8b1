"""Recognises a Python installation, and works out its import path without starting it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ortdoctor.facts.target import Interpreter, TargetKind
from ortdoctor.inspection.environments import is_conda, is_venv
from ortdoctor.platforms import Platform, platform_of_name, this_platform
from ortdoctor.platforms.loader.disk import Disk

PYTHON_NAME = re.compile(r"(?:python|pypy)w?(?:3(?:\.\d+t?)?)?(?:\.exe)?", re.IGNORECASE)
_VERSIONED = re.compile(r"python3\.?(\d{1,2})(t?)m?(?:\.dll|\._pth|\.exe)?", re.IGNORECASE)

# The install manager from the Store is packaged too, but the Pythons that it starts are not.
_FROM_THE_STORE = re.compile(r"[\\/]WindowsApps[\\/](?!PythonSoftwareFoundation\.PythonManager)", re.IGNORECASE)

_Release = tuple[int, bool]  # Python 3's minor version, and whether it is free-threaded.
# Up to this minor version, `import site` in a ._pth file brings in the user's packages, ahead of the Python's own.
# They are left out of `sites`, since they are no part of a portable app, and a fix must not go there.
_LAST_WITH_USER_SITE = 14


class Installation(NamedTuple):
    kind: TargetKind
    platform: Platform
    interpreter: Interpreter
    program: Path  # The file that really runs: not a link, and not a virtual environment's launcher.


def read_installation(disk: Disk, executable: Path, environment: Mapping[str, str]) -> Installation:
    platform = platform_of_name(executable.name)
    at_top, foreign = platform.python_at_top, platform.system is not this_platform().system
    venv = next(filter(is_venv, executable.parents[:2]), None)
    settings = _settings(disk.text(venv and venv / "pyvenv.cfg"))
    program = Path(os.path.realpath(executable))
    home = Path(settings["home"]) if settings.get("home") and "\0" not in settings["home"] else None
    if at_top and home and os.path.isfile(home / "python.exe"):
        program = home / "python.exe"
    base = program.parent if at_top else home.parent if home else program.parent.parent
    # From 3.11 on, a ._pth file that is named after the executable makes a Python portable on Linux too.
    named = None if at_top or venv else disk.find(executable.parent, f"{executable.name}._pth")
    prefix = venv or (named.parent if named else base)
    gone = not os.path.exists(program) or (at_top and home is not None and program.parent != home)

    release = _release(disk, program, prefix, settings)
    version = _version_text(release)
    own = platform.site_folders(disk, prefix, version)
    if named and release:
        own = [prefix / f"lib/python{version}/site-packages"]
    path_file = _path_file(disk, program) if at_top and not venv else named
    variables = {} if foreign else environment
    user_site = platform.user_site(variables, version)
    user = [user_site] if user_site and version and not variables.get("PYTHONNOUSERSITE") else []
    stray_ort = None
    if path_file:
        lines = [line.strip() for line in disk.text(path_file).splitlines()]
        reads_pth_files = "import site" in lines
        listed = list(_listed_folders(disk, path_file))
        sites = [*listed, *(_with_pth_folders(disk, own) if reads_pth_files else ())]
        if reads_pth_files and release and release[0] <= _LAST_WITH_USER_SITE and not any(_orts_in(disk, listed)):
            stray_ort = next(_orts_in(disk, user), None)
    else:
        reads_pth_files = True
        if not venv:
            standard = user + own
        elif settings.get("include-system-site-packages", "true").lower() == "true":  # The default is `site`'s.
            standard = own + user + platform.site_folders(disk, base, version)
        else:
            standard = own
        extra = [Path(os.path.abspath(entry)) for entry in variables.get("PYTHONPATH", "").split(os.pathsep) if entry]
        sites = [*extra, *_with_pth_folders(disk, standard)]

    conda = is_conda(prefix)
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
        packaged=at_top and bool(_FROM_THE_STORE.search(f"{settings.get('home') or program.parent}/")),
        managed_by=None if venv or conda else _management_marker(prefix, version),
        user_site=user_site,
        stray_ort=stray_ort,
    )
    kind = TargetKind.VENV if venv else TargetKind.CONDA if conda else TargetKind.INTERPRETER
    return Installation(kind, platform, interpreter, program)


def _orts_in(disk: Disk, sites: list[Path]) -> Iterator[Path]:
    return (file.parent for site in sites if (file := disk.descend(site, "onnxruntime/__init__.py")))


def _management_marker(prefix: Path, version: str) -> Path | None:
    name = f"python{version}"
    markers = (prefix / folder / "EXTERNALLY-MANAGED" for folder in (f"lib/{name}", f"lib64/{name}", "Lib"))
    return next(filter(os.path.isfile, markers), None)


def _version_text(release: _Release | None) -> str:
    return f"3.{release[0]}{'t' if release[1] else ''}" if release else ""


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
