"""glibc's search order: RPATH, LD_LIBRARY_PATH, RUNPATH, ld.so.cache, then the system's folders."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from ortdoctor.binaries.library import Format, Library
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import LoadRequest, Process

CACHE_FILE = "etc/ld.so.cache"  # Below the root.
_TRIPLETS = {"x86-64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu", "x86": "i386-linux-gnu"}
_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_TOKEN = re.compile(r"\$(?:\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)\b)")
_BASE_SYSTEM = re.compile(r"(?:lib(?:c|m|dl|rt|pthread|util|gcc_s|stdc\+\+|z)|ld-linux[\w-]*)\.so\.\d+")


class GlibcProcess(Process):
    """`root` is where the system's own files are; None if this is not that system."""

    format = Format.ELF

    def __init__(
        self,
        disk: Disk,
        machine: str,
        program: Library | None,
        environment: Mapping[str, str],
        root: Path | None,
        spare: Sequence[Path] = (),
    ) -> None:
        super().__init__(disk, machine, spare)
        self._program, self._root = program, root
        self._triplet = _TRIPLETS.get(machine, machine)
        self._cache = read_cache(root / CACHE_FILE) if root else {}
        multiarch = root is not None and os.path.isdir(root / "usr/lib" / self._triplet)
        self._lib = f"lib/{self._triplet}" if multiarch else "lib64"
        places = (self._lib, f"usr/{self._lib}", "lib", "usr/lib")
        self._defaults = [str(root / place) for place in places] if root else []
        self._embedded = cache(self._expand)
        setting = environment.get("LD_LIBRARY_PATH")
        origin = str(program.path.parent) if program else os.curdir
        self._library_path = self._expand(tuple(re.split("[:;]", setting)), origin) if setting else []
        self._searched = dict.fromkeys(self._library_path)
        self._preloads = list(filter(None, re.split("[ :]", environment.get("LD_PRELOAD", ""))))

    def start(self, program: Library, part: str) -> None:
        for entry in self._preloads:
            if "/" in entry:
                self.open(Path(os.path.abspath(entry)), part, optional=True)
            else:
                self.open_name(entry, part, None, optional=True)
        super().start(program, part)

    def _expand(self, entries: tuple[str, ...], origin: str) -> list[str]:
        values = {"ORIGIN": origin, "LIB": self._lib, "PLATFORM": self._triplet.partition("-")[0]}
        folders = []
        for entry in entries:
            folder = _TOKEN.sub(lambda match: values[match[1] or match[2]], entry) or os.curdir
            if ".." not in folder:
                folders.append(os.path.abspath(folder))
            elif os.path.isdir(folder):  # The kernel follows links before it goes up, so only it can shorten this.
                folders.append(os.path.realpath(folder))
        return list(dict.fromkeys(folders))

    def _lists(self, chain: tuple[Library, ...]) -> Iterator[tuple[list[str], str]]:
        asker = chain[0] if chain else self._program
        if not (asker and asker.runpath):
            for library in (*chain, self._program):
                if library and library.rpath and not library.runpath:
                    yield self._embedded(library.rpath, str(library.path.parent)), f"RPATH of {library.path.name}"
        yield self._library_path, "LD_LIBRARY_PATH"
        if asker and asker.runpath:
            yield self._embedded(asker.runpath, str(asker.path.parent)), f"RUNPATH of {asker.path.name}"

    def candidates(self, request: LoadRequest) -> Iterator[tuple[Path, str]]:
        if "/" in request.name:
            origin = str(request.chain[0].path.parent) if request.chain else os.curdir
            yield from ((Path(path), "its full path") for path in self._expand((request.name,), origin))
            return
        for folders, via in self._lists(request.chain):
            if folders is not self._library_path:
                self._searched.update(dict.fromkeys(folders))
            yield from ((path, via) for folder in folders if (path := self.disk.find(folder, request.name)))
        yield from ((Path(path), "ld.so.cache") for path in self._cache.get(request.name, ()) if os.path.exists(path))
        for folder in self._defaults:
            # These hold thousands of files, so asking for one is cheaper than listing them.
            if os.path.lexists(entry := f"{folder}/{request.name}"):
                yield Path(entry), "a system folder"

    def searched(self, prefixes: tuple[str, ...]) -> Iterable[str]:
        cached = (path for name, paths in self._cache.items() if name.startswith(prefixes) for path in paths)
        return {**self._searched, **dict.fromkeys(map(os.path.dirname, cached))}

    def may_be_unseen(self, request: LoadRequest) -> bool:
        return self._root is None and bool(_BASE_SYSTEM.fullmatch(request.name) or request.name in self.installed_apart)


def read_cache(path: Path) -> dict[str, list[str]]:
    """The files that ldconfig recorded for each name. Empty if there is no usable cache, as for the loader."""
    found: dict[str, list[str]] = {}
    try:
        data = path.read_bytes()
        data = data[data.index(_CACHE_MAGIC) :]  # Before glibc 2.32 a table in an older format comes first.
        (count,) = struct.unpack_from("=I", data, len(_CACHE_MAGIC))
        for key, value, special_cpu in struct.iter_unpack("=4xII4xQ", data[48 : 48 + 24 * count]):
            if not special_cpu:
                name, file = (os.fsdecode(data[start : data.index(b"\0", start)]) for start in (key, value))
                found.setdefault(name, []).append(file)
    except (OSError, ValueError, struct.error):
        return {}
    return found
