"""Finds ONNX Runtime, and the program that uses it, in the folder of an app that has no Python environment."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ortdoctor.app_kinds import KINDS, SHELF, AppKind, Sighting
from ortdoctor.app_kinds.dotnet import PACKAGE, is_output
from ortdoctor.binaries.frozen import is_one_file_build
from ortdoctor.binaries.library import Library
from ortdoctor.facts.target import AppFacts, Target, Unreachable
from ortdoctor.inspection.builds import C_LIBRARY, EXTENSION, PROVIDER, is_native_file
from ortdoctor.platforms import ARM64, Platform, platform_of_format, platform_of_name, this_platform
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.python_layouts import executable_in
from ortdoctor.providers import PROVIDERS

_DEPTH, _MOST_FOLDERS, _MOST_PROGRAMS, _MOST_CONTAINERS = 6, 5000, 200, 500
_ACCESSORY = re.compile("unins|setup|install|update|crash|createdump|redist|sandbox", re.IGNORECASE)
# An app's own, even with a tool such as ffmpeg in them.
_LIBRARY_FOLDERS = ("_internal", "lib", "lib64", "runtimes", "resources", "node_modules")
_CONTAINERS = tuple(ending for kind in KINDS for ending in kind.containers)
_MANAGED_ORT = f"{PACKAGE}.dll"


class App(NamedTuple):
    kind: AppKind
    platform: Platform
    home: Path  # The program's folder.
    program: Library | None
    ort_folder: Path | None = None  # None if the app expects to find ORT on the search path, or it is `unreachable`.
    frozen: bool = False
    loads_by_name: str | None = None  # The name under which the program asks the loader for ORT, if it gives no path.
    folders: tuple[Path, ...] = ()
    other_builds: tuple[Path, ...] = ()  # As when a project has been built for both Debug and Release.
    unreachable: Unreachable | None = None
    unsearched: str | None = None  # How the search stopped short, if it did.


def find_app(disk: Disk, top: Path, chosen: Path | None = None) -> App | None:
    """`chosen` is the file that the user named, if any. None if there is no sign of ORT."""
    if chosen and (packed := packed_app(chosen)):
        return packed
    folders = _folders(disk, top, chosen)
    files = [folder / name for folder in folders for name in disk.names(folder) if is_native_file(name)]
    named = disk.sound_library(chosen)
    program = named if named and named.is_program else _main_program(disk, [top]) or _main_program(disk, [top / "bin"])
    best = _best_fit(disk, files, chosen, program)
    if not program and not (best and best.parent == top):  # A project's folder, with the app built somewhere below it.
        program = _built_program(disk, top, folders, best)
        best = _best_fit(disk, files, chosen, program)

    linked = _linked_name(program)
    if best is None and not linked and not disk.find(program.path.parent if program else top, _MANAGED_ORT):
        return _unreachable_app(disk, _telltales(disk, top, folders, chosen))
    sample = best.name if best else linked
    # With no native file at all, only .NET's assembly has given ORT away.
    platform = (
        platform_of_format(program.format) if program and not sample else platform_of_name(sample or _MANAGED_ORT)
    )
    if program and program.format is not platform.binary_format:
        program, linked = None, None
    frozen = best is not None and any(EXTENSION.fullmatch(name) for name in disk.names(best.parent))
    home = program.path.parent if program else _home_of(disk, top, best)
    seen = Sighting(home, program, best and best.parent, frozen)
    kind = next(kind for kind in KINDS if kind.recognises(disk, seen))
    if not kind.starts_it(seen):
        seen = seen._replace(home=kind.project(disk, seen) or top, program=None)
    if not linked and (best is None or kind.leaves_search_to_loader(disk, seen)):
        linked = platform.library_file("onnxruntime")
    others = _other_builds(disk, best, files, program) if best and best != chosen and not linked else ()
    app = App(kind, platform, seen.home, seen.program, seen.runtime, frozen, None if frozen else linked, folders)
    return app._replace(other_builds=others, unsearched=disk.cut_short.get(top))


def packed_app(file: Path) -> App | None:
    """For a file that is a whole app with ORT inside it, such as a jar."""
    is_whole = file.name.endswith(_CONTAINERS) or is_one_file_build(file)
    return _unreachable_app(Disk(fold_case=False), [file]) if is_whole else None


def project_of_file(file: Path) -> Path | None:
    """The folder that a project file, or a script of a project's, stands for."""
    for kind in KINDS:
        if file.name.endswith(kind.project_files):
            return file.parent
        if file.name.endswith(kind.scripts):
            marks = (folder / name for folder in file.parents for name in kind.project_files)
            return next(filter(os.path.isfile, marks), file).parent
    return None


