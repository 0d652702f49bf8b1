"""Takes stock of the NVIDIA libraries that a target could use without any download."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from ortdoctor.binaries.library import BadBinary, Format, Library
from ortdoctor.facts.target import LoadPurpose, Target, Version
from ortdoctor.inspection.builds import is_cuda_library, search_constants
from ortdoctor.platforms import System
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import LoadState
from ortdoctor.platforms.loader.windows import CURRENT_FOLDER
from ortdoctor.providers.nvidia import cudnn
from ortdoctor.providers.nvidia.fatbin import GpuCode, read_gpu_code
from ortdoctor.providers.nvidia.libraries import parse_library_name

# A product, such as "cublas" or "cudnn", and its own major version. Its files only work as a set.
Need = tuple[str, int]

_LOAD_ORDER = ("cudart", "nvjitlink", "nvrtc-builtins", "nvrtc", "cublaslt", "cublas", "cufft", "curand")
_CUDNN_FIRST = ("cudnn_graph", "cudnn_ops", "cudnn_ops_infer")
_UNUSED = re.compile(r"cufftw|cudart32|_train|nvrtc.*\.alt", re.IGNORECASE)
_WITH_ORDINARY_CODE = ("cublas", "cudnn_ops", "cudnn_ops_infer")


class Origin(IntEnum):
    TORCH = 0
    OWN = 1
    OUTSIDE = 2


@dataclass(frozen=True)
class Copy:
    """One whole and readable product in one folder. It is `loaded` if that is what ORT gets already."""

    need: Need
    files: tuple[Path, ...]
    origin: Origin
    loaded: bool
    code: GpuCode
    cuda: int | None = None  # What a cuDNN was built for.
    version: Version | None = None  # A cuDNN's.

    @property
    def folder(self) -> Path:
        return self.files[0].parent


def need_of(name: str) -> Need | None:
    parsed = parse_library_name(name) if is_cuda_library(name) else None
    return parsed and (re.split("[_-]", parsed[0])[0].removesuffix("lt"), parsed[1])


def is_used(name: str) -> bool:
    """Whether inference can load a file of that name."""
    return need_of(name) is not None and not _UNUSED.search(name)


def in_load_order(paths: Iterable[Path]) -> list[Path]:
    """Each after those that it imports, and cuDNN's front after its parts."""

    def rank(path: Path) -> tuple[bool, bool, int, str]:
        family = (parse_library_name(path.name) or ("",))[0]
        known = (*_LOAD_ORDER, *_CUDNN_FIRST)
        position = known.index(family) if family in known else len(known)
        return family.startswith("cudnn"), family == "cudnn", position, path.name

    return sorted(paths, key=rank)


def torch_cudnn_is_spoiled(target: Target) -> bool:
    """Whether PyTorch's cuDNN would load a part of another release, so that a later one has to stand in for it."""
    torch = target.torch
    if not (torch and torch.cudnn_folder):
        return False
    beside = (path for path in target.nearby if path.parent == torch.cudnn_folder)
    return bool(cudnn.intruders(torch.cudnn, (*beside, *target.within_reach)))


def take_inventory(target: Target, root: Path) -> tuple[Copy, ...]:
    disk = Disk(fold_case=target.system is System.WINDOWS)
    seen = [load.library.path for load in target.loads if load.library and need_of(load.name)]
    folders: dict[str, Path] = {}
    for path in (*seen, *target.nearby):
        if path.parent.name != "stubs":
            folders.setdefault(os.path.realpath(path.parent), path.parent)
    return tuple(copy for folder in folders.values() for copy in _copies(disk, target, root, folder))


def _copies(disk: Disk, target: Target, root: Path, folder: Path) -> Iterator[Copy]:
    groups: dict[Need, dict[str, Path]] = {}
    for name in sorted(filter(is_used, disk.names(folder)), key=len):
        need, parsed = need_of(name), parse_library_name(name)
        if need and parsed:
            groups.setdefault(need, {}).setdefault(parsed[0], folder / name)
    for need, paths in groups.items():
        libraries = {family: library for family, path in paths.items() if (library := _loadable(disk, target, path))}
        if len(libraries) < len(paths) or not _is_whole(disk, target, need, libraries):
            continue
        try:
            codes = [read_gpu_code(path) for family, path in paths.items() if family in _WITH_ORDINARY_CODE]
        except (BadBinary, OSError):
            continue
        built_for = cudnn.cuda_of(disk, folder, need[1]) if need[0] == "cudnn" else None
        version = cudnn.version_in(disk, folder, need[1]) if need[0] == "cudnn" else None
        if cudnn.intruders(version, (*paths.values(), *target.within_reach)):
            continue  # No order of loading keeps the other release's part out.
        origin, loaded = _origin(target, root, folder), _is_loaded(target, need, folder)
        yield Copy(need, tuple(paths.values()), origin, loaded, next(iter(codes), GpuCode()), built_for, version)


def _loadable(disk: Disk, target: Target, path: Path) -> Library | None:
    library, wanted = disk.sound_library(path), Format.PE if target.system is System.WINDOWS else Format.ELF
    provider = target.library(target.build.cuda_provider) if target.build else None
    machine = provider.machine if provider else "x86-64"
    return library if library and library.format is wanted and library.machine == machine else None


def _is_whole(disk: Disk, target: Target, need: Need, libraries: dict[str, Library]) -> bool:
    product, major = need
    if product not in libraries:
        return False
    if product == "cublas":
        return "cublaslt" in libraries
    if product != "cudnn":
        return True
    parts = {family.removeprefix("cudnn_") for family in libraries} - {"cudnn"}
    if not parts:
        return not search_constants(libraries["cudnn"], rb"cudnn_(?:ops|graph)")
    versions = set(filter(None, map(cudnn.version_of, libraries.values())))
    # Windows' cuDNN 8.3 to 8.8 import a zlib that nothing installs.
    zlib = any("zlibwapi.dll" in map(str.lower, library.imports) for library in libraries.values())
    found = [load for load in target.loads if load.name.lower() == "zlibwapi.dll" and not load.failed]
    has_zlib = bool(found or disk.find(libraries["cudnn"].path.parent, "zlibwapi.dll"))
    wanted = cudnn.inference_parts(disk, libraries["cudnn"].path, major)
    return parts.issuperset(wanted) and len(versions) < 2 and (has_zlib or not zlib)


def _origin(target: Target, root: Path, folder: Path) -> Origin:
    torch = target.torch
    if torch and torch.cuda and (folder.is_relative_to(torch.folder) or folder == torch.cudnn_folder):
        return Origin.TORCH
    own = (root, *(target.python.sites if target.python else ()))
    return Origin.OWN if any(map(folder.is_relative_to, own)) else Origin.OUTSIDE


def _is_loaded(target: Target, need: Need, folder: Path) -> bool:
    loads = [load for load in target.loads_of(LoadPurpose.RUNTIME, LoadPurpose.CUDA) if need_of(load.name) == need]
    if any(load.state is not LoadState.FOUND or load.via == CURRENT_FOLDER for load in loads):
        return False
    paths = [load.library.path for load in loads if load.library]
    if need[0] == "cudnn" and target.cudnn_without_torch:
        paths += [path for path, _ in target.cudnn_without_torch.parts]
    steady = not any(load.name in target.only_through_torch for load in loads)
    return bool(loads) and steady and {os.path.realpath(path.parent) for path in paths} == {os.path.realpath(folder)}
