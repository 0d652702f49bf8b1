"""Finds out whether a Linux program must keep its own ONNX Runtime under `run --native`.

LD_LIBRARY_PATH beats a program's RUNPATH, and ORT's symbols carry the exact release. So the pack's library would
stop a program that was linked against any other, and deny its functions to one that opens a newer one by name.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ortdoctor import folders
from ortdoctor.binaries.library import BadBinary, Library, read_library
from ortdoctor.platforms import ARM64, this_platform
from ortdoctor.standalone.releases import feature_release

_NAMES = ("libonnxruntime.so.1", "libonnxruntime.so")
_VERSION = "VERS_"
_STARTS_OTHERS = re.compile(r"node(js)?|bun|deno|electron|(ba|da|z)?sh|env")
_NODE_PARENTS = ("", "*/node_modules/", "@*/*/node_modules/", ".pnpm/onnxruntime-node*/node_modules/")
_NODE_PROCESSOR = "arm64" if this_platform().architecture == ARM64 else "x64"
_NODE_ADDON = f"onnxruntime-node/bin/*/linux/{_NODE_PROCESSOR}/*.node"
_ELECTRON_APPS = ("resources/app", "resources/app.asar.unpacked")
_LONGEST_SCRIPT = 64 * 1024


class OwnRuntime(NamedTuple):
    user: Path  # The program or library that loads it.
    version: str


def own_runtime(command: Sequence[str], environment: Mapping[str, str], offered: str) -> OwnRuntime | None:
    """None where the `offered` release can serve the program, as far as its files tell."""
    search_path = [Path(entry) for entry in environment.get("LD_LIBRARY_PATH", "").split(":") if entry]
    search_path = [folder for folder in search_path if not (folders.is_ours(folder) or folders.is_in_a_pack(folder))]
    waiting, seen = list(_starting_points(command)), set()
    while waiting:
        path = Path(os.path.realpath(waiting.pop(0)))
        if path in seen or not (library := _read(path)):
            continue
        seen.add(path)
        own = this_platform().embedded_folders(library, filter(None, library.runpath or library.rpath))
        places = [*search_path, *own]
        if version := _own_version(library, places, offered):
            return OwnRuntime(path, version)
        waiting += [place / name for name in library.imports for place in places]
    return None


def _own_version(library: Library, places: Sequence[Path], offered: str) -> str | None:
    for name, needed in library.needed_versions:
        if name.startswith(_NAMES) and needed.startswith(_VERSION):
            return None if needed == _VERSION + offered else needed.removeprefix(_VERSION)
    own = next(filter(None, (_read(place / name) for place in places for name in _NAMES)), None)
    defined = own.defined_versions if own else ()
    versions = (name.removeprefix(_VERSION) for name in defined if name.startswith(_VERSION))
    return next((version for version in versions if feature_release(version) > feature_release(offered)), None)


def _starting_points(command: Sequence[str]) -> Iterator[Path]:
    """The files that the command names, those that its start scripts name, and the add-ons that Node.js would load."""
    program = Path(os.path.realpath(command[0]))
    named = [program, *(Path(os.path.realpath(word)) for word in command[1:] if os.path.isfile(word))]
    yield from named
    for app in _ELECTRON_APPS:
        yield from _node_addons(program.parent / app)
    if _read(program) and not any(_STARTS_OTHERS.fullmatch(os.path.basename(word)) for word in command):
        return
    here = Path(os.path.realpath(".")) if os.path.exists("./..") else program.parent
    yield from _files_named_in(" ".join(command[1:]), here)
    for script in named:
        with suppress(OSError), script.open("rb") as file:
            if file.read(2) == b"#!" or script.suffix == ".sh":
                yield from _files_named_in(os.fsdecode(file.read(_LONGEST_SCRIPT)), script.parent)
    for start in dict.fromkeys([*(path.parent for path in named[1:] + named[:1]), here]):
        for folder in (start, *start.parents):
            yield from _node_addons(folder)


def _files_named_in(text: str, folder: Path) -> Iterator[Path]:
    """A script usually names its program from its own folder, as in "$HERE/bin/app"."""
    for word in dict.fromkeys(re.findall(r"[\w.+/-]+", text)):
        yield folder / word
        yield folder / word.partition("/")[2]


def _node_addons(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        for parent in _NODE_PARENTS:
            yield from sorted((folder / "node_modules").glob(parent + _NODE_ADDON))


def _read(path: Path) -> Library | None:
    try:
        return read_library(path)
    except (BadBinary, OSError):
        return None
