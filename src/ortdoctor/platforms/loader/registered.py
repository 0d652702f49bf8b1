"""The libraries that this computer's loader knows by name, wherever they lie."""

from __future__ import annotations

from pathlib import Path

from ortdoctor.platforms.loader.glibc import read_cache


def registered_libraries(part_of_name: str) -> list[Path]:
    """Only glibc keeps such a list. On a system without one there are none."""
    cache = read_cache(Path("/etc/ld.so.cache"))
    return [Path(path) for name, paths in cache.items() if part_of_name in name for path in paths]
