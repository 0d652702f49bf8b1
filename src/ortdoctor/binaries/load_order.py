"""The order in which to load libraries by their full paths, so that the loader never has to search for one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ortdoctor.binaries.library import BadBinary, read_library


def in_import_order(paths: Iterable[Path], staged: Mapping[Path, Path] | None = None) -> list[Path]:
    """Each after those that it imports, and otherwise as given. Of several that have one name, the first.

    `staged` tells where to read those that are not in their place yet. One that cannot be read imports nothing.
    """
    waiting: dict[str, tuple[Path, tuple[str, ...]]] = {}
    for path in paths:
        name, imports = path.name, tuple[str, ...]()
        with suppress(BadBinary, OSError):
            library = read_library((staged or {}).get(path, path))
            name, imports = library.soname or name, library.imports
        waiting.setdefault(name.lower(), (path, imports))
    ordered: list[Path] = []

    def add(name: str) -> None:
        if name in waiting:
            path, imports = waiting.pop(name)
            for imported in imports:
                add(imported.lower())
            ordered.append(path)

    for name in list(waiting):
        add(name)
    return ordered
