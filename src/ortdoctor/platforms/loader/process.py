"""A process as its loader sees it: what is loaded, and what each further request would bring in."""

from __future__ import annotations

import errno
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from ortdoctor.binaries.headers import describe_architecture
from ortdoctor.binaries.library import BadBinary, Format, Library
from ortdoctor.platforms.loader.disk import Disk

CURRENT_FOLDER, SYSTEM_FOLDER = "the current folder", "System32"  # Values of `Load.via` that rules ask for.


class How(StrEnum):
    PATH = "path"  # Opened by its full path.
    IMPORT = "import"
    DELAY_IMPORT = "delay-import"
    NAME = "name"  # Opened by its bare name while the program runs.


class LoadState(StrEnum):
    FOUND = "found"
    SYSTEM = "system"  # Part of Windows, or on a Windows that cannot be seen from here: taken on trust.
    ELSEWHERE = "elsewhere"  # Installed, but not where the loader looks.
    BROKEN = "broken"  # The loader stops at a file that it cannot load.
    MISSING = "missing"


class Rejected(NamedTuple):
    """A file of the right name that cannot be loaded. `reason` follows its name in a sentence."""

    path: Path
    reason: str
    wrong_machine: bool = False


@dataclass(frozen=True)
class Load:
    """One request for a library, and its outcome. `library` is the copy that wins, or the one that is ELSEWHERE."""

    name: str
    part: str
    asked_by: Path | None
    how: How
    optional: bool
    state: LoadState
    library: Library | None = None
    via: str = ""
    hidden: tuple[Path, ...] = ()
    rejected: tuple[Rejected, ...] = ()
    loaded_for: str | None = None  # The part that loaded it, if it was in the process already.

    @property
    def failed(self) -> bool:
        return self.state not in (LoadState.FOUND, LoadState.SYSTEM)


class LoadRequest(NamedTuple):
    name: str
    how: How
    chain: tuple[Library, ...] = ()  # The library that asks, then those whose imports brought it in.
    optional: bool = False
    path: Path | None = None
    reachable: bool = True  # False below a library that is ELSEWHERE: it is examined, but nothing gets loaded.


class ProcessStart(NamedTuple):
    """How a target starts."""

    machine: str
    program: Library | None
    home: Path  # The program's folder.
    environment: Mapping[str, str] | None  # None for another system's target.
    spare: Sequence[Path]
    bundle: Path | None  # A frozen app's folder of libraries.
    is_python: bool
    conda: Path | None
    packaged: bool
    preloaded_from: Sequence[Path] = ()  # On Windows the start-up file puts these folders on PATH.


