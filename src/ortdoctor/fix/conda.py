"""Brings back conda's own ONNX Runtime, where pip has written over it and conda's cache still holds its files."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

from pydantic import BaseModel, Field

from ortdoctor.download.sources import sha256_of
from ortdoctor.facts.target import Distribution, Interpreter, Target
from ortdoctor.fix.draft import Draft
from ortdoctor.fix.plan import FixWork
from ortdoctor.inspection.distributions import is_condas
from ortdoctor.providers.fix_rules import FixCase


class _File(BaseModel):
    path: str = Field(alias="_path")
    sha256: str | None = None
    sha256_in_prefix: str | None = None
    prefix_placeholder: str | None = None


class _Files(BaseModel):
    paths: list[_File]


class _Record(BaseModel):
    """The part of a file in conda-meta that is needed here."""

    extracted_package_dir: Path
    paths_data: _Files


def _overwritten_by_pip(target: Target) -> Distribution | None:
    """conda's GPU build, if it is not as conda left it."""
    damaged = (found for found in target.ort_packages if found.accelerated and (found.missing or found.overwritten))
    return next((found.distribution for found in damaged if is_condas(found.distribution)), None)


def draft_restoring(case: FixCase, python: Interpreter) -> Draft | None:
    """None where that is not the fault, cannot be done, or would not last since a package requires the intruder."""
    own = _overwritten_by_pip(case.target)
    intruders = tuple(package for package in case.target.installed_ort if package != own)
    if own is None or python.overlay or any(case.pins.on(package.name) for package in intruders):
        return None
    restored = _from_the_cache(python.prefix, own)
    if not restored:
        return None
    steps = [f"Remove {package.name} {package.version}, which has written over conda's build." for package in intruders]
    steps.append(f"Put the files of conda's {own.name} {own.version} back, from conda's cache.")
    return Draft(FixWork(removed=intruders, restored=restored), steps)


def _from_the_cache(prefix: Path, own: Distribution) -> dict[Path, Path | bytes]:
    """Each file that differs from conda's record, with its true copy or content. Empty if any has none."""
    package, restored = own.folder.parent / "onnxruntime", dict[Path, Path | bytes]()
    try:
        [path] = (prefix / "conda-meta").glob(f"onnxruntime-{own.version}-*.json")
        record = _Record.model_validate_json(path.read_bytes())
        for file in record.paths_data.paths:
            place, wanted = prefix / file.path, file.sha256_in_prefix or file.sha256
            is_ours = place.is_relative_to(package) and ".." not in place.parts and place.suffix != ".pyc"
            if not (is_ours and wanted) or _digest(place) == wanted:
                continue
            if _digest(cached := record.extracted_package_dir / file.path) == wanted:
                restored[place] = cached
            elif hashlib.sha256(content := _with_prefix(record, file, prefix)).hexdigest() == wanted:
                restored[place] = content
            else:
                return {}
    except (OSError, ValueError):
        return {}
    return restored


def _with_prefix(record: _Record, file: _File, prefix: Path) -> bytes:
    """conda writes the environment's path over a placeholder in a binary's strings, and pads each to its length."""
    listed = _Files.model_validate_json((record.extracted_package_dir / "info" / "paths.json").read_bytes())
    placeholder = "".join(entry.prefix_placeholder or "" for entry in listed.paths if entry.path == file.path).encode()
    content = (record.extracted_package_dir / file.path).read_bytes()

    def relocated(string: re.Match[bytes]) -> bytes:
        return string[0].replace(placeholder, os.fsencode(prefix)).ljust(len(string[0]), b"\0")

    return re.sub(re.escape(placeholder) + rb"[^\0]*", relocated, content) if placeholder else content


def _digest(path: Path) -> str | None:
    try:
        return sha256_of(path)
    except OSError:
        return None
