"""Reads one process's lines of glibc's LD_DEBUG=libs,files into the libraries that it loaded and sought in vain."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Container, Iterable, Sized
from dataclasses import dataclass, field
from functools import lru_cache

from ortdoctor.facts.processes import SoughtLibrary
from ortdoctor.observation.relevance import matters

# The lines that count, after the pid.
_EVENTS = (
    r"file=(?P<wanted>.*) \[\d+\];  (?P<how>needed|dynamically loaded) by (?P<by>.*) \[\d+\]",
    r"  trying file=(?P<tried>.*)",
    r"file=.* \[\d+\];  (?P<mapped>generating) link map",
    r"  dynamic: \w+  base: (?P<base>0x[0-9a-f]+) .*",
    r"file=.* \[\d+\];  (?P<dropped>destroying) link map",
    r"(?P<started>calling init|initialize program): .*",
    r"opening file=(?P<opened>.*) \[\d+\]; direct_opencount=\d+",
)
EVENT = re.compile(rf"^ *(?P<pid>\d+):\t(?:{'|'.join(_EVENTS)})$", re.MULTILINE)
_FOR_PROCESSOR = re.compile(r"/(?:glibc-hwcaps/[^/]+|tls|x86_64|haswell|avx512_1|xeon_phi|aarch64|atomics)$")
_MOST_LOADED, _MOST_SOUGHT, _MOST_PLACES = 2000, 200, 2000  # Twice as many of those that matter.
_JUST_BEFORE = 2  # Seconds.


@dataclass
class _Request:
    """Its paths are as the loader wrote them."""

    name: str
    by: str
    is_import: bool
    tried: list[str] = field(default_factory=list)
    base: int = 0
    when: float = field(default_factory=time.monotonic)

    @property
    def last_place(self) -> str:
        return self.tried[-1] if self.tried else self.name


class Loads:
    """`locate` makes a relative path full, with the help of the address at which the file was mapped, or 0."""

    def __init__(self, program: str, locate: Callable[[str, int], str]) -> None:
        self._program, self._locate = program, locate
        self.loaded: dict[str, str] = {}  # Full paths, by the loader's own.
        self.fresh: list[str] = []  # For the caller to take.
        self._sought: dict[tuple[str, str | None, str | None], SoughtLibrary] = {}
        self._request: _Request | None = None
        self._mapped: dict[str, _Request] = {}  # They count as loaded only once all their imports are there.
        self._misses: list[tuple[SoughtLibrary, float]] = []  # The last ones, since the last success.

    def inherit(self, parent: Loads) -> None:
        self.loaded = dict(parent.loaded)

    def add(self, event: re.Match[str]) -> None:
        kind, request = event.lastgroup, self._request
        if kind == "tried":
            if request and len(request.tried) < _MOST_PLACES:
                request.tried.append(event["tried"])
        elif kind == "mapped":
            if request and len(self._mapped) < _MOST_LOADED:
                self._mapped[request.last_place] = request
            self._request = None
        elif kind == "base":
            if self._mapped:
                next(reversed(self._mapped.values())).base = int(event["base"], 16)
        elif kind == "by":
            self.settle()
            self._request = _Request(event["wanted"], event["by"], event["how"] == "needed")
        elif kind == "dropped":
            self.settle()
            self.forget_unfinished()
        else:
            self._succeed(event["opened"])

    def forget_unfinished(self) -> None:
        self._request = None
        self._mapped.clear()

    def settle(self) -> None:
        """The loader does not say that a search has failed. It only goes on to something else, or ends."""
        request, self._request = self._request, None
        if request is None or ("/" not in request.name and not request.tried):
            return
        if os.path.exists(self._full(request.last_place)):  # Loaded already, or only asked after, or damaged.
            return
        failed, importer = None, request.by
        for _ in self._mapped if request.is_import else ():
            if importer in self._mapped:
                failed, importer = self._full(importer), self._mapped[importer].by
        wanted_by = self._full(request.by) if request.by in self._mapped else self.loaded.get(request.by, self._program)
        name = os.path.basename(request.name)
        key, folders = (name, wanted_by, failed), self._folders(request.tried or [request.name])
        before = self._sought[key].searched if key in self._sought else ()
        miss = SoughtLibrary(name, wanted_by, tuple(dict.fromkeys([*before, *folders]))[:_MOST_SOUGHT], failed)
        if before or _has_room(self._sought, _MOST_SOUGHT, [name, failed or name]):
            self._sought[key] = miss
        self._misses = [*self._misses[-_MOST_SOUGHT:], (miss, request.when)]

    def _folders(self, places: list[str]) -> list[str]:
        folders = dict.fromkeys(map(os.path.dirname, places))
        plain = (folder for folder in folders if not _is_variant(folder, folders))
        return [os.path.normpath(self._full(os.path.join(folder, "."))) for folder in plain]

    def _succeed(self, opened: str | None) -> None:
        self._request = None
        found = [opened] if opened else list(self._mapped)
        for place, request in self._mapped.items():
            self.note(place, self._full(place, request.base))
        self._mapped.clear()
        while found and self._misses:
            miss, _ = self._misses.pop()
            if not miss.for_library and _stem(miss.name) in map(_stem, found):  # The program tried several names.
                self._sought.pop((miss.name, miss.wanted_by, None), None)

    def note(self, place: str, path: str) -> None:
        if place not in self.loaded and _has_room(self.loaded, _MOST_LOADED, [path]):
            self.loaded[place] = path
            self.fresh.append(path)

    def _full(self, place: str, base: int = 0) -> str:
        """The file keeps the name by which it was found, which may be a link's."""
        folder, name = os.path.split(place if place.startswith("/") else self._locate(place, base))
        return os.path.join(real_path(folder), name)

    def sought(self) -> tuple[SoughtLibrary, ...]:
        if not self._sought:
            return ()
        names = set(map(os.path.basename, self.loaded))
        stems = set(map(_stem, names))

        def made_good(miss: SoughtLibrary) -> bool:
            if miss.for_library:
                return os.path.basename(miss.for_library) in names
            return miss.name in names or (".so." not in miss.name and _stem(miss.name) in stems)

        return tuple(miss for miss in self._sought.values() if not made_good(miss))

    def seeking(self, at_fault: str | None) -> str | None:
        """The library that it has just failed to load, unless that has nothing to do with the crash, ORT or a GPU."""
        self.settle()
        for miss, when in self._misses[-1:]:
            concerned = filter(None, (miss.name, miss.wanted_by, miss.for_library))
            is_related = at_fault in (None, miss.wanted_by) or any(map(matters, concerned))
            if is_related and time.monotonic() - when < _JUST_BEFORE:
                return miss.name
        return None


real_path = lru_cache(maxsize=4096)(os.path.realpath)


def _is_variant(folder: str, searched: Container[str]) -> bool:
    """The loader also tries subfolders for kinds of processor, which would only confuse."""
    above = _FOR_PROCESSOR.sub("", folder)
    return above != folder and (above in searched or _is_variant(above, searched))


def _stem(name: str) -> str:
    return re.sub(r"^lib|(?:\.dll)?(?:\.so(?:\.[\d.]+)?)?$", "", os.path.basename(name))


def _has_room(kept: Sized, most: int, names: Iterable[str]) -> bool:
    return len(kept) < most or (len(kept) < 2 * most and any(map(matters, names)))
