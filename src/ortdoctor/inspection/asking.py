"""Whether an app's own source can ask for a GPU. None of it is run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ortdoctor.facts.target import Target
from ortdoctor.inspection.environments import MARKS, SITE_NAMES, USUAL_NAMES

_MOST_FILES, _MOST_FOLDERS, _LONGEST_FILE = 500, 500, 1 << 20
_MAY_ASK = re.compile(rb"(?<!CPU)ExecutionProvider|get_(available|all)_providers|get_ep_devices|set_provider_selection")
_NOT_ITS_OWN = {*SITE_NAMES, "node_modules", "__pycache__"}
_SOURCES = (".py", ".pyw", ".cs", ".cpp", ".cc")
_DOES_NOT_ASK = re.compile(rb"""#|//|(?:remove\(|[!=]=|\bif)\s*["']$""")  # A comment, a test or a removal.


def names_no_gpu(folder: Path) -> bool:
    """Its own Python files, if it has any, name no provider but the CPU's. False where they cannot all be read."""
    folders = list(islice(_own_folders(folder), _MOST_FOLDERS + 1))
    sources = [Path(place, name) for place, names in folders for name in names if name.endswith((".py", ".pyw"))]
    if len(folders) > _MOST_FOLDERS or len(sources) > _MOST_FILES:
        return False
    for source in filter(os.path.isfile, sources):
        try:
            with source.open("rb") as file:
                code = file.read(_LONGEST_FILE + 1)
        except OSError:
            return False
        if len(code) > _LONGEST_FILE or _MAY_ASK.search(code):
            return False
    return True


def find_signs(target: Target, signs: Mapping[str, re.Pattern[bytes]]) -> dict[str, Path]:
    """For each pattern, the first of the app's own files in which a line of code has it."""
    found: dict[str, Path] = {}
    for source in islice(filter(os.path.isfile, _own_code(target)), _MOST_FILES) if signs else ():
        with suppress(OSError), source.open("rb") as file:
            code = file.read(_LONGEST_FILE)
            for sign, pattern in signs.items():
                if sign not in found and any(_is_meant(code, match) for match in pattern.finditer(code)):
                    found[sign] = source
    return found


def _own_code(target: Target) -> Iterator[Path]:
    if target.program and not target.python:  # A .NET program's code is in the library of its name.
        yield from (target.program.path, target.program.path.with_suffix(".dll"))
    top = target.folder
    if target.python and top == target.python.prefix and top.name in USUAL_NAMES:
        top = top.parent if top.parent != Path.home() else top
    for place, names in islice(_own_folders(top), _MOST_FOLDERS):
        yield from (Path(place, name) for name in sorted(names) if name.endswith(_SOURCES))


def _is_meant(code: bytes, match: re.Match[bytes]) -> bool:
    before = code[code.rfind(b"\n", 0, match.start()) + 1 : match.start()]
    return b"\0" in before or not _DOES_NOT_ASK.search(before)


def _own_folders(top: Path) -> Iterator[tuple[str, list[str]]]:
    for place, below, names in os.walk(top):
        if set(MARKS).isdisjoint((*below, *names)):
            below[:] = [name for name in below if not name.startswith(".") and name not in _NOT_ITS_OWN]
            yield place, names
        else:
            below.clear()
