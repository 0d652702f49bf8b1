"""cuDNN is a small front that opens its sub-libraries by name, and ends the process if one does not load."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ortdoctor.binaries.library import BadBinary, Library, find_in_sections
from ortdoctor.binaries.symbols import CONSTANTS, exports, search_constants
from ortdoctor.platforms import platform_of_format
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import Load, LoadState, Process
from ortdoctor.providers.nvidia.facts import Cudnn
from ortdoctor.providers.nvidia.libraries import family_of, file_name, major_of, majors_of, parse_library_name
from ortdoctor.providers.nvidia.releases import CUDNN_NEVER_SHIPPED, CUDNN_PART_FOR_RNNS, CUDNN_PARTS
from ortdoctor.versions import Version, version_numbers

ZLIB = "zlibwapi.dll"  # Windows' cuDNN 8.3 to 8.8 import it, and nothing installs it.
_PART_NAME = re.compile(rb"cudnn_([a-z_]{1,64}?)(?:64_\d+\.dll|\.so)")


def is_front(name: str) -> bool:
    return family_of(name) == "cudnn"


def is_cudnn(name: str) -> bool:
    return family_of(name).startswith("cudnn")


def part_of(name: str) -> str:
    return family_of(name).removeprefix("cudnn_")


def _siblings(disk: Disk, folder: Path, major: int) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for name in disk.names(folder):
        if "cudnn_" in name.lower() and (parsed := parse_library_name(name)) and parsed[1] == major:
            found.setdefault(part_of(name), folder / name)
    return found


def named_parts(front: Path, disk: Disk | None = None) -> tuple[str, ...]:
    """The sub-libraries that a cuDNN opens by name, such as "graph" and "engines_tensor_ir", be they there or not.

    They are read from its front and from the graph library beside that. A file that cannot be read names none.
    """
    disk = disk or Disk(fold_case=front.suffix.lower() == ".dll")
    askers = (front, _siblings(disk, front.parent, major_of(front.name)).get("graph"))
    return tuple(dict.fromkeys(name for path in askers for name in _names_in(disk.sound_library(path))))


def _names_in(library: Library | None) -> list[str]:
    with suppress(BadBinary, OSError):
        return [match[1].decode() for match in find_in_sections(library, CONSTANTS, _PART_NAME)] if library else []
    return []


def _never_shipped(version: Version | None) -> set[str]:
    return CUDNN_NEVER_SHIPPED.get((version or ())[:2], set())


def intruders(version: Version | None, paths: Iterable[Path]) -> tuple[Path, ...]:
    """Those of the files that this release would load, although they can only be another's."""
    return tuple(path for path in paths if part_of(path.name) in _never_shipped(version))


def open_to_intruders(paths: Iterable[Path]) -> list[Version]:
    """The releases that would load one of these files in that way."""
    parts = {part_of(path.name) for path in paths}
    return [release for release, lacking in CUDNN_NEVER_SHIPPED.items() if lacking & parts]


def _inference_parts(disk: Disk, front: Path, major: int) -> tuple[str, ...]:
    """The sub-libraries that a whole copy of this cuDNN has, but for those that serve only training."""
    lacking = _never_shipped(version_in(disk, front.parent, major))
    names = (*CUDNN_PARTS.get(major, ()), CUDNN_PART_FOR_RNNS.get(major), *named_parts(front, disk))
    return tuple(name for name in dict.fromkeys(names) if name and name not in lacking and not name.endswith("_train"))


def _is_one_file(front: Library) -> bool:
    """As before cuDNN 8."""
    return not search_constants(front, rb"cudnn_(?:ops|graph)")


def is_whole(disk: Disk, libraries: Mapping[str, Library], major: int) -> bool:
    """Whether these files of one folder, given by their families, are all of one cuDNN and of one release."""
    front, parts = libraries["cudnn"], {family.removeprefix("cudnn_") for family in libraries} - {"cudnn"}
    if not parts:
        return _is_one_file(front)
    versions = set(filter(None, map(version_of, libraries.values())))
    return parts.issuperset(_inference_parts(disk, front.path, major)) and len(versions) < 2


def load_parts(process: Process, front: Library, major: int, part: str) -> None:
    present = _siblings(process.disk, front.path.parent, major)
    if not present and _is_one_file(front):
        return
    needed = CUDNN_PARTS.get(major, tuple(present))
    graph = None
    for name in dict.fromkeys((*needed, *_inference_parts(process.disk, front.path, major))):
        caller = graph if graph and name.startswith(("engines", "heuristic")) else front
        optional = name not in needed and not name.startswith("engines")
        load = process.open_name(_file_name(front, name, major), part, caller, optional=optional)
        graph = load.library if name == "graph" else graph
    for name in _never_shipped(graph and version_of(graph)):
        if graph and process.would_find(stray := _file_name(front, name, major), graph):
            process.open_name(stray, part, graph)


def _file_name(front: Library, part: str, major: int) -> str:
    usual = file_name(f"cudnn_{part}", major, platform_of_format(front.format).system)
    # cuDNN 9 asks for its exact version first, which Linux's packages have as a file name and the wheels lack.
    exact = os.path.basename(os.path.realpath(front.path)).replace("libcudnn", f"libcudnn_{part}")
    return exact if major >= 9 and exact.startswith(usual) and os.path.exists(front.path.parent / exact) else usual


def cuda_of(disk: Disk, folder: Path, major: int) -> int | None:
    """The CUDA major that the cuDNN in a folder was built for, told by the cuBLAS that it names."""
    present = _siblings(disk, folder, major)
    library = disk.sound_library(present.get("adv") or present.get("ops_infer"))
    linked = majors_of(library.imports if library else ())
    if "cublas" in linked:
        return linked["cublas"]
    named = search_constants(library, rb"cublas(?:Lt)?(?:\.so\.|64_)(\d+)")
    return int(named[1]) if named else None


def version_of(library: Library) -> Version | None:
    """Most parts export their version as data. The others may have it in their file's name or resources."""
    major = major_of(library.path.name)
    if re.search("_(?:graph|ops|adv|cnn_infer)", library.path.name):
        for data in exports(library, r"cudnn_[a-z_]+_version").values():
            if len(data) == 4 and data[2] == major:
                return data[2], data[1], data[0]
    in_name = version_numbers(os.path.realpath(library.path).rpartition(".so.")[2])
    # cuDNN 8's DLLs carry a driver's file version, such as 6.14.11.6050.
    return next((found[:3] for found in (in_name, library.file_version or ()) if found[1:] and found[0] == major), None)


def version_in(disk: Disk, folder: Path, major: int) -> Version | None:
    parts = filter(None, map(disk.sound_library, _siblings(disk, folder, major).values()))
    return next(filter(None, map(version_of, parts)), None)


def read_cudnn(disk: Disk, loads: list[Load]) -> Cudnn | None:
    libraries = {load.library.path: load.library for load in loads if load.library and is_cudnn(load.name)}
    front = next((load for load in loads if load.library and is_front(load.name)), None)
    if not (front and front.library):
        return None
    path, major = front.library.path, major_of(front.name)
    parts = {path: version_of(front.library) or version_in(disk, path.parent, major)}
    for other, library in libraries.items():
        apart = other.parent != path.parent
        parts.setdefault(other, version_of(library) or (version_in(disk, other.parent, major) if apart else None))
    found = [load.library.path for load in loads if load.library and load.state is LoadState.FOUND]
    return Cudnn(path, major, cuda_of(disk, path.parent, major), tuple(parts.items()), intruders(parts[path], found))