class Process(ABC):
    """Unlike a real loader it goes on after a failure, and into the `spare` folders, so one pass finds every fault.

    Each request is filed under a `part`, such as "cuda", and each part lists all that it needs, loaded before or not.
    """

    format: Format

    def __init__(self, disk: Disk, machine: str, spare: Sequence[Path] = ()) -> None:
        self.disk, self.machine, self.spare = disk, machine, spare
        self.installed_apart: Sequence[str] = ()  # Libraries that a computer has, and so are in no app's folder.
        self.loads: list[Load] = []
        self._loaded: dict[str, Load] = {}
        self.opened_by_path: set[Path] = set()
        self._held: set[Path] = set()
        self._answered: dict[tuple[str, str], Load] = {}

    @abstractmethod
    def candidates(self, request: LoadRequest) -> Iterator[tuple[Path, str]]:
        """Each entry of that name on the search path, in order, with what put its folder there."""

    @abstractmethod
    def searched(self, prefixes: tuple[str, ...]) -> Iterable[str]:
        """The folders that any search so far has looked in, or that the loader knows to hold such names."""

    def is_system(self, name: str) -> bool:
        """Whether the library is part of the system, and so is not even looked for."""
        return False

    def may_be_unseen(self, request: LoadRequest) -> bool:
        """Whether a library that was not found is likely to be in a folder that cannot be seen from here."""
        return False

    def start(self, program: Library, part: str) -> None:
        self.open(program.path, part)

    def open(self, path: Path, part: str, *, optional: bool = False) -> Load:
        self.opened_by_path.add(path)
        return self._walk(LoadRequest(path.name, How.PATH, optional=optional, path=path), part)

    def open_name(self, name: str, part: str, caller: Library | None, *, optional: bool = False) -> Load:
        reachable = caller is None or caller.path in self._held
        return self._walk(LoadRequest(name, How.NAME, (caller,) if caller else (), optional, reachable=reachable), part)

    def would_find(self, name: str, caller: Library) -> bool:
        """For a library that the caller does without if there is none."""
        return self._answer(LoadRequest(name, How.NAME, (caller,)), "").state is LoadState.FOUND

    def _walk(self, first: LoadRequest, part: str) -> Load:
        # Breadth first, as glibc goes: the first library to ask for a name decides whose RUNPATH is searched.
        queue = deque([first])
        while queue:
            request = queue.popleft()
            key = (part, self.disk.key(request.name))
            if key in self._answered:
                continue
            load = self._answered[key] = self._answer(request, part)
            self.loads.append(load)
            if load.library is None:
                continue
            reachable = request.reachable and load.state is LoadState.FOUND
            if reachable:
                self._remember(request, load, load.library)
            chain = (load.library, *request.chain) if request.how is How.IMPORT else (load.library,)
            for how, imports in ((How.IMPORT, load.library.imports), (How.DELAY_IMPORT, load.library.delay_imports)):
                queue.extend(LoadRequest(name, how, chain, request.optional, reachable=reachable) for name in imports)
        return self._answered[part, self.disk.key(first.name)]

    def _remember(self, request: LoadRequest, load: Load, library: Library) -> None:
        self._held.add(library.path)
        # glibc knows a library opened by its path by its SONAME alone; Windows knows every one by its file name.
        for name in (library.soname, None if request.path and self.format is Format.ELF else request.name):
            if name:
                self._loaded.setdefault(self.disk.key(name), load)

    def _answer(self, request: LoadRequest, part: str) -> Load:
        asked_by = request.chain[0].path if request.chain else None
        load = Load(request.name, part, asked_by, request.how, request.optional, LoadState.MISSING)
        if request.path:
            present = os.path.lexists(request.path) or self.disk.find(request.path.parent, request.name)
            return self._search(load, [(request.path, "its full path")] if present else [])
        if self.is_system(request.name):
            return replace(load, state=LoadState.SYSTEM)
        load = self._search(load, self.candidates(request))
        earlier = self._loaded.get(self.disk.key(request.name))
        if earlier and earlier.library:
            others = (load.library.path, *load.hidden) if load.library else load.hidden
            hidden = self.disk.distinct([earlier.library.path, *others])[1:]
            load = replace(load, state=LoadState.FOUND, library=earlier.library, via=earlier.via)
            return replace(load, hidden=hidden, loaded_for=earlier.part)
        if load.state is not LoadState.MISSING:
            return load
        if self.may_be_unseen(request):
            return replace(load, state=LoadState.SYSTEM)
        damaged: list[Rejected] = []
        for path in filter(None, (self.disk.find(folder, request.name) for folder in self.spare)):
            stray = self._search(load, [(path, "")])
            if stray.library:
                return replace(load, state=LoadState.ELSEWHERE, library=stray.library)
            damaged += (copy for copy in stray.rejected if not copy.wrong_machine)
        # A copy that is both out of sight and damaged is still not the same as none.
        return replace(load, rejected=load.rejected or tuple(dict.fromkeys(damaged)))

    def _search(self, load: Load, candidates: Iterable[tuple[Path, str]]) -> Load:
        rejected: dict[Path, Rejected] = {}
        remaining, abandoned = iter(candidates), None
        for path, via in remaining:
            if via == abandoned:
                continue
            found = self.disk.library(path)
            if isinstance(found, OSError):
                rejected[path] = Rejected(path, _unopenable(path, found))
                if found.errno == errno.ELOOP and self.format is Format.ELF:
                    abandoned = via  # glibc gives up that list of folders, and goes on with the next.
            elif isinstance(found, Library) and found.format is self.format and found.machine != self.machine:
                theirs, ours = describe_architecture(found.machine), describe_architecture(self.machine)
                reason = f"is built for {theirs}, not for {ours}"
                rejected[path] = Rejected(path, reason, wrong_machine=True)
            else:
                hidden = self.disk.distinct([path, *(other for other, _ in remaining)])[1:]
                if isinstance(found, Library) and found.format is self.format:
                    load = replace(load, state=LoadState.FOUND, library=found)
                else:
                    other = "Windows" if self.format is Format.ELF else "Linux"
                    rejected[path] = Rejected(path, found.reason if isinstance(found, BadBinary) else f"is for {other}")
                    load = replace(load, state=LoadState.BROKEN)
                return replace(load, via=via, hidden=hidden, rejected=tuple(rejected.values()))
        return replace(load, rejected=tuple(rejected.values()))


def _unopenable(path: Path, failure: OSError) -> str:
    if failure.errno == errno.ELOOP:
        return "is a link that leads back to itself"
    if failure.errno == errno.ENOENT and os.path.islink(path):
        return f"is a link to {os.readlink(path)}, which does not exist"
    return f"is unreadable ({failure.strerror})"
