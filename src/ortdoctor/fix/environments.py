"""The changes that carry a plan out in a Python environment."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from ortdoctor import words
from ortdoctor.download.members import DAMAGE, BadArchive, open_zip
from ortdoctor.download.sources import Source
from ortdoctor.download.wheel_sources import WheelSources, project_of, version_of
from ortdoctor.facts.pack import Archive, ArchivePart
from ortdoctor.facts.requirements import Pins, contains, requirements
from ortdoctor.facts.target import Interpreter, Target
from ortdoctor.findings import Cause, Finding, warning
from ortdoctor.fix import locations
from ortdoctor.fix.hook import stage_hook, switch_on
from ortdoctor.fix.installers import Wheel, stage_wheels
from ortdoctor.fix.overlay import stage_route
from ortdoctor.fix.plan import FixWork
from ortdoctor.fix.staging import StagingArea
from ortdoctor.fix.undoing import displaced_note
from ortdoctor.fix.wrappers import stage_wrappers
from ortdoctor.inspection.distributions import is_condas
from ortdoctor.inspection.preloads import PACKAGE, RUNTIME
from ortdoctor.versions import version_numbers

_MOST_RELEASES_TRIED = 8
_UNREADABLE: tuple[type[Exception], ...] = (*DAMAGE, BadArchive, InvalidSpecifier)


def stage_environment(
    target: Target, python: Interpreter, work: FixWork, sources: WheelSources, stage: StagingArea
) -> list[Finding]:
    """Returns a warning for each requirement of the new wheels that had to be left unmet, and for what made way."""
    site, root, changes = locations.site_of(target, python), locations.root_of(target), stage.changes
    assert site is not None
    hooks, notes = locations.hook_folder(python, site), list[Finding]()
    stage.stored(work.from_store)  # In one download.
    private = {hooks / PACKAGE / "libraries" / path.name: path for path in stage.libraries(work)}
    if work.wheels:
        wheels: dict[Archive, Wheel] = dict(stage.wheels(work.not_from_store))
        if work.runtime:
            wheels = {**stage.stored([work.runtime]), **wheels}
        notes += _complete(target, work, wheels, sources, stage)
        stage_wheels(target, python, wheels, sources, stage)
    for place, source in work.restored.items():
        if isinstance(source, bytes):
            stage.write(place, source)
        else:
            stage.link(source, [place])
    leaving = _leaving(target, work, site)
    renewed = site / "onnxruntime" / "__init__.py" in changes.added
    if renewed:
        leaving.update(_importable_extensions(python, site))
    changes.removed.update(path for path in leaving if path.is_relative_to(root))
    notes += displaced_note(root, _unowned(target, {*changes.removed, *changes.added}))
    renewed_sets = {work.rules.set_of(place.name) for place in private}  # No part of another release may stay.
    stale = (hooks / PACKAGE / "libraries").glob("*")
    changes.removed.update(path for path in stale if work.rules.set_of(path.name) in renewed_sets)
    for place, source in private.items():
        stage.link(source, [place])
    if work.hook:
        package = target.build.folder.parent if target.build and not renewed else site / "onnxruntime"
        if work.route:
            stage_route(python, hooks, work.route, stage)
            package = hooks / RUNTIME / "site" / "onnxruntime" if work.route.has_overlay else package
        stage_wrappers(hooks, work, stage)
        stage_hook(target, hooks, package, work, stage)
    elif work.switch_on:
        switch_on(hooks, stage)
    if work.import_site and python.path_file:
        text = python.path_file.read_bytes()
        ending = b"\r\n" if b"\r\n" in text else b"\n"
        whole_lines = text if text.endswith(b"\n") else text + ending
        stage.write(python.path_file, whole_lines + b"import site" + ending)
    return notes


def _metadata(wheel: Wheel) -> tuple[list[str], SpecifierSet]:
    """A wheel's requirements, and the Pythons that it is for."""
    try:
        headers = BytesHeaderParser().parsebytes(_metadata_file(wheel))
        return headers.get_all("Requires-Dist", []), SpecifierSet(headers.get("Requires-Python", ""))
    except _UNREADABLE:
        return [], SpecifierSet()  # The installer names what is wrong with it.


