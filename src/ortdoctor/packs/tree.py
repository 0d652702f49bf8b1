"""One pack's folder: hard links to its archives' files, in the layout that the wheels have."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ortdoctor import files
from ortdoctor.download.unpack import FileRecord, file_fault, link_or_copy
from ortdoctor.facts.pack import Archive
from ortdoctor.facts.recipe import Fault, Recipe
from ortdoctor.packs.archives import Archives
from ortdoctor.providers import all_pack_rules

# The wheel has only the full name, and native programs ask for the two shorter ones.
_C_LIBRARY = re.compile(r"(.*/libonnxruntime\.so)(\.\d+)\.[\d.]+")
_SHARED_LIBRARY = re.compile(r"\.dll$|\.so(\.\d+)*$", re.IGNORECASE)


@dataclass(frozen=True)
class PackFile:
    archive: Archive
    member: str
    record: FileRecord


def entries(recipe: Recipe, archives: Archives) -> dict[str, PackFile]:
    """Every file that the pack's folder should hold, as far as its archives' manifests are here."""
    found: dict[str, PackFile] = {}
    for archive in recipe.archives:
        for member, record in (archives.manifest(archive) or {}).items():
            alias = _C_LIBRARY.fullmatch(member)
            for name in (member, alias[1], alias[1] + alias[2]) if alias else (member,):
                found.setdefault(f"{archive.part.folder}/{name}", PackFile(archive, member, record))
    return found


def faults(recipe: Recipe, folder: Path, archives: Archives, deep: bool) -> Iterator[Fault]:
    found, root = entries(recipe, archives), str(files.long_path(folder))
    listed = {entry.archive.sha256 for entry in found.values()}
    for archive in recipe.archives:
        if archive.sha256 not in listed and archives.manifest(archive) is None:
            yield Fault(archive.filename, "has lost its list of files")
    for name, entry in found.items():
        if reason := file_fault(path := os.path.join(root, *name.split("/")), entry.record, deep):
            yield Fault(name, reason, missing=not os.path.lexists(path))
    for loan in recipe.loans:
        yield from (Fault(path, "is missing", missing=True) for path in loan.paths if not os.path.isfile(path))


def link(recipe: Recipe, folder: Path, archives: Archives) -> None:
    """Fill a new folder, or in an old one replace each file that is not its archive's."""
    root = files.long_path(folder)
    for name, entry in entries(recipe, archives).items():
        source, target = archives.files_of(entry.archive) / entry.member, root / name
        if not os.path.lexists(target):
            link_or_copy(source, target)
        elif not (target.exists() and target.samefile(source)) and file_fault(str(target), entry.record, deep=True):
            _replace(source, target)


def _replace(source: Path, target: Path) -> None:
    fresh = target.with_name(f"{target.name}.new")
    fresh.unlink(missing_ok=True)
    link_or_copy(source, fresh)
    files.rename(fresh, target)


def load_order(recipe: Recipe, folder: Path, archives: Archives) -> list[str]:
    """The libraries to load before ONNX Runtime, by their paths in the pack, or their full paths if borrowed."""
    own = [name for name in entries(recipe, archives) if _SHARED_LIBRARY.search(name) and "/stubs/" not in name]
    borrowed = [path for loan in recipe.loans for path in loan.paths]
    names = {folder / name: name for name in sorted([*own, *borrowed], key=len)}
    carried = [path for path, name in names.items() if name.startswith("lib/") or name in borrowed]
    in_runtime = [path for path, name in names.items() if name.startswith("site/")]
    return [names[path] for rules in all_pack_rules() for path in rules.load_order(carried, in_runtime)]
