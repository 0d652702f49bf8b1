"""Finds the folders in which this machine keeps CUDA Toolkit and cuDNN libraries."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ortdoctor import folders
from ortdoctor.children import child_environment
from ortdoctor.platforms import Platform, System, platform_of_system, this_platform
from ortdoctor.providers.nvidia.libraries import parse_library_name

USER_FOLDER = "libraries"


class _Habits(NamedTuple):
    """Where NVIDIA's installers put things on one system."""

    installations: tuple[str, ...]  # Below the root of the disk, or below `programs`.
    inside: tuple[str, ...]  # Where an installation keeps its libraries.
    programs: str = ""
    programs_variables: tuple[str, ...] = ()  # They name that folder, where it is not the usual one.
    mark_in_bin: str = ""  # What tells a Toolkit's `bin` from the one that all programs share.


_HABITS = {
    System.WINDOWS: _Habits(
        installations=("NVIDIA GPU Computing Toolkit/CUDA/v*", "NVIDIA/CUDNN/v*"),
        # cuDNN's installer adds the CUDA version: bin\12.8, bin\13.1\x64.
        inside=("", "bin", "bin/x64", "bin/x86_64", "bin/[0-9]*", "bin/[0-9]*/x64", "Library/bin"),
        programs="Program Files",
        programs_variables=("PROGRAMW6432", "PROGRAMFILES"),
    ),
    System.LINUX: _Habits(
        installations=("usr/local/cuda", "usr/local/cuda-*", "opt/cuda", "usr/lib/cuda"),
        inside=("", "lib64", "lib"),
        mark_in_bin="nvcc",
    ),
}
# What the architecture adds, by `Platform.key`. Arm servers' Toolkit is `sbsa`, and up to CUDA 12 a Jetson's `aarch64`.
_FOR_PROCESSOR = {
    "linux": _Habits(("usr/lib/x86_64-linux-gnu", "usr/lib64"), ("targets/x86_64-linux/lib",)),
    "linux-arm64": _Habits(
        ("usr/lib/aarch64-linux-gnu", "usr/lib64"), ("targets/sbsa-linux/lib", "targets/aarch64-linux/lib")
    ),
}
_LOOKS_LIKE_CUDA = re.compile(r"(lib)?(cu(dart|blas|dnn|fft|rand)|nvrtc|nvjitlink|nvinfer|nvonnxparser)", re.IGNORECASE)


@dataclass(frozen=True)
class LibraryFolder:
    path: Path
    found_via: str
    names: frozenset[str]  # The NVIDIA libraries in it.

    def majors(self, family: str) -> list[int]:
        parsed = (parse_library_name(name) for name in self.names)
        return sorted({found[1] for found in parsed if found and found[0] == family})


def folders_here(platform: Platform, environment: Mapping[str, str] | None = None) -> tuple[LibraryFolder, ...]:
    """On this computer, with the variables that a helper gets unless others are given."""
    environment = child_environment() if environment is None else environment
    return find_library_folders(platform.system, environment, folders.home()) if platform.system else ()


def find_library_folders(
    system: System, environment: Mapping[str, str], home: Path, root: Path = Path("/")
) -> tuple[LibraryFolder, ...]:
    """Every folder that holds a CUDA or cuDNN library: ours first, then what the user set, then the usual places."""
    found: list[LibraryFolder] = []
    seen: set[str] = set()
    for folder, via in _candidates(system, environment, home, root):
        try:
            real = os.path.realpath(folder)  # On Windows even this fails, as for a share that wants a password.
            if real in seen:
                continue
            seen.add(real)
            names = [name for name in os.listdir(real) if _LOOKS_LIKE_CUDA.match(name) and parse_library_name(name)]
        except OSError:
            continue
        present = frozenset(name for name in names if os.path.isfile(os.path.join(real, name)))
        if present:
            found.append(LibraryFolder(Path(real), via, present))
    return tuple(found)


def _candidates(system: System, environment: Mapping[str, str], home: Path, root: Path) -> Iterator[tuple[Path, str]]:
    platform = platform_of_system(system, this_platform().architecture)
    usual, added = _HABITS[system], _FOR_PROCESSOR.get(platform.key, _Habits((), ()))
    habits = usual._replace(installations=usual.installations + added.installations, inside=usual.inside + added.inside)

    def entries(name: str) -> list[Path]:
        texts = (entry.strip().strip('"') for entry in environment.get(name, "").split(platform.path_separator))
        return [Path(text) for text in texts if text and "\0" not in text]

    def inside(installations: list[Path], via: str) -> Iterator[tuple[Path, str]]:
        for installation in installations:
            for pattern in habits.inside:
                matches = _newest_first(installation, pattern) if "*" in pattern else [installation / pattern]
                yield from ((folder, via) for folder in matches)

    ours = home / USER_FOLDER
    yield from inside([ours, *_newest_first(ours, "*"), *_newest_first(ours, "*/*")], "ortdoctor's own folder")
    versioned = sorted((name for name in environment if name.upper().startswith("CUDA_PATH_")), reverse=True)
    for name in ("CUDNN_PATH", "CUDA_PATH", "CUDA_HOME", *versioned):
        yield from inside(entries(name), name)
    for name in dict.fromkeys((platform.search_variable, "PATH")):
        for folder in entries(name):
            yield folder, name
            # PATH often has only `bin`, while the libraries are below it or beside it.
            if name == "PATH" and folder.name.lower() == "bin" and os.path.exists(folder / habits.mark_in_bin):
                yield from inside([folder.parent], name)
    moved = (folder for name in habits.programs_variables for folder in entries(name))
    programs = next(moved, root / habits.programs)
    for pattern in habits.installations:
        yield from inside(_newest_first(programs, pattern), "a standard folder")


def _newest_first(parent: Path, pattern: str) -> list[Path]:
    try:
        matches = list(parent.glob(pattern))
    except OSError:
        return []
    return sorted(matches, key=lambda path: [int(part) for part in re.findall(r"\d+", str(path))], reverse=True)
