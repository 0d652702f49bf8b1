"""Works out what a process loaded and what it sought in vain, from the files that it mapped.

Windows reports no failed search. But it maps a library before it looks for what that imports. So a library has failed
if one of its imports never came, and with it all that import it. Windows then unmaps them, and Wine leaves them there.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from ortdoctor.facts.processes import SoughtLibrary
from ortdoctor.observation.platforms.windows.searching import Surroundings, headers, is_absent, name_of

_MOST_LIBRARIES, _MOST_SOUGHT = 4000, 100
_API_SET = ("api-ms-", "ext-ms-")


@dataclass(eq=False)
class Mapped:
    """The last time that a file was mapped."""

    path: str
    imports: frozenset[str] = frozenset()
    awaited: dict[str, str] = field(default_factory=dict)  # The imports that have not come, by their lower case.
    native: bool = False  # It is the program's own machine code.
    foreign: bool = False  # Windows maps a library for another processor too, only to pass it over.
    gone: bool = False
    when: float = field(default_factory=time.monotonic)
    asker: str | None = None  # The path of the file whose code asked for it.
    around: Surroundings | None = None

    @property
    def name(self) -> str:
        return name_of(self.path)


@dataclass(frozen=True)
class FailedLoad:
    sought: SoughtLibrary
    asker: str | None
    when: float
    last: Mapped  # The last file that was mapped for it, or before it.


class Loading:
    def __init__(self, around: Surroundings) -> None:
        self.around = around
        self.modules: dict[int, str] = {}  # The paths of the files that are mapped now, by their addresses.
        self._files: dict[str, Mapped] = {}  # In order.
        self._named: dict[str, FailedLoad] = {}

    def mapped(self, base: int | None, path: str, *, examine: bool) -> Mapped:
        """Most of Windows' own files are not worth examining."""
        file = self._read(path) if examine else Mapped(path)
        if not file.foreign:
            name = file.name
            for other in self._files.values():
                if other.awaited and not other.gone:
                    other.awaited.pop(name, None)
        if base is not None:
            self.modules[base] = path
        if path in self._files and (self._files[path].awaited or self._files[path].gone):
            del self._files[path]
        if len(self._files) < _MOST_LIBRARIES:
            self._files.setdefault(path, file)
        return file

    def _read(self, path: str) -> Mapped:
        library, program = headers(path), headers(self.around.program)
        if library is None or library.managed:
            return Mapped(path)
        if program and not program.managed and library.bits != program.bits:
            return Mapped(path, foreign=True)
        file_names = (name if "." in name else f"{name}.dll" for name in library.imports)
        names = {name.lower(): name for name in file_names}
        present = set(map(name_of, self.modules.values()))
        awaited = {key: name for key, name in names.items() if key not in present and not key.startswith(_API_SET)}
        return Mapped(path, frozenset(names), awaited, native=True)

    def unmapped(self, base: int) -> None:
        path = self.modules.pop(base, None)
        if path in self._files and path not in self.modules.values():
            self._files[path].gone = True

    def add_sought(self, sought: SoughtLibrary) -> None:
        """One that no mapped file imports: it is loaded on first use, or opened by name."""
        if self._files and len(self._named) < _MOST_SOUGHT:
            last = next(reversed(self._files.values()))
            self._named[sought.name.lower()] = FailedLoad(sought, sought.wanted_by, time.monotonic(), last)

    def libraries(self) -> tuple[str, ...]:
        failed = self._failed()
        in_vain = {file for top in failed for file in self._brought_by(top) if file.gone}
        sound = (file for file in self._files.values() if not (file in failed or file in in_vain or file.foreign))
        return tuple(file.path for file in sound if file.path != self.around.program)

    def sought(self) -> tuple[SoughtLibrary, ...]:
        return tuple({load.sought.name.lower(): load.sought for load in self._failures()}.values())[:_MOST_SOUGHT]

    def fresh_failure(self) -> FailedLoad | None:
        """The last failure, unless the program has gone on to load other native code of its own."""
        failure = max(self._failures(), key=lambda load: load.when, default=None)
        return failure if failure and not any(file.native for file in self._after(failure.last)) else None

    def _after(self, file: Mapped) -> list[Mapped]:
        files = list(self._files.values())
        return files[files.index(file) + 1 :] if file in files else files

    def _brought_by(self, top: Mapped) -> list[Mapped]:
        """It, and the files that were mapped because it imports them."""
        brought, wanted = [top], set(top.imports)
        for file in self._after(top):
            if file.name in wanted:
                brought.append(file)
                wanted |= file.imports
        return brought

    def _failed(self) -> list[Mapped]:
        """In the order of their mapping."""
        files = self._files.values()
        failed = {file for file in files if self._never_came(file)}
        while failed:
            lost = {file.name for file in failed} - {file.name for file in files if file not in failed}
            if not (importers := {file for file in files if file.imports & lost} - failed):
                break
            failed |= importers
        return [file for file in files if file in failed]

    def _never_came(self, file: Mapped) -> list[str]:
        """Its imports that were not mapped. A symbolic link is mapped under the name of the file that it leads to."""
        found = {name: (file.around or self.around).first_file(name, file.path) for name in file.awaited.values()}
        linked = {name: os.path.realpath(path) for name, path in found.items() if path and os.path.islink(path)}
        return [name for name in found if linked.get(name) not in self._files]

    def _failures(self) -> Iterator[FailedLoad]:
        failed, loaded = self._failed(), set(map(name_of, self.libraries()))
        failures = list(self._named.values())
        while failed:
            brought = self._brought_by(failed[0])
            failed = [file for file in failed if file not in brought]
            asker = next((file.asker for file in brought if file.asker), None)
            failures += (FailedLoad(sought, asker, brought[-1].when, brought[-1]) for sought in self._absent(brought))
        return (failure for failure in failures if failure.sought.name.lower() not in loaded)

    def _absent(self, brought: list[Mapped]) -> list[SoughtLibrary]:
        """The loader stops at the first that is absent, so others that never came may well be there."""
        top = brought[0]
        around = top.around or self.around
        asked = [(name, file) for file in brought for name in self._never_came(file)]
        loader = around.loader(os.path.dirname(top.path))
        absent = [(name, file) for name, file in asked if is_absent(loader, name)]
        searched = tuple(loader.searched(()))
        if not absent:  # Then the caller's flags have narrowed the search, and it is not known how.
            loader = around.loader(everywhere=False)
            absent = [(name, file) for name, file in asked if is_absent(loader, name)][:1]
            searched = ()
        for_library = None if top.path == around.program else top.path
        return [SoughtLibrary(name, file.path, searched, for_library) for name, file in absent]
