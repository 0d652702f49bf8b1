"""A pack's CUDA and cuDNN among this computer's other copies: borrowed, lost, or mixed with them."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from ortdoctor import words
from ortdoctor.binaries.library import Library
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import ArchivePart
from ortdoctor.facts.recipe import Install, Loan, Recipe
from ortdoctor.findings import Cause, Finding, error, warning
from ortdoctor.platforms import System
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers.nvidia.cudnn import is_cudnn
from ortdoctor.providers.nvidia.inventory import Copy, can_run, copies_in, foreign_parts
from ortdoctor.providers.nvidia.jetpacks import ORIN, is_orin, lacks_own_code
from ortdoctor.providers.nvidia.libraries import group_of, need_of, parse_library_name, product_of
from ortdoctor.providers.nvidia.toolkits import LibraryFolder, folders_here
from ortdoctor.providers.pack_rules import PackLibraries
from ortdoctor.trace import log

_SIGNS_OF_A_MIXED_CUDNN = (
    Cause.LIBRARY_CONFLICT,
    Cause.CUDNN_FAILURE,
    Cause.PROCESS_CRASH,
    Cause.PROVIDER_LOAD_FAILED,
    Cause.SESSION_FAILED,
    Cause.RUN_FAILED,
)
_WAYS_IN = {System.WINDOWS: "PATH", System.LINUX: "LD_PRELOAD, LD_LIBRARY_PATH and /etc/ld.so.conf.d"}


class NvidiaPackLibraries(PackLibraries):
    @cached_property
    def _folders(self) -> tuple[LibraryFolder, ...]:
        found = folders_here(self.survey.platform) if self.survey else ()
        for folder in found:
            log.debug("%s, found through %s, holds %s", folder.path, folder.found_via, " ".join(sorted(folder.names)))
        return found

    @property
    def prefers_loans(self) -> bool:
        return self.survey is not None and is_orin(self.survey)

    def borrow(self, pinned: Recipe, absent: Collection[ArchivePart]) -> Recipe:
        """Each part is taken whole from the first folder that has all of it and fits."""
        parts, survey = [part for part in (ArchivePart.CUDA, ArchivePart.CUDNN) if part in absent], self.survey
        if not (parts and survey):
            return pinned
        places = list(self._folders)
        if is_orin(survey):  # Beside JetPack's, it may have copies for Arm servers, which have no code of its own.
            places.sort(key=lambda place: _is_for_servers(place, survey))
        loans = (next(_offers(pinned, part, places, survey), None) for part in parts)
        return pinned.model_copy(update={"loans": tuple(filter(None, loans))})

    def foreign_parts(self, install: Install) -> tuple[str, ...]:
        return foreign_parts(install.libraries, self._folders, install.recipe.platform) if install.libraries else ()

    def open_to_mixture(self, install: Install) -> list[Finding]:
        if not (parts := self.foreign_parts(install)):
            return []
        summary = f"The {install.id} pack's cuDNN lacks a part, and fails if it takes that from another cuDNN."
        return [_advised(warning(Cause.LIBRARY_CONFLICT, summary, *_of_another(parts)), install, parts)]

    def lost(self, install: Install, name: str, why: str) -> Finding | None:
        if (kind := parse_library_name(name)) is None:
            return None
        family, major = kind
        own = frozenset(path.name for path in install.libraries if path.exists())
        other_majors = [
            f"found major version {other}, not {major}, in {place.path}"
            for place in (LibraryFolder(install.folder, "the pack", own), *self._folders)
            for other in place.majors(family)
            if other != major
        ]
        evidence = why, *(other_majors or ["no other major was found"])
        summary = f"The {install.id} pack lacks {name}, which is part of {product_of(family)}."
        return error(Cause.LIBRARY_MISSING, summary, *evidence, action=install.mending, component=group_of(name))

    def unmet_imports(self, install: Install, binaries: Sequence[Library]) -> list[Finding]:
        """The pack must hold each CUDA library that it imports: one that happens to be here is not pinned."""
        own = {library.path.parent for library in binaries if library.path not in install.libraries}
        held = _kinds(install) | {parse_library_name(name) for folder in own for name in os.listdir(folder)}
        importers = {name: library.path.name for library in reversed(binaries) for name in library.imports}
        unmet = (name for name in importers if parse_library_name(name) not in held)
        return list(filter(None, (self.lost(install, name, f"{importers[name]} imports {name}") for name in unmet)))

    def with_strays(
        self, install: Install, findings: Sequence[Finding], loaded: Sequence[str], *, passed: bool
    ) -> list[Finding]:
        strays = _strays(install, loaded)
        failure = None if passed else findings[0]
        if failure and failure.cause in _SIGNS_OF_A_MIXED_CUDNN and (mixture := self._mixture(install, strays)):
            return [mixture.with_evidence(*failure.evidence), *findings[1:]]
        if not strays:
            return list(findings)
        if failure and failure.cause is Cause.LIBRARY_CONFLICT:
            return [_advised(replace(failure, evidence=(*strays, *failure.evidence)), install, strays), *findings[1:]]
        summary = "A library from elsewhere was loaded beside the pack's own."
        return [*findings, _advised(warning(Cause.LIBRARY_CONFLICT, summary, *strays), install, strays)]

    def _mixture(self, install: Install, strays: Sequence[str]) -> Finding | None:
        if parts := [path for path in strays if is_cudnn(os.path.basename(path))]:
            summary = f"The {install.id} pack's cuDNN was mixed with a part of another cuDNN, and failed."
            evidence = [f"{path} was loaded" for path in parts]
        elif parts := list(self.foreign_parts(install)):  # A helper that dies cannot say what it had loaded.
            summary = f"The {install.id} pack failed, and its cuDNN lacks a part that it may have taken from another."
            evidence = _of_another(parts)
        else:
            return None
        return _advised(error(Cause.LIBRARY_CONFLICT, summary, *evidence), install, parts)


def _is_for_servers(place: LibraryFolder, survey: Survey) -> bool:
    copies = copies_in(Disk(fold_case=False), place.path, survey.platform)
    return any(lacks_own_code(copy.code, ORIN) for copy in copies)


def _offers(recipe: Recipe, part: ArchivePart, places: Sequence[LibraryFolder], survey: Survey) -> Iterator[Loan]:
    archives = [archive for archive in recipe.archives if archive.part is part]
    needs = {need for archive in archives for name in archive.libraries if (need := need_of(name))}
    if not needs or not all(archive.libraries for archive in archives):
        return
    disk = Disk(fold_case=survey.platform.folds_case)
    for place in places:
        if not needs <= set(map(need_of, place.names)):
            continue
        copies = [copy for copy in copies_in(disk, place.path, survey.platform) if copy.need in needs]
        files = [path for copy in copies for path in copy.files]
        usable = len(copies) == len(needs) and all(_fits(copy, recipe, survey) for copy in copies)
        if usable and not foreign_parts(files, places, survey.platform):
            yield Loan(part=part, folder=str(place.path), names=tuple(sorted(path.name for path in files)))


def _fits(copy: Copy, recipe: Recipe, survey: Survey) -> bool:
    """A cuDNN's file names tell neither which CUDA it is for, nor that it has dropped a GPU, as 9.11 did Pascal."""
    if copy.need[0] == "cudnn" and copy.cuda != recipe.spec.cuda:
        return False
    capabilities = [gpu.capability for gpu in survey.cuda_gpus if gpu.capability]
    return not capabilities or any(can_run(copy.code, capability, survey.driver.cuda) for capability in capabilities)


