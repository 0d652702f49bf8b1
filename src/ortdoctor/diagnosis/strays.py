"""Libraries from elsewhere that get into a process beside a pack's own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from ortdoctor import words
from ortdoctor.diagnosis.pack_files import setup_again
from ortdoctor.findings import Cause, Finding, error, warning
from ortdoctor.packs.store import Install
from ortdoctor.platforms import System
from ortdoctor.providers.nvidia.cudnn import is_cudnn
from ortdoctor.providers.nvidia.libraries import parse_library_name

# The ways in which a mixed cuDNN shows.
_SYMPTOMS = (
    Cause.LIBRARY_CONFLICT,
    Cause.CUDNN_FAILURE,
    Cause.PROCESS_CRASH,
    Cause.PROVIDER_LOAD_FAILED,
    Cause.SESSION_FAILED,
    Cause.RUN_FAILED,
)


def _real(path: str | os.PathLike[str]) -> str:
    return os.path.normcase(os.path.realpath(path))


def strays(install: Install, loaded: Sequence[str]) -> list[str]:
    """Other copies of the pack's libraries, and any part of cuDNN from another folder than the pack's cuDNN."""
    kinds = {parse_library_name(path.name) for path in install.libraries} - {None}
    ours = {_real(path) for path in install.libraries}
    cudnn_folders = {os.path.dirname(_real(path)) for path in install.libraries if is_cudnn(path.name)}

    def is_stray(path: str) -> bool:
        name = os.path.basename(path)
        if cudnn_folders and is_cudnn(name):
            return os.path.dirname(_real(path)) not in cudnn_folders
        return parse_library_name(name) in kinds and _real(path) not in ours

    return [path for path in loaded if is_stray(path)]


def with_strays(
    install: Install, findings: Sequence[Finding], loaded: Sequence[str], foreign_parts: Sequence[str], *, passed: bool
) -> list[Finding]:
    """A proof's findings, with its strays. `foreign_parts` are copies of parts that its cuDNN names and lacks."""
    found = strays(install, loaded)
    mixed = [path for path in found if is_cudnn(os.path.basename(path))]
    # A helper that dies cannot say what it had loaded.
    if not passed and findings[0].cause in _SYMPTOMS and (mixed or foreign_parts):
        evidence = [f"{path} was loaded" for path in mixed] or _could_be_found(foreign_parts)
        summary = f"The {install.id} pack's cuDNN was mixed with a part of another cuDNN, and failed."
        if not mixed:
            summary = f"The {install.id} pack failed, and its cuDNN lacks a part that it may have taken from another."
        remedy = _remedy(install, mixed or foreign_parts)
        return [error(Cause.LIBRARY_CONFLICT, summary, *evidence, *findings[0].evidence, remedy=remedy), *findings[1:]]
    if not found:
        return list(findings)
    summary = "A library from elsewhere was loaded beside the pack's own."
    stray = warning(Cause.LIBRARY_CONFLICT, summary, *found, remedy=_remedy(install, found))
    if not passed and findings[0].cause is Cause.LIBRARY_CONFLICT:
        return [replace(findings[0], evidence=(*found, *findings[0].evidence), remedy=stray.remedy), *findings[1:]]
    return [*findings, stray]


def open_to_mixture(install: Install, foreign_parts: Sequence[str]) -> Finding:
    summary = f"The {install.id} pack's cuDNN lacks a part, and fails if it takes that from another cuDNN."
    return warning(
        Cause.LIBRARY_CONFLICT, summary, *_could_be_found(foreign_parts), remedy=_remedy(install, foreign_parts)
    )


def _could_be_found(paths: Sequence[str]) -> list[str]:
    return [f"{path} belongs to another cuDNN" for path in paths]


def _remedy(install: Install, paths: Sequence[str]) -> str:
    again = setup_again(install.id, install.recipe.abi)
    held = {parse_library_name(path.name) for path in install.libraries}
    only_gaps = all(parse_library_name(os.path.basename(path)) not in held for path in paths)
    if only_gaps and install.recipe.has_stand_in_cudnn:
        return f"Set-up downloads a cuDNN that has all its parts, and leaves the other one alone. {again}"
    folders = words.listing(dict.fromkeys(os.path.dirname(path) for path in paths))
    places = "PATH" if install.recipe.system is System.WINDOWS else "LD_PRELOAD, LD_LIBRARY_PATH and /etc/ld.so.conf.d"
    return f"Take what is in {folders} out of {places}, and close any program that injects libraries. {again}"
