"""The changes that carry a plan out in a Python environment."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ortdoctor import files, words
from ortdoctor.findings import Cause, Finding, warning
from ortdoctor.host.loader.disk import Disk
from ortdoctor.host.target.distributions import canonical_name, read_distributions, recorded_files
from ortdoctor.host.target.facts import Distribution, Interpreter, Target, version_numbers
from ortdoctor.mending import places
from ortdoctor.mending.hook import PACKAGE, stage_hook
from ortdoctor.mending.installers import stage_wheels
from ortdoctor.mending.pins import Pins, contains, requirements
from ortdoctor.mending.plan import Work
from ortdoctor.mending.shelf import Shelf, project_of, version_of
from ortdoctor.mending.staging import Stage
from ortdoctor.mending.stock import in_load_order, is_used
from ortdoctor.packs.members import DAMAGE, BadArchive, open_zip
from ortdoctor.packs.sources import Source
from ortdoctor.packs.spec import Archive, Part

_MOST_RELEASES_TRIED = 8
_UNREADABLE: tuple[type[Exception], ...] = (*DAMAGE, BadArchive, InvalidSpecifier)


def stage_environment(target: Target, python: Interpreter, work: Work, shelf: Shelf, stage: Stage) -> list[Finding]:
    """Returns a warning for each requirement of the new wheels that had to be left unmet."""
    site, root, changes = places.site_of(target, python), places.root_of(target), stage.changes
    assert site is not None
    hooks, unmet = places.hook_folder(python, site), list[Finding]()
    private = {hooks / PACKAGE / "libraries" / path.name: path for path in stage.libraries(work.unpacked)}
    if work.wheels:
        wheels = dict(stage.wheels(work.wheels))
        unmet = list(_complete(target, wheels, shelf, stage))
        staged, disk = stage_wheels(target, python, wheels, stage.new_path(), stage.progress), Disk(fold_case=False)
        for distribution in read_distributions(disk, [staged]):
            for name in recorded_files(disk, distribution):
                place, source = (Path(os.path.normpath(folder / name)) for folder in (site, staged))
                if (
                    place.is_relative_to(root)
                    and source.is_relative_to(stage.folder)
                    and files.long_path(source).is_file()
                ):
                    changes.added[place] = source, distribution.name
    changes.removed.update(path for path in _leaving(target, work, site) if path.is_relative_to(root))
    for place, source in private.items():
        stage.copy(source, [place])
    if work.hook:
        libraries = [*work.libraries, *(place for place in changes.added if is_used(place.name))]
        replaced = site / "onnxruntime" / "__init__.py" in changes.added
        package = target.build.folder.parent if target.build and not replaced else site / "onnxruntime"
        stage_hook(target, hooks, package, in_load_order(libraries), stage)
    if work.import_site and python.path_file:
        text = python.path_file.read_bytes()
        ending = b"\r\n" if b"\r\n" in text else b"\n"
        stage.write(python.path_file, text + ending * (not text.endswith(b"\n")) + b"import site" + ending)
    return unmet


def _metadata(source: Source) -> tuple[list[str], SpecifierSet]:
    """A wheel's requirements, and the Pythons that it is for."""
    try:
        with source.open() as reader, open_zip(reader) as wheel:
            names = [name for name in wheel.namelist() if name.endswith(".dist-info/METADATA")]
            with wheel.open(min(names, key=len)) as file:
                headers = BytesHeaderParser().parsebytes(file.read(2**20))
        return headers.get_all("Requires-Dist", []), SpecifierSet(headers.get("Requires-Python", ""))
    except _UNREADABLE:
        return [], SpecifierSet()  # The installer names what is wrong with it.


def _complete(target: Target, wheels: dict[Archive, Source], shelf: Shelf, stage: Stage) -> Iterator[Finding]:
    """Add what ONNX Runtime declares and is absent. Inference needs none of it, so nothing installed is changed."""
    pins = Pins(target)
    queue = [archive for archive in wheels if archive.part is Part.RUNTIME]
    for archive in queue:
        for requirement in requirements(target, _metadata(wheels[archive])[0]):
            name, wanted = canonical_name(requirement.name), requirement.specifier
            have = {one.name: one.version for one in target.distributions}
            have |= {project_of(one): version_of(one) for one in wheels}
            if name.startswith("nvidia-") or (name == "numpy" and target.has_numpy and name not in have):
                continue
            if name not in have and (found := _newest(target, name, pins.versions(name, str(wanted)), shelf, stage)):
                wheels[found[0]], have[name] = found[1], version_of(found[0])
                queue.append(found[0])
            if name not in have or not contains(wanted, have[name]):
                state = f"{have[name]} is installed, and stays" if name in have else "the index has none that fits"
                summary = f"{words.archive_title(archive.filename)} asks for {name}{wanted}; {state}."
                yield warning(Cause.PACKAGE_CONFLICT, summary, "its tools use that package, and inference does not")


def _newest(
    target: Target, project: str, versions: SpecifierSet, shelf: Shelf, stage: Stage
) -> tuple[Archive, Source] | None:
    """A pure wheel's name does not tell which Pythons it is for, so older series are tried until one fits."""
    python = words.dotted((*((target.python and target.python.version) or (3,)), 99))
    for tried in range(_MOST_RELEASES_TRIED):
        if (offer := next(shelf.published(project, versions, Part.RUNTIME), None)) is None:
            break
        source = stage.wheels([offer])[offer]
        if contains(_metadata(source)[1], python):
            return offer, source
        release = version_numbers(version_of(offer))
        versions &= f"<{words.dotted(release[: 1 if tried and release[0] > 1 else 2])}"
    return None


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)


def _leaving(target: Target, work: Work, site: Path) -> set[Path]:
    disk = Disk(fold_case=False)

    def recorded(distributions: Iterable[Distribution]) -> set[Path]:
        names = (name for one in distributions for name in recorded_files(disk, one))
        return {Path(os.path.normpath(site / name)) for name in names}

    leaving = recorded(work.removed) | {path for one in work.removed for path in _files_in(one.folder)}
    if any(archive.part is Part.RUNTIME for archive in work.wheels):
        # What a half-finished uninstall has left is in no record, and a stale extension would be imported.
        leaving.update(_files_in(site / "onnxruntime" / "capi"))
    for one in work.removed:
        if disk.text(one.folder / "INSTALLER").strip() == "conda":
            leaving.update((places.root_of(target) / "conda-meta").glob(f"{one.name}-{one.version}-*.json"))
    staying = (one for one in target.distributions if one not in work.removed and one.folder.parent == site)
    leaving -= recorded(one for one in staying if one.name.startswith(("onnxruntime", "ort-", "nvidia-")))
    return {path for path in leaving if path.is_symlink() or not path.is_dir()}
