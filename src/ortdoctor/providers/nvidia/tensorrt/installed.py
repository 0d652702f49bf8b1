"""Finds TensorRT's libraries, and reads their release and their CUDA from their own code."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ortdoctor.binaries.library import BadBinary, Library, find_in_sections
from ortdoctor.binaries.symbols import exports, search_constants
from ortdoctor.facts.engines import EngineRuntime
from ortdoctor.platforms import Platform
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers.nvidia.libraries import majors_of
from ortdoctor.providers.nvidia.tensorrt.releases import CLASSIC, FOR_RTX
from ortdoctor.providers.nvidia.toolkits import folders_here
from ortdoctor.versions import Version, version_numbers

# TensorRT 8's DLLs have no version in their names.
_RUNTIME = re.compile(
    r"(?:lib)?(?:nvinfer(?:_(?P<reduced>lean|dispatch))?|(?P<rtx>tensorrt_rtx))(?:\.so(?P<so>[.\d]+)|(?P<dll>[_\d]*)\.dll)",
    re.IGNORECASE,
)
# On x86-64, a number that is put in a register for the second argument, shortly before a call.
_ARGUMENT = re.compile(rb"[\xbe\xba](?=(..[\0\1]\0).{0,16}?(?:\xe8|\xff\x15))", re.DOTALL)
_NAMES_CUDA = (rb"nvrtc(?:\.so\.|64_)(\d\d)", rb"Cuda compilation tools, release (\d\d)\.")
_MOVE_TO_RESULT = 0xB8
_ROOT_VARIABLES = ("TENSORRT_ROOT", "TENSORRT_HOME", "TENSORRT_DIR", "TENSORRT_PATH", "TRT_PATH", "TRT_ROOT")
_UNPACKED_IN = ("/opt", "/usr/local")


def runtimes_in(disk: Disk, places: Iterable[str | Path]) -> list[EngineRuntime]:
    """One for each file, however many names it has. A damaged one is left out."""
    paths = (Path(place, name) for place in places for name in disk.names(place) if _RUNTIME.fullmatch(name))
    return [describe(library) for path in disk.distinct(paths) if (library := disk.sound_library(path))]


def is_runtime(name: str) -> bool:
    return bool(_RUNTIME.fullmatch(name))


def describe(library: Library) -> EngineRuntime:
    named = _RUNTIME.fullmatch(library.path.name)
    assert named
    real = _RUNTIME.fullmatch(os.path.basename(os.path.realpath(library.path))) or named
    in_name = version_numbers((real["so"] or real["dll"])[1:].replace("_", "."))
    is_rtx = bool(named["rtx"])
    version = _exported_version(library, is_rtx) or in_name[:3] or (8,)
    return EngineRuntime(library.path, FOR_RTX if is_rtx else CLASSIC, version, (named["reduced"] or "").lower())


def _exported_version(library: Library, is_rtx: bool) -> Version:
    found = exports(library, r"getInferLibVersion|tensorrt_version(?:_\d{1,3}){4}")
    code = found.pop("getInferLibVersion", b"")
    if len(code) == 4 and code[0] == _MOVE_TO_RESULT:
        return _decoded(int.from_bytes(code[1:], "little"), is_rtx)
    return next((tuple(map(int, name.split("_")[2:5])) for name in found), ())


def _decoded(number: int, is_rtx: bool = False) -> Version:
    """8.6.1 is 8601, and 10.14.1 is 101401."""
    major, rest = divmod(number, 10_000 if is_rtx or number >= 100_000 else 1000)
    return major, *divmod(rest, 100)


def compiled_against(provider: Library, major: int) -> Version | None:
    """The release whose number the provider passes each time that it makes a builder or a runtime."""
    with suppress(BadBinary, OSError):
        numbers = (int.from_bytes(match[1], "little") for match in find_in_sections(provider, [".text"], _ARGUMENT))
        decoded = (_decoded(number) for number in numbers if not 10_000 <= number < 100_000)
        versions = Counter(version for version in decoded if version[0] == major and version[2] < 10)
        return next((version[:2] for version, count in versions.most_common(1) if count > 1), None)
    return None


def cuda_of(library: Library) -> int | None:
    """Its file has the same name for every CUDA, which it mostly holds in itself."""
    linked = majors_of(library.imports)
    if major := linked.get("cudart") or linked.get("cublas"):
        return major
    named = (search_constants(library, pattern) for pattern in _NAMES_CUDA)
    return next((int(match[1]) for match in named if match), None)


def names_resources(library: Library) -> bool:
    """Whether it opens libraries of kernels by name when it builds."""
    return bool(search_constants(library, rb"nvinfer_builder_resource"))


def wheel_folders(disk: Disk, site: Path) -> Iterator[Path]:
    return (site / name for name in disk.names(site) if "tensorrt" in name and "-" not in name)


def unpacked_folders(disk: Disk, environment: Mapping[str, str]) -> Iterator[Path]:
    """NVIDIA's tar and zip files have no installer, and people put them in these places."""
    parents = map(Path, filter(None, (*_UNPACKED_IN, environment.get("PROGRAMFILES"), environment.get("HOME"))))
    roots = [parent / name for parent in parents for name in disk.names(parent) if name.lower().startswith("tensorrt")]
    roots += map(Path, filter(None, map(environment.get, _ROOT_VARIABLES)))
    return (root / inside for root in roots for inside in ("lib", "bin"))


def system_folders(disk: Disk, platform: Platform, environment: Mapping[str, str]) -> Iterator[Path]:
    yield from map(Path, filter(None, environment.get(platform.search_variable, "").split(platform.path_separator)))
    yield from (folder.path for folder in folders_here(platform, environment))
    yield from unpacked_folders(disk, environment)