def _metadata_file(wheel: Wheel) -> bytes:
    def own(names: Iterable[str]) -> str:
        return min((name for name in names if name.endswith(".dist-info/METADATA")), key=len)

    if not isinstance(wheel, Source):
        return wheel[own(wheel)].read_bytes()
    with wheel.open() as reader, open_zip(reader) as zipped, zipped.open(own(zipped.namelist())) as file:
        return file.read(2**20)


def _complete(
    target: Target, work: FixWork, wheels: dict[Archive, Wheel], sources: WheelSources, stage: StagingArea
) -> Iterator[Finding]:
    """Add what ONNX Runtime declares and is absent. Inference needs none of it, so nothing installed is changed."""
    pins = Pins(target)
    queue = [archive for archive in wheels if archive.part is ArchivePart.RUNTIME]
    for archive in queue:
        for requirement in requirements(target, _metadata(wheels[archive])[0]):
            name, wanted = canonicalize_name(requirement.name), requirement.specifier
            have: dict[str, str] = {found.name: found.version for found in target.distributions}
            have |= {project_of(wheel): version_of(wheel) for wheel in wheels}
            if work.rules.supplies(name) or (name == "numpy" and target.has_numpy and name not in have):
                continue
            if name not in have and (found := _newest(target, name, pins.versions(name, str(wanted)), sources, stage)):
                wheels[found[0]], have[name] = found[1], version_of(found[0])
                queue.append(found[0])
            if name not in have or not contains(wanted, have[name]):
                state = f"{have[name]} is installed, and stays" if name in have else "the index has none that fits"
                summary = f"{words.archive_title(archive.filename)} asks for {name}{wanted}; {state}."
                yield warning(Cause.PACKAGE_CONFLICT, summary, "its tools use that package, and inference does not")


def _newest(
    target: Target, project: str, versions: SpecifierSet, sources: WheelSources, stage: StagingArea
) -> tuple[Archive, Source] | None:
    """A pure wheel's name does not tell which Pythons it is for, so older series are tried until one fits."""
    python = words.dotted((*((target.python and target.python.version) or (3,)), 99))
    for tried in range(_MOST_RELEASES_TRIED):
        if (offer := next(sources.published(project, versions, ArchivePart.RUNTIME), None)) is None:
            break
        source = stage.wheels([offer])[offer]
        if contains(_metadata(source)[1], python):
            return offer, source
        release = version_numbers(version_of(offer))
        versions &= f"<{words.dotted(release[: 1 if tried and release[0] > 1 else 2])}"
    return None


def _leaving(target: Target, work: FixWork, site: Path) -> set[Path]:
    """A file that no package owns stays, unless the new packages could not work beside it."""
    leaving = locations.recorded_paths(*work.removed)
    coming = {(project_of(archive), version_of(archive)) for archive in work.wheels}
    for old in work.removed:
        if (old.name, old.version) not in coming or not locations.recorded_paths(old):
            leaving.update(old.folder.rglob("*"))  # As long as its .dist-info has any file, it counts as installed.
        if is_condas(old):
            leaving.update((locations.root_of(target) / "conda-meta").glob(f"{old.name}-{old.version}-*.json"))
    for other in target.distributions:
        may_share = other.name.startswith(("onnxruntime", "ort-"))
        if may_share and other not in work.removed and other.folder.parent == site:
            leaving -= locations.recorded_paths(other)
    return {path for path in leaving if path.is_symlink() or not path.is_dir()}


def _importable_extensions(python: Interpreter, site: Path) -> Iterator[Path]:
    """What a half-finished uninstall has left is in no record, and could be imported in place of the new one."""
    release = (python.abi or "").removeprefix("cp")
    name = re.compile(rf"onnxruntime_pybind11_state(\.abi3|\.(cp|cpython-){release}m?-[\w-]+)?\.(so|pyd)")
    return (
        path for path in (site / "onnxruntime" / "capi").glob("*") if name.fullmatch(path.name) and not path.is_dir()
    )


def _unowned(target: Target, touched: set[Path]) -> list[Path]:
    """Those of the files that are there, and are neither a package's nor an installer's."""
    there = {path for path in touched if os.path.lexists(path) and path.parent.name != "conda-meta"}
    there -= {owner.folder / name for owner in target.distributions for name in ("RECORD", "METADATA", "INSTALLER")}
    return sorted(there - locations.recorded_paths(*target.distributions)) if there else []