def _kinds(install: Install) -> set[tuple[str, int] | None]:
    return {parse_library_name(path.name) for path in install.libraries} - {None}


def _real(path: str | os.PathLike[str]) -> str:
    return os.path.normcase(os.path.realpath(path))


def _strays(install: Install, loaded: Sequence[str]) -> list[str]:
    """Other copies of the pack's libraries, and any part of cuDNN from another folder than the pack's cuDNN."""
    kinds, ours = _kinds(install), {_real(path) for path in install.libraries}
    cudnn_folders = {os.path.dirname(_real(path)) for path in install.libraries if is_cudnn(path.name)}

    def is_stray(path: str) -> bool:
        name = os.path.basename(path)
        if cudnn_folders and is_cudnn(name):
            return os.path.dirname(_real(path)) not in cudnn_folders
        return parse_library_name(name) in kinds and _real(path) not in ours

    return [path for path in loaded if is_stray(path)]


def _of_another(paths: Sequence[str]) -> list[str]:
    return [f"{path} belongs to another cuDNN" for path in paths]


def _advised(finding: Finding, install: Install, strays: Sequence[str]) -> Finding:
    names = [os.path.basename(path) for path in strays]
    only_gaps = _kinds(install).isdisjoint(map(parse_library_name, names))
    if only_gaps and ArchivePart.CUDNN in install.recipe.stand_ins:
        purpose = "To download a cuDNN that has all its parts, and leave the other one alone"
        advice, action = "", replace(install.mending, purpose=purpose)
    else:
        places, ways_in = words.listing(dict.fromkeys(map(os.path.dirname, strays))), _WAYS_IN[install.recipe.system]
        advice = f"Take what is in {places} out of {ways_in}, and close any program that injects libraries."
        action = install.mending
    component = "cudnn" if any(map(is_cudnn, names)) else "cuda"
    return replace(finding, component=component).advising(advice, action)
