"""Walks folders for signs of ONNX Runtime. It reads names, and opens no file."""

from __future__ import annotations

import os
import re
import threading
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ortdoctor.apps.caches import is_left_out
from ortdoctor.inspection.builds import C_LIBRARY, EXTENSION
from ortdoctor.inspection.environments import SITE_NAMES
from ortdoctor.progress import Progress
from ortdoctor.standalone.platforms import filesystem

DEPTH = 32
_DEPTH_IN_SITE = 3  # No package keeps an ORT further down, and most of an environment's folders are.
_SIGNS = (
    C_LIBRARY.pattern,
    EXTENSION.pattern,
    r"(?:lib)?onnxruntime-[0-9a-f]+\.(?:dll|so[\d.]*)",  # As a wheel bundles it.
    r"onnxruntime\w*-[^-]+\.dist-info",
    r"onnxruntime(?:_gpu)?-\d.*\.jar",
    r"Microsoft\.ML\.OnnxRuntime\.dll",
)
SIGN = re.compile("|".join(_SIGNS), re.IGNORECASE)
# These show a project whose environment may lie elsewhere.
_PROJECT_FILES = ("pyproject.toml", "Pipfile", ".pdm-python", "environment.yml", "environment.yaml")
_USUAL_VENV = ".venv"  # The same, where it is a link.


class Swept(NamedTuple):
    signs: list[Path]
    projects: list[Path]
    unreadable: list[Path]
    too_deep: list[Path]
    unfinished: list[Path]  # When the time ran out: the roots, or the folders directly in them.


class _Folder(NamedTuple):
    path: str
    top: str  # The root, or the folder directly in it, that this lies in.
    depth: int
    deepest: int


def sweep(roots: Sequence[Path], seconds: float, progress: Progress) -> Swept:
    """The nearest folders of all roots come first. The only links that are followed are those directly in a root."""
    walk = _Walk(roots)
    deadline = time.monotonic() + seconds
    # On a thread, since a network drive that has gone can block a single call for minutes.
    walker = threading.Thread(target=walk.run, daemon=True)
    walker.start()
    try:
        while walker.is_alive() and (left := deadline - time.monotonic()) > 0:
            walker.join(min(left, 0.1))
            progress.check()
    finally:
        walk.stopped = True
    unfinished = sorted({folder.top for folder in walk.waiting.copy()})
    found = (walk.signs, walk.projects, walk.unreadable, walk.too_deep, unfinished)
    return Swept(*(list(map(Path, paths.copy())) for paths in found))


class _Walk:
    def __init__(self, roots: Sequence[Path]) -> None:
        self.stopped = False
        self.waiting: deque[_Folder] = deque()  # A folder leaves it only when it has been read.
        self.waiting.extend(_Folder(root, root, 0, DEPTH) for root in map(str, roots))
        self.signs, self.projects, self.unreadable, self.too_deep = list[str](), list[str](), list[str](), list[str]()
        self._places = [Path(os.path.realpath(root)) for root in roots]
        self._identities: set[int] = set()

    def run(self) -> None:
        while self.waiting and not self.stopped:
            folder = self.waiting[0]
            try:
                self._read(folder)
            except (FileNotFoundError, NotADirectoryError):
                pass  # It has gone meanwhile.
            except OSError:
                self.unreadable.append(folder.path)
            self.waiting.popleft()

    def _read(self, folder: _Folder) -> None:
        path = folder.path
        reachable = filesystem.long_path(Path(path)) if filesystem.is_too_long(path) else path
        if self._was_read(os.stat(reachable)):
            return
        with os.scandir(reachable) as entries:
            for entry in entries:
                name = entry.name
                if "onnxruntime" in name.lower() and SIGN.fullmatch(name):
                    self.signs.append(os.path.join(path, name))
                elif name in _PROJECT_FILES:
                    self.projects.append(path)
                elif entry.is_file(follow_symlinks=False):
                    continue
                elif filesystem.is_link(entry):
                    self._follow(folder, name)
                elif entry.is_dir():
                    self._enter(folder, name)

    def _was_read(self, status: os.stat_result) -> bool:
        """A network share shows its links as folders, and a mount repeats one. Some shares number no files."""
        identity, count = hash((status.st_dev, status.st_ino, status.st_mtime_ns)), len(self._identities)
        self._identities.add(identity)
        return status.st_ino != 0 and len(self._identities) == count

    def _follow(self, parent: _Folder, name: str) -> None:
        link = os.path.join(parent.path, name)
        if name == _USUAL_VENV:
            self.projects.append(parent.path)
        elif parent.depth == 0 and os.path.isdir(link):
            place = Path(os.path.realpath(link))
            if not any(place.is_relative_to(other) or other.is_relative_to(place) for other in self._places):
                self._places.append(place)
                self._enter(parent, name)

    def _enter(self, parent: _Folder, name: str) -> None:
        path, depth = os.path.join(parent.path, name), parent.depth + 1
        if is_left_out(parent.path, name):
            return
        if depth <= parent.deepest:
            deepest = min(parent.deepest, depth + _DEPTH_IN_SITE) if name in SITE_NAMES else parent.deepest
            self.waiting.append(_Folder(path, parent.top if parent.depth else path, depth, deepest))
        elif depth > DEPTH:
            self.too_deep.append(path)
