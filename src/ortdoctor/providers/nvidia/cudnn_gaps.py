"""cuDNN opens its parts by name. For one that its folder lacks it takes another release's, and then refuses to work."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ortdoctor.platforms.loader.glibc import read_cache
from ortdoctor.providers.nvidia.cudnn import is_cudnn, is_front, named_parts
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.providers.nvidia.toolkits import LibraryFolder


def foreign_parts(libraries: Sequence[Path], places: Sequence[LibraryFolder]) -> tuple[str, ...]:
    """This machine's copies of the parts that the cuDNN among `libraries` names and does not have."""
    front = next((path for path in libraries if is_front(path.name)), None)
    if front is None or (kind := parse_library_name(front.name)) is None:
        return ()
    held = {parse_library_name(path.name) for path in libraries}
    copies = {
        path: part[0].removeprefix("cudnn_")
        for path in _cudnn_files(places)
        if (part := parse_library_name(path.name)) and part[1] == kind[1] and part not in held
    }
    named = named_parts(front) if copies else ()
    own = os.path.realpath(front.parent)
    foreign = (path for path, part in copies.items() if part in named and os.path.realpath(path.parent) != own)
    return tuple(sorted({os.path.realpath(path) for path in foreign if path.is_file()}))


def _cudnn_files(places: Sequence[LibraryFolder]) -> Iterator[Path]:
    yield from (place.path / name for place in places for name in place.names if is_cudnn(name))
    if sys.platform == "linux":
        for name, paths in read_cache(Path("/etc/ld.so.cache")).items():
            yield from map(Path, paths) if "cudnn" in name else ()
