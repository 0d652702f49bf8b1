"""Asks our model of the loader whether a process could find a library, and which ones a library opens by name."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ortdoctor.binaries.library import BadBinary, Library, find_in_sections, read_library
from ortdoctor.binaries.symbols import CONSTANTS
from ortdoctor.facts.processes import SoughtLibrary
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import How, LoadRequest
from ortdoctor.platforms.loader.windows import WindowsFolders, WindowsProcess, windows_folder
from ortdoctor.providers import PROVIDERS, provider_named

PROVIDER_PREFIX = "onnxruntime_providers_"
_ENDS_IN_DLL = re.compile(rb"\.dll\0")
_NAME_AT_END = re.compile(rb"(?:\A|\0)([\w+-][\w.+-]*)\Z")
_LONGEST_NAME = 80


def name_of(path: str) -> str:
    return path.rpartition("\\")[2].lower()


def headers(path: str) -> Library | None:
    with suppress(BadBinary, OSError, ValueError):
        return _headers(path, os.stat(path).st_mtime_ns)
    return None


@lru_cache(1024)
def _headers(path: str, changed: int) -> Library:
    return read_library(path)


@dataclass(frozen=True)
class Surroundings:
    """Where a process looks for libraries, as far as can be seen from outside."""

    program: str
    environment: Mapping[str, str]  # With names in upper case.
    folder: Path

    @property
    def windows(self) -> Path:
        return windows_folder(self.environment)

    @property
    def _path(self) -> list[str]:
        entries = (entry.strip().strip('"') for entry in self.environment.get("PATH", "").split(";"))
        return list(filter(None, entries))

    def first_file(self, name: str, importer: str) -> str | None:
        """A quick look, which reads no folder and no file."""
        folders = os.path.dirname(importer), os.path.dirname(self.program), f"{self.windows}\\System32", *self._path
        return next(filter(os.path.exists, (os.path.join(folder, name) for folder in folders)), None)

    def loader(self, *first: str, everywhere: bool = True) -> WindowsProcess:
        """Unless `everywhere`, it searches only the folders that every way of loading does."""
        folders = WindowsFolders(Path(self.program).parent, self.windows)
        if everywhere:
            folders = folders._replace(current=self.folder, path=(*first, *self._path))
        program = headers(self.program)
        machine = program.machine if program and not program.any_cpu else "x86-64"
        return WindowsProcess(Disk(fold_case=True), machine, folders)


def is_absent(loader: WindowsProcess, name: str) -> bool:
    copies = (loader.disk.sound_library(path) for path, _ in loader.candidates(LoadRequest(name, How.NAME)))
    return not loader.is_system(name) and not any(copy and copy.machine == loader.machine for copy in copies)


def absent_part(path: str, around: Surroundings, loaded: Collection[str]) -> SoughtLibrary | None:
    """What a provider knows that this library cannot do without, and which is neither loaded nor to be found."""
    library, loader = headers(path), around.loader()
    if library is None:
        return None
    for provider in PROVIDERS:
        provider.open_parts(loader, library)
    needed = (load for load in loader.loads if load.how is How.NAME and not load.optional)
    absent = (load.name for load in needed if load.failed and load.name.lower() not in loaded)
    return next((SoughtLibrary(name, path, tuple(loader.searched(()))) for name in absent), None)


def absent_provider(libraries: Collection[str]) -> SoughtLibrary | None:
    """ORT's C library loads its bridge only when it is asked for a provider, and opens that in the same folder."""
    own = {name_of(path): path for path in libraries if name_of(path).startswith("onnxruntime")}
    if own.keys() != {"onnxruntime.dll", f"{PROVIDER_PREFIX}shared.dll"}:
        return None
    from ortdoctor.inspection.builds import read_build

    folder = Path(own["onnxruntime.dll"]).parent
    build = read_build(Disk(fold_case=True), folder, for_python=False)
    provider = provider_named(build.provider)
    if provider.on_cpu or provider.through_graphics_api or build.libraries.keys() - {"shared"}:
        return None
    return SoughtLibrary(f"{PROVIDER_PREFIX}{provider.builds.part}.dll", own["onnxruntime.dll"], (str(folder),))


def only_absent_name(path: str, around: Surroundings, loaded: Collection[str]) -> SoughtLibrary | None:
    """The library that this file names in its text, if it is the only one that is not to be found."""
    loader = around.loader()
    absent = {name.lower(): name for name in _names_in(path) if name.lower() not in loaded and is_absent(loader, name)}
    return SoughtLibrary(absent.popitem()[1], path, tuple(loader.searched(()))) if len(absent) == 1 else None


def _names_in(path: str) -> Iterator[str]:
    with suppress(BadBinary, OSError):
        for ending in find_in_sections(read_library(path), CONSTANTS, _ENDS_IN_DLL):
            before = ending.string[max(0, ending.start() - _LONGEST_NAME) : ending.start()]
            if stem := _NAME_AT_END.search(before):
                yield f"{stem[1].decode()}.dll"
