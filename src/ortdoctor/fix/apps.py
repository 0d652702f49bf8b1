"""The changes that give an app with no Python environment its GPU build and libraries."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ortdoctor.actions import Action, Command
from ortdoctor.app_kinds import Lasting, kind_of
from ortdoctor.binaries.library import read_library
from ortdoctor.diagnosis.static.apps import needs_other_core
from ortdoctor.errors import FindingError
from ortdoctor.facts.target import OrtBuild, Target, TargetKind
from ortdoctor.findings import Cause, Finding, error, info
from ortdoctor.fix.locations import recorded_paths, root_of
from ortdoctor.fix.plan import FixWork
from ortdoctor.fix.rpath import search_own_folder
from ortdoctor.fix.shelf import stage_shelf
from ortdoctor.fix.staging import StagingArea
from ortdoctor.fix.undoing import displaced_note
from ortdoctor.inspection.builds import C_LIBRARY, EXTENSION, PROVIDER
from ortdoctor.providers import provider_named
from ortdoctor.providers.build_rules import BuildRules

_NATIVE_FOLDER, _DECLARATION = "onnxruntime/capi/", "build_and_package_info.py"


def lasting_of(target: Target, build: OrtBuild) -> Lasting | None:
    app = target.app
    return kind_of(target).lasting(target, build, app.root) if app and app.in_project else None


def stage_app(target: Target, work: FixWork, stage: StagingArea) -> list[Finding]:
    """Returns the advice on keeping the libraries, and a note of those that made way."""
    build = target.build
    assert build is not None
    members = stage.stored(work.from_store)[work.runtime] if work.runtime else {}
    libraries = {_name_in_use(source): source for source in (*work.libraries, *stage.libraries(work))}
    stage.progress.step("install", "Putting the libraries in place")
    lasting = lasting_of(target, build)
    originals = lasting.originals if lasting else ()
    _stage_libraries(target, work, libraries, (*work.beside, *originals), stage)
    displaced = sorted(stage.changes.removed)
    if members and target.ort_packages:
        _stage_package(target, build, members, stage)
    elif members:
        _stage_runtime(target, build, work, (build.folder, *originals), members, stage)
    for shared in (folder / work.redirected.name for folder in (build.folder, *originals) if work.redirected):
        search_own_folder(stage.copy(_as_it_will_be(shared, stage), [shared]), _first_of_each(work, libraries))
    for path, lines in kind_of(target).runtime_edits(target, build).items() if libraries else ():
        if lines.encode() not in (content := content_of(_as_it_will_be(path, stage))):
            stage.write(path, content + lines.encode())
    if lasting and lasting.scripts:
        stage_shelf(target, build, lasting, libraries, stage)
    return [*displaced_note(root_of(target), displaced), _advice(target, work, lasting)]


def is_copy(source: Path, place: Path) -> bool:
    return os.path.isfile(place) and filecmp.cmp(source, place)


def content_of(path: Path) -> bytes:
    return path.read_bytes() if os.path.isfile(path) else b""


def _name_in_use(library: Path) -> str:
    return Path(read_library(library).soname or library.name).name


def _as_it_will_be(place: Path, stage: StagingArea) -> Path:
    return stage.changes.added.get(place, (place,))[0]


def _stage_libraries(
    target: Target, work: FixWork, libraries: Mapping[str, Path], folders: Sequence[Path], stage: StagingArea
) -> None:
    set_of = work.rules.set_of
    renewed = {
        (folder, set_of(name))
        for folder in folders
        for name, source in libraries.items()
        if source.parent != folder and not is_copy(source, folder / name)
    }
    for folder in filter(os.path.isdir, folders):  # No part of another release may stay among the new ones.
        stale = (path for path in folder.iterdir() if (folder, set_of(path.name)) in renewed and not path.is_dir())
        stage.changes.removed.update(stale)
    for name, source in libraries.items():
        # Windows would take two names that differ in case for one file.
        same = (path.name for path in stage.changes.removed if path.name.lower() == name.lower())
        name = next(same, name) if target.platform.folds_case else name
        if places := [folder / name for folder in folders if (folder, set_of(name)) in renewed]:
            stage.link(Path(os.path.realpath(source)), places)


def _first_of_each(work: FixWork, libraries: Mapping[str, Path]) -> list[str]:
    """The main library of each set, which has the shortest name, and loads the rest."""
    firsts: dict[object, str] = {}
    for name in sorted(libraries, key=len):
        firsts.setdefault(work.rules.set_of(name), name)
    return list(firsts.values())


def _stage_package(target: Target, build: OrtBuild, members: Mapping[str, Path], stage: StagingArea) -> None:
    """In a folder of packages the whole wheel takes the place of every ONNX Runtime, with its record."""
    distributions = [package.distribution for package in target.ort_packages]
    owned = {*recorded_paths(*distributions), *(path for one in distributions for path in one.folder.rglob("*"))}
    stage.changes.removed.update(path for path in owned if path.is_relative_to(build.site) and path.is_file())
    stage.link_all(members, build.site)


def _stage_runtime(
    target: Target,
    build: OrtBuild,
    work: FixWork,
    folders: Sequence[Path],
    members: Mapping[str, Path],
    stage: StagingArea,
) -> None:
    places: dict[Path, list[Path]] = {}
    for folder in folders:
        for place, source in _runtime_files(target, build, folder, members, provider_named(work.rules.provider).builds):
            places.setdefault(source, []).append(place)
    for source, wanted in places.items():
        # An update may write into the file that the app came with, and through a link that would reach the store.
        is_the_apps = not PROVIDER.fullmatch(source.name) and any(map(os.path.lexists, wanted))
        (stage.copy if is_the_apps else stage.link)(source, wanted)


def _runtime_files(
    target: Target, build: OrtBuild, folder: Path, members: Mapping[str, Path], provider: BuildRules
) -> Iterator[tuple[Path, Path]]:
    """Each place in the folder, with the wheel's file that goes there."""
    natives = {name.removeprefix(_NATIVE_FOLDER): path for name, path in members.items() if _NATIVE_FOLDER in name}
    present, is_frozen = os.listdir(folder), target.kind is TargetKind.FROZEN
    replaces_core = needs_other_core(target, build)
    if replaces_core and not any(map((EXTENSION if is_frozen else C_LIBRARY).fullmatch, natives)):
        summary = f"The wheel has no library that can take the place of {build.core}."
        raise FindingError(error(Cause.LIBRARY_MISSING, summary, remedy="The app's author has to ship a GPU build."))
    for name, source in natives.items():
        if core := next((kind for kind in (C_LIBRARY, EXTENSION) if kind.fullmatch(name)), None):
            # Links to another of its names stay. A frozen app gets a C library too, through which it is proven.
            own = [folder / old for old in present if core.fullmatch(old)]
            places = [place for place in own if not place.is_symlink() or place.resolve().parent != folder.resolve()]
            if is_frozen and not own:
                yield folder / name, source
            yield from ((place, source) for place in places if replaces_core)
        elif name == _DECLARATION:
            yield from [(folder / name, source)] if replaces_core and name in present else []
        elif PROVIDER.fullmatch(name) or provider.is_own_library(name):
            yield folder / next((old for old in present if old.lower() == name.lower()), name), source


def _advice(target: Target, work: FixWork, lasting: Lasting | None) -> Finding:
    has_libraries = work.libraries or work.unpacked
    terms = (
        [f"{work.rules.maker}'s licences say which of its files you may pass on with an app"] if has_libraries else []
    )
    if lasting:
        return info(Cause.HARMLESS, lasting.summary, *terms, remedy=lasting.advice)
    again = Action(Command.FIX_GPU if work.runtime else Command.FIX, str(target.path))
    remedy = "After each, fix the app again."
    if work.runtime:
        remedy += (
            f"\nTo end that, its author has to {kind_of(target).how_to_ship(provider_named(work.rules.provider))}."
        )
    summary = "An update or a clean build of the app removes these files."
    in_a_build = f"A build can end with the fix: {again.command_line} --yes"
    return info(Cause.HARMLESS, summary, *terms, remedy=remedy, at_terminal=in_a_build)