def where_search_stopped(disk: Disk, top: Path) -> str:
    """A sentence to add to the news that no ORT was found, with a space before it. Empty if nothing was left out."""
    limit = disk.cut_short.get(top)
    return f" The search stopped {limit}, so give a folder that is nearer to it." if limit else ""


def describe_app(disk: Disk, app: App, target: Target) -> AppFacts:
    """The `target` has the build that the app would load, which may come from the search path."""
    build, given = target.build, target.folder
    project = app.kind.project(disk, Sighting(app.home, app.program, build.folder if build else None, app.frozen))
    folders = [app.home]
    if build:
        own = build.site if build.folder.name == "capi" else build.folder
        if any(map(own.is_relative_to, (given, _installation_of(app.home)))):  # Or else it is not ours to touch.
            folders.append(own)
    root = project or Path(os.path.commonpath(folders))
    unsearched = None if build else app.unsearched
    return AppFacts(app.kind.name, app.kind.title, app.home, root, project is not None, app.unreachable, unsearched)


def _installation_of(home: Path) -> Path:
    """An app in `bin` owns the `lib` beside that, unless these are the folders that all programs share."""
    shared = map(os.path.expanduser, ("/", "/usr", "/usr/local", "~", "~/.local"))
    return home.parent if home.name == "bin" and home.parent not in map(Path, shared) else home


def _folders(disk: Disk, top: Path, chosen: Path | None) -> tuple[Path, ...]:
    walked = disk.walk(top, _DEPTH, _MOST_FOLDERS)
    folders = tuple(folder for folder in walked if SHELF not in folder.parts[len(top.parts) :])
    if chosen:
        folders = _without_neighbours(disk, top, folders, disk.sound_library(chosen))
    deeper = [folder for kind in KINDS for folder in kind.deeper_folders(disk, folders)]
    # The layout of `cmake --install`.
    beside = filter(os.path.isdir, (top.parent / "lib", top.parent / "lib64")) if top.name == "bin" else ()
    return tuple(dict.fromkeys((*folders, *deeper, *beside)))


def _home_of(disk: Disk, top: Path, runtime: Path | None) -> Path:
    """For an app with no program of its own, such as one that `dotnet App.dll` starts."""
    above = (folder for folder in (runtime.parents if runtime else ()) if folder.is_relative_to(top))
    return next((folder for folder in above if is_output(disk, folder) or disk.find(folder, "runtimes")), top)


def _built_program(disk: Disk, top: Path, folders: tuple[Path, ...], runtime: Path | None) -> Library | None:
    """Above its ORT, or else in the folder of a build."""
    for home in runtime.parents if runtime else ():
        if home.is_relative_to(top) and home.name != "_internal" and (program := _main_program(disk, [home])):
            return program
    program = _main_program(disk, [folder for kind in KINDS for folder in kind.build_folders(disk, folders)])
    return program if program and (_linked_name(program) or (runtime and _is_modern_dotnet(disk, program))) else None


def _main_program(disk: Disk, folders: Iterable[Path]) -> Library | None:
    programs = (program for folder in folders for program in _programs(disk, folder))
    return max(programs, key=lambda candidate: _likelihood(disk, candidate), default=None)


def _telltales(disk: Disk, top: Path, folders: tuple[Path, ...], chosen: Path | None) -> Iterator[Path]:
    """The files that could show an ORT which is no file of its own, the likeliest first."""
    if chosen:
        yield chosen
    places = (".", "bin", *(place for kind in KINDS for place in kind.program_folders))
    for place in () if chosen else places:
        yield from (program.path for program in _executables(disk, top / place))
    containers = [folder / name for folder in folders for name in disk.names(folder) if name.endswith(_CONTAINERS)]
    containers.sort(key=lambda path: "onnxruntime" not in path.name)
    yield from filter(os.path.isfile, containers[:_MOST_CONTAINERS])


