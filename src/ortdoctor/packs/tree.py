"""One pack's folder: hard links to its archives' files, in the layout that the wheels have."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ortdoctor import files
from ortdoctor.binaries.library import BadBinary, read_library
from ortdoctor.download.unpack import FileRecord, file_fault, link_or_copy
from ortdoctor.facts.pack import Archive, ArchivePart
from ortdoctor.facts.recipe import Recipe
from ortdoctor.packs.archives import Archives
from ortdoctor.providers.nvidia.libraries import parse_library_name

# Only `site` goes ahead of a program's own packages, so it must hold neither NumPy nor an `nvidia` package.
_ROOTS = {ArchivePart.RUNTIME: "site", ArchivePart.NUMPY: "spare", ArchivePart.CUDA: "lib", ArchivePart.CUDNN: "lib"}
# The wheel has only the full name, and native programs ask for the two shorter ones.
_C_LIBRARY = re.compile(r"(.*/libonnxruntime\.so)(\.\d+)\.[\d.]+")
_SHARED_LIBRARY = re.compile(r"\.dll$|\.so(\.\d+)*$", re.IGNORECASE)


@dataclass(frozen=True)
class PackFile:
    archive: Archive
    member: str
    record: FileRecord


@dataclass(frozen=True)
class Fault:
    """A file of a pack, by its path in the pack or its full path if borrowed, and what is wrong with it."""

    name: str
    reason: str


def entries(recipe: Recipe, archives: Archives) -> dict[str, PackFile]:
    """Every file that the pack's folder should hold, as far as its archives' manifests are here."""
    found: dict[str, PackFile] = {}
    for archive in recipe.archives:
        for member, record in (archives.manifest(archive) or {}).items():
            alias = _C_LIBRARY.fullmatch(member)
            for name in (member, alias[1], alias[1] + alias[2]) if alias else (member,):
                found.setdefault(f"{_ROOTS[archive.part]}/{name}", PackFile(archive, member, record))
    return found


def faults(recipe: Recipe, folder: Path, archives: Archives, deep: bool) -> Iterator[Fault]:
    found, root = entries(recipe, archives), str(files.long_path(folder))
    listed = {entry.archive.sha256 for entry in found.values()}
    for archive in recipe.archives:
        if archive.sha256 not in listed and archives.manifest(archive) is None:
            yield Fault(archive.filename, "has lost its list of files")
    for name, entry in found.items():
        if reason := file_fault(os.path.join(root, *name.split("/")), entry.record, deep):
            yield Fault(name, reason)
    for loan in recipe.loans:
        yield from (Fault(path, "is missing") for path in loan.paths if not os.path.isfile(path))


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


def _is_preloaded(name: str) -> bool:
    if name.startswith("lib/"):
        return bool(_SHARED_LIBRARY.search(name)) and "/stubs/" not in name
    # TensorRT for RTX brings a CUDA runtime under a name that its own provider does not find.
    return parse_library_name(os.path.basename(name)) is not None


def load_order(recipe: Recipe, folder: Path, archives: Archives) -> list[str]:
    """The pack's CUDA and cuDNN libraries, each after those that it imports and cuDNN's front after its parts."""
    paths = [*filter(_is_preloaded, entries(recipe, archives)), *(path for loan in recipe.loans for path in loan.paths)]
    by_name: dict[str, tuple[str, tuple[str, ...]]] = {}
    for path in sorted(paths, key=lambda path: (parse_library_name(os.path.basename(path)) is None, len(path))):
        name, imports = os.path.basename(path), tuple[str, ...]()
        with suppress(BadBinary, OSError):  # The check before the proof names it.
            library = read_library(folder / path)
            name, imports = library.soname or name, library.imports
        by_name.setdefault(name.lower(), (path, imports))
    ordered: list[str] = []
    started: set[str] = set()

    def visit(name: str) -> None:
        if name in by_name and name not in started:
            started.add(name)
            for needed in by_name[name][1]:
                visit(needed.lower())
            ordered.append(by_name[name][0])

    for name in sorted(by_name, key=lambda name: ("cudnn" in name, "cudnn_" not in name, name)):
        visit(name)
    return ordered
