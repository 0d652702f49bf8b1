"""Reads installed distributions from their .dist-info folders, and compares ORT's files with their records."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ortdoctor.facts.target import Distribution, OrtPackage
from ortdoctor.platforms.loader.disk import Disk

# The rest of the package is tools and samples, which people delete to save space; TensorRT's provider too.
_ESSENTIAL = re.compile(r"onnxruntime/(?:__init__\.py|capi/(?!.*tensorrt)[^/]+(?<!\.pyc))")


def canonical_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def required_name(requirement: str) -> str:
    return canonical_name(re.split(r"[^\w.-]", requirement, maxsplit=1)[0])


def read_distributions(disk: Disk, sites: Iterable[Path]) -> tuple[Distribution, ...]:
    found = []
    for site in sites:
        for entry in disk.names(site):
            # pip renames what it is removing to "~name", and leaves it if the removal fails.
            if entry.endswith(".dist-info") and not entry.startswith("~"):
                name, _, version = entry.removesuffix(".dist-info").rpartition("-")
                requires = tuple(_requirements(disk, site / entry / "METADATA"))
                found.append(Distribution(canonical_name(name or version), version, site / entry, requires))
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


def recorded_files(disk: Disk, distribution: Distribution) -> dict[str, int | None]:
    """Each file that it installed, relative to site-packages, with its size."""
    files: dict[str, int | None] = {}
    try:
        for row in csv.reader(disk.text(distribution.folder / "RECORD").replace("\0", "").splitlines()):
            if len(row) == 3:
                files[row[0].replace("\\", "/")] = int(row[2]) if re.fullmatch("[0-9]{1,18}", row[2]) else None
    except csv.Error:
        return {}
    return files


def read_ort_packages(disk: Disk, distributions: Iterable[Distribution]) -> tuple[OrtPackage, ...]:
    packages = []
    for distribution in distributions:
        if not distribution.name.startswith(("onnxruntime", "ort-")):
            continue
        recorded = recorded_files(disk, distribution)
        essential = {name: size for name, size in recorded.items() if _ESSENTIAL.fullmatch(name)}
        if "onnxruntime/__init__.py" not in essential:  # A plugin or an add-on, with a folder of its own.
            continue
        missing, overwritten = [], []
        for name, size in essential.items():
            try:
                if size not in (None, os.stat(distribution.folder.parent / name).st_size):
                    overwritten.append(name)
            except (FileNotFoundError, NotADirectoryError):
                missing.append(name)
            except OSError as failure:
                disk.note(distribution.folder.parent / name, failure)
        packages.append(OrtPackage(distribution, tuple(missing), tuple(overwritten)))
    return tuple(packages)
