"""Tells which of the NVIDIA products in a folder are whole and usable. It reads their files, and runs none of them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ortdoctor.binaries.library import BadBinary, Library
from ortdoctor.facts.machine import Capability
from ortdoctor.platforms import Platform
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers.nvidia import cudnn
from ortdoctor.providers.nvidia.fatbin import GpuCode, Support, read_gpu_code
from ortdoctor.providers.nvidia.libraries import PRODUCTS, Need, family_of, holds_ordinary_code, is_used, need_of
from ortdoctor.providers.nvidia.toolkits import LibraryFolder
from ortdoctor.versions import Version


@dataclass(frozen=True)
class Copy:
    """One whole and readable product in one folder."""

    need: Need
    files: tuple[Path, ...]
    code: GpuCode
    cuda: int | None = None  # What a cuDNN was built for. Its file names are the same for every CUDA.
    version: Version | None = None  # A cuDNN's.

    @property
    def folder(self) -> Path:
        return self.files[0].parent


def can_run(code: GpuCode, capability: Capability, driver_cuda: tuple[int, int] | None) -> bool:
    return code.support(capability, driver_cuda) in (Support.NATIVE, Support.JIT)


def copies_in(disk: Disk, folder: Path, platform: Platform, *, zlib_is_found: bool = False) -> Iterator[Copy]:
    """`zlib_is_found` where the program that would load them has one within its reach."""
    for need, paths in _products_in(disk, folder).items():
        libraries = {family: library for family, path in paths.items() if (library := _loadable(disk, path, platform))}
        product, major = need
        parts = PRODUCTS[product].parts if product in PRODUCTS else ()
        if len(libraries) < len(paths) or not libraries.keys() >= {product, *parts}:
            continue
        try:
            codes = [read_gpu_code(path) for path in paths.values() if holds_ordinary_code(path.name)]
        except (BadBinary, OSError):
            continue
        files, code = tuple(paths.values()), next(iter(codes), GpuCode())
        if product != "cudnn":
            yield Copy(need, files, code)
        elif cudnn.is_whole(disk, libraries, major) and (zlib_is_found or not _lacks_zlib(disk, folder, libraries)):
            yield Copy(need, files, code, cudnn.cuda_of(disk, folder, major), cudnn.version_in(disk, folder, major))


def unusable_in(folder: Path, names: Iterable[str], platform: Platform) -> list[str]:
    """Those of the folder's libraries whose product is incomplete, damaged, or mixed from several releases."""
    # Whether zlib is found depends on the program, so its absence is no fault of the folder's.
    copies = copies_in(Disk(fold_case=platform.folds_case), folder, platform, zlib_is_found=True)
    whole = {copy.need for copy in copies}
    return [name for name in names if is_used(name) and need_of(name) not in whole]


def _products_in(disk: Disk, folder: Path) -> dict[Need, dict[str, Path]]:
    """Each with its files by family. Of `libcudnn.so.9` and `libcudnn.so.9.20.0`, programs ask for the shorter."""
    products: dict[Need, dict[str, Path]] = {}
    for name in sorted(filter(is_used, disk.names(folder)), key=len):
        if need := need_of(name):
            products.setdefault(need, {}).setdefault(family_of(name), folder / name)
    return products


def _loadable(disk: Disk, path: Path, platform: Platform) -> Library | None:
    library = disk.sound_library(path)
    suits = library and library.format is platform.binary_format and library.machine == platform.architecture
    return library if suits else None


def _lacks_zlib(disk: Disk, folder: Path, libraries: dict[str, Library]) -> bool:
    imported = (name.lower() for library in libraries.values() for name in library.imports)
    return cudnn.ZLIB in imported and not disk.find(folder, cudnn.ZLIB)


def foreign_parts(libraries: Sequence[Path], places: Sequence[LibraryFolder], platform: Platform) -> tuple[str, ...]:
    """This machine's copies of the parts that the cuDNN among `libraries` names and does not have.

    It would take such a part, although that is another release's, and then refuse to work.
    """
    front = next((path for path in libraries if cudnn.is_front(path.name)), None)
    if front is None:
        return ()
    held = {cudnn.part_of(path.name) for path in libraries}
    files = [place.path / name for place in places for name in place.names] + platform.registered_libraries("cudnn")
    spare = [path for path in files if need_of(path.name) == need_of(front.name)]
    spare = [path for path in spare if cudnn.part_of(path.name) not in held and path.is_file()]
    named, own = cudnn.named_parts(front) if spare else (), os.path.realpath(front.parent)
    foreign = (path for path in spare if cudnn.part_of(path.name) in named and os.path.realpath(path.parent) != own)
    return tuple(sorted(set(map(os.path.realpath, foreign))))
