"""Reads installed distributions from their .dist-info folders, and compares ORT's files with their records."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from ortdoctor.app_kinds.native import is_linked_in
from ortdoctor.facts.target import Distribution, OrtPackage, recorded_files
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers import PROVIDERS

# The rest of the package is tools and samples, which people delete to save space; side providers too.
_SIDE_PARTS = "|".join(part for provider in PROVIDERS for part in provider.builds.side_parts)
_ESSENTIAL = re.compile(rf"onnxruntime/(?:__init__\.py|capi/(?!.*(?:{_SIDE_PARTS}))[^/]+(?<!\.pyc))")
_REQUIRES_ORT = re.compile(r"onnxruntime(?!.*\bextra\b)")
_LEAST_WITH_ORT = 1_000_000  # Bytes. The programs that pip makes for console scripts are far smaller.


def read_distributions(disk: Disk, sites: Iterable[Path]) -> tuple[Distribution, ...]:
    found = []
    for site in sites:
        for entry in disk.names(site):
            # pip renames what it is removing to "~name", and leaves it if the removal fails.
            if entry.endswith(".dist-info") and not entry.startswith("~"):
                name, _, version = entry.removesuffix(".dist-info").rpartition("-")
                requires = tuple(_requirements(disk, site / entry / "METADATA"))
                found.append(Distribution(canonicalize_name(name or version), version, site / entry, requires))
    return tuple(found)


def _requirements(disk: Disk, metadata: Path) -> Iterator[str]:
    if not os.path.isfile(metadata):
        return
    try:
        with open(metadata, encoding="utf-8", errors="replace") as file:
            for line in file:
                if line == "\n":  # The description follows, and can be long.
                    return
                if line.startswith("Requires-Dist:"):
                    yield line.partition(":")[2].strip()
    except OSError as failure:
        disk.note(metadata, failure)


def installer_of(distribution: Distribution) -> str:
    return Disk(fold_case=False).text(distribution.folder / "INSTALLER").strip()


def is_condas(distribution: Distribution) -> bool:
    return installer_of(distribution) == "conda"


def read_ort_packages(disk: Disk, distributions: Iterable[Distribution]) -> tuple[OrtPackage, ...]:
    packages = []
    for distribution in distributions:
        if not distribution.name.startswith(("onnxruntime", "ort-")):
            continue
        recorded = recorded_files(disk, distribution)
        essential = {name: size for name, size in recorded.items() if _ESSENTIAL.fullmatch(name)}
        if "onnxruntime/__init__.py" in essential:  # A plugin or an add-on has a folder of its own.
            packages.append(compared_with_record(disk, distribution, essential))
    return tuple(packages)


def linked_programs(disk: Disk, distributions: Iterable[Distribution]) -> tuple[Path, ...]:
    """A package that uses ORT from Python may also install a native command, as magika does."""
    users = (one for one in distributions if any(map(_REQUIRES_ORT.match, one.requires)))
    files = (
        Path(os.path.normpath(user.folder.parent / name))
        for user in users
        for name, size in recorded_files(disk, user).items()
        if name.startswith("../") and (size or 0) > _LEAST_WITH_ORT
    )
    return tuple(file for file in files if is_linked_in(disk.sound_library(file)))


def compared_with_record(disk: Disk, distribution: Distribution, sizes: Mapping[str, int | None]) -> OrtPackage:
    missing, overwritten = [], []
    for name, size in sizes.items():
        try:
            if size not in (None, os.stat(distribution.folder.parent / name).st_size):
                overwritten.append(name)
        except (FileNotFoundError, NotADirectoryError):
            missing.append(name)
        except OSError as failure:
            disk.note(distribution.folder.parent / name, failure)
    return OrtPackage(distribution, tuple(missing), tuple(overwritten))