def _unreachable_app(disk: Disk, files: Iterable[Path]) -> App | None:
    for file in files:
        for kind in KINDS:
            if unreachable := kind.unreachable(disk, file):
                program = disk.sound_library(file)
                platform = platform_of_format(program.format) if program else this_platform()
                return App(kind, platform, file.parent, program, unreachable=unreachable)
    return None


def _without_neighbours(disk: Disk, top: Path, folders: tuple[Path, ...], named: Library | None) -> tuple[Path, ...]:
    """A subfolder with a program of its own is another app, unless the named file looks for libraries there."""
    entries = (*named.rpath, *named.runpath) if named else ()
    searched = [Path(os.path.normpath(re.sub(r"\$\{?ORIGIN\}?", lambda _: str(top), entry))) for entry in entries]
    foreign: set[Path] = set()
    for folder in folders[1:]:  # Each comes after its parent.
        own = folder.relative_to(top).parts[0] in _LIBRARY_FOLDERS or any(
            place.is_relative_to(folder) for place in searched
        )
        if not own and (folder.parent in foreign or holds_a_program(disk, folder)):
            foreign.add(folder)
    return tuple(folder for folder in folders if folder not in foreign)


def holds_a_program(disk: Disk, folder: Path) -> bool:
    return bool(executable_in(folder) or _programs(disk, folder) or _programs(disk, folder / "bin"))


def _other_builds(disk: Disk, best: Path, files: list[Path], program: Library | None) -> tuple[Path, ...]:
    """Those that fit the program as well as `best` does, but for their places and providers."""
    fit = _fit(disk, best, program)[:4]
    rivals = (path.parent for path in files if _fit(disk, path, program)[:4] == fit)
    return disk.distinct([best.parent, *rivals])[1:]


def _executables(disk: Disk, folder: Path) -> list[Library]:
    names = [
        name
        for name in disk.names(folder)
        if name.lower().endswith((".exe", ".bin", ".x86_64", ".arm64", ".aarch64"))
        or "." not in name
        or disk.find(folder, f"{name}.runtimeconfig.json")
    ]
    libraries = filter(None, (disk.sound_library(folder / name) for name in names[:_MOST_PROGRAMS]))
    return [library for library in libraries if library.is_program]


def _programs(disk: Disk, folder: Path) -> list[Library]:
    programs = (program for program in _executables(disk, folder) if not is_one_file_build(program.path))
    return [program for program in programs if _linked_name(program) or not _ACCESSORY.search(program.path.name)]


def _linked_name(program: Library | None) -> str | None:
    return next(filter(C_LIBRARY.fullmatch, program.imports + program.delay_imports), None) if program else None


def _is_modern_dotnet(disk: Disk, program: Library) -> bool:
    name = program.path.name.removesuffix(".exe")
    return any(disk.find(program.path.parent, f"{name}.{kind}.json") for kind in ("runtimeconfig", "deps"))


def _likelihood(disk: Disk, program: Library) -> tuple[bool, ...]:
    return bool(_linked_name(program)), _is_modern_dotnet(disk, program), program.managed, program.bits == 64


def _best_fit(disk: Disk, files: list[Path], chosen: Path | None, program: Library | None) -> Path | None:
    return chosen if chosen in files else max(files, key=lambda path: _fit(disk, path, program), default=None)


def _fit(disk: Disk, path: Path, program: Library | None) -> tuple[bool, ...]:
    """NuGet leaves a copy for every system and processor. Of equals the first, which is the nearest, is taken."""
    library = disk.sound_library(path)
    wanted = platform_of_format(program.format) if program else this_platform()
    machine = program.machine if program and not program.any_cpu else this_platform().architecture
    for_others = r"-x(?:64|86)\b|-arm\b|android" if machine == ARM64 else r"-(?:arm|x86\b)|android"
    known = [f"providers_{provider.builds.part}" for provider in PROVIDERS]
    return (
        not path.name.endswith(".dylib"),
        platform_of_name(path.name).system is wanted.system,
        not PROVIDER.fullmatch(path.name),
        # A damaged copy is still the one that is meant, if its folder says so.
        library.machine == machine if library else not re.search(for_others, path.parent.parent.name),
        program is not None and path.parent in wanted.embedded_folders(program, (*program.rpath, *program.runpath)),
        program is not None and path.is_relative_to(program.path.parent),
        any(stem in name for name in disk.names(path.parent) for stem in known),
    )
