"""Finds ONNX Runtime, and the program that uses it, in the folder of a C#, C++ or frozen-Python app."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from ortdoctor.binaries.frozen import is_one_file_build
from ortdoctor.binaries.library import Library
from ortdoctor.inspection.builds import C_LIBRARY, EXTENSION, PROVIDER
from ortdoctor.platforms import Platform, platform_of_format, platform_of_name, this_platform
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.python_layouts import executable_in
from ortdoctor.providers import PROVIDERS

_DEPTH, _MOST_FOLDERS, _MOST_PROGRAMS = 6, 5000, 200
_ACCESSORY = re.compile("unins|setup|install|update|crash|createdump|redist", re.IGNORECASE)
_LIBRARY_FOLDERS = ("_internal", "lib", "lib64", "runtimes")  # An app's own, even with a tool such as ffmpeg in them.
_MANAGED_ORT = "Microsoft.ML.OnnxRuntime.dll"


class App(NamedTuple):
    platform: Platform
    home: Path  # The program's folder.
    program: Library | None
    ort_folder: Path | None  # None if the app expects to find ORT on the search path.
    frozen: bool
    loads_by_name: str | None  # The name under which the program asks the loader for ORT, unless it gives a path.
    folders: tuple[Path, ...]
    other_builds: tuple[Path, ...] = ()  # As when a project has been built for both Debug and Release.


def find_app(disk: Disk, top: Path, chosen: Path | None = None) -> App | None:
    """`chosen` is the program or the ORT library that the user named, if any. None if there is no sign of ORT."""
    folders = tuple(disk.walk(top, _DEPTH, _MOST_FOLDERS))
    if chosen:
        folders = _without_neighbours(disk, top, folders, disk.sound_library(chosen))
    if top.name == "bin":  # The layout of `cmake --install`.
        folders += tuple(filter(os.path.isdir, (top.parent / "lib", top.parent / "lib64")))
    files = [
        folder / name
        for folder in folders
        for name in disk.names(folder)
        if "onnxruntime" in name.lower() and any(kind.fullmatch(name) for kind in (C_LIBRARY, EXTENSION, PROVIDER))
    ]
    named = disk.sound_library(chosen)
    programs = [named] if named and named.is_program else _programs(disk, top) or _programs(disk, top / "bin")
    program = max(programs, key=lambda candidate: _likelihood(disk, candidate), default=None)
    best = chosen if chosen in files else max(files, key=lambda path: _fit(disk, path, program), default=None)
    if best and not program and best.parent != top:  # A project's folder, with the app built somewhere below it.
        homes = (folder for folder in best.parents if folder.is_relative_to(top) and folder.name != "_internal")
        programs = next(filter(None, (_programs(disk, home) for home in homes)), [])
        program = max(programs, key=lambda candidate: _likelihood(disk, candidate), default=None)

    home = program.path.parent if program else top
    linked = _linked_name(program)
    if best is None and not linked and not disk.find(home, _MANAGED_ORT):
        return None
    sample = best.name if best else linked
    # With no native file at all, only .NET's assembly has given ORT away.
    platform = (
        platform_of_format(program.format) if program and not sample else platform_of_name(sample or _MANAGED_ORT)
    )
    if program and program.format is not platform.binary_format:
        program, linked = None, None
    # .NET Framework knows nothing of `runtimes`, and leaves the search to Windows. Later versions open a path.
    if not linked and (best is None or (program and program.managed and not _is_modern_dotnet(disk, program))):
        linked = platform.library_file("onnxruntime")
    frozen = best is not None and any(EXTENSION.fullmatch(name) for name in disk.names(best.parent))
    others = _other_builds(disk, best, files, program) if best and best != chosen and not linked else ()
    return App(platform, home, program, best and best.parent, frozen, None if frozen else linked, folders, others)


def _without_neighbours(disk: Disk, top: Path, folders: tuple[Path, ...], named: Library | None) -> tuple[Path, ...]:
    """A subfolder with a program of its own is another app, unless the named file looks for libraries there."""
    entries = (*named.rpath, *named.runpath) if named else ()
    searched = [Path(os.path.normpath(re.sub(r"\$\{?ORIGIN\}?", lambda _: str(top), entry))) for entry in entries]
    foreign: set[Path] = set()
    for folder in folders[1:]:  # Each comes after its parent.
        own = folder.relative_to(top).parts[0] in _LIBRARY_FOLDERS or any(
            place.is_relative_to(folder) for place in searched
        )
        if not own and (folder.parent in foreign or _holds_a_program(disk, folder)):
            foreign.add(folder)
    return tuple(folder for folder in folders if folder not in foreign)


def _holds_a_program(disk: Disk, folder: Path) -> bool:
    return bool(executable_in(folder) or _programs(disk, folder) or _programs(disk, folder / "bin"))


def _other_builds(disk: Disk, best: Path, files: list[Path], program: Library | None) -> tuple[Path, ...]:
    """Those that fit the program as well as `best` does, but for their providers."""
    fit = _fit(disk, best, program)[:-1]
    rivals = (path.parent for path in files if _fit(disk, path, program)[:-1] == fit)
    return disk.distinct([best.parent, *rivals])[1:]


def _programs(disk: Disk, folder: Path) -> list[Library]:
    names = [
        name for name in disk.names(folder) if name.lower().endswith((".exe", ".bin", ".x86_64")) or "." not in name
    ]
    libraries = filter(None, (disk.sound_library(folder / name) for name in names[:_MOST_PROGRAMS]))
    programs = [library for library in libraries if library.is_program and not is_one_file_build(library.path)]
    return [program for program in programs if _linked_name(program) or not _ACCESSORY.search(program.path.name)]


def _linked_name(program: Library | None) -> str | None:
    return next(filter(C_LIBRARY.fullmatch, program.imports + program.delay_imports), None) if program else None


def _is_modern_dotnet(disk: Disk, program: Library) -> bool:
    return any(disk.find(program.path.parent, f"{program.path.stem}.{kind}.json") for kind in ("runtimeconfig", "deps"))


def _likelihood(disk: Disk, program: Library) -> tuple[bool, ...]:
    return bool(_linked_name(program)), _is_modern_dotnet(disk, program), program.managed, program.bits == 64


def _fit(disk: Disk, path: Path, program: Library | None) -> tuple[bool, ...]:
    """NuGet leaves a copy for every system and processor. Of equals the first, which is the nearest, is taken."""
    library = disk.sound_library(path)
    wanted = platform_of_format(program.format) if program else this_platform()
    machine = program.machine if program and not program.any_cpu else this_platform().architecture
    known = [f"providers_{provider.builds.part}" for provider in PROVIDERS]
    return (
        not path.name.endswith(".dylib"),
        platform_of_name(path.name).system is wanted.system,
        not PROVIDER.fullmatch(path.name),
        # A damaged copy is still the one that is meant, if its folder says so.
        library.machine == machine if library else not re.search(r"-(?:arm|x86\b)|android", path.parent.parent.name),
        any(stem in name for name in disk.names(path.parent) for stem in known),
    )
