"""What a library's headers say, and the bounded reader that the format parsers share."""

from __future__ import annotations

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ortdoctor.errors import OrtdoctorError

_BLOCK, _LONGEST_TEXT = 1024, 64 * 1024


class BadBinary(OrtdoctorError):
    """The file is no ELF or PE file, or a damaged one. `reason` completes the sentence "The file ..."."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path} {self.reason}"


class Format(StrEnum):
    ELF = "elf"
    PE = "pe"


class Section(NamedTuple):
    name: str
    offset: int
    size: int
    address: int = 0


class Library(NamedTuple):
    """A shared library or a program. Fields that belong to the other format are empty."""

    path: Path
    format: Format
    machine: str  # "x86-64", "x86", "arm64", "arm", or the format's own number.
    bits: int
    is_program: bool = False
    imports: tuple[str, ...] = ()
    sections: tuple[Section, ...] = ()
    # ELF
    soname: str | None = None
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    needed_versions: tuple[tuple[str, str], ...] = ()  # Such as ("libc.so.6", "GLIBC_2.28").
    defined_versions: tuple[str, ...] = ()
    executable_stack: bool = False
    # PE
    delay_imports: tuple[str, ...] = ()
    file_version: tuple[int, ...] | None = None
    linker_version: tuple[int, int] | None = None
    export_table: int = 0  # Its address; `symbols.exports` reads it.
    managed: bool = False  # A .NET assembly.
    any_cpu: bool = False  # A .NET assembly that runs as wide as Windows is, whatever `bits` says.

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)


class Reader:
    """Reads small pieces of a file of any size, and calls a piece that lies outside it damage."""

    def __init__(self, path: Path, file: BinaryIO, size: int) -> None:
        self.path, self._file, self.size = path, file, size
        self._block, self._block_at = b"", 0

    def bad(self, reason: str) -> BadBinary:
        return BadBinary(self.path, reason)

    def require(self, end: int) -> None:
        if end > self.size:
            raise self.bad(f"is cut short: it has {self.size:,} bytes, and its headers describe at least {end:,}")

    def peek(self, offset: int, count: int) -> bytes:
        """Up to `count` bytes. Headers lie close together, so the last block that was read is kept."""
        start = offset - self._block_at
        if start < 0 or start + count > len(self._block):
            self._block_at, start = self._file.seek(min(offset, self.size)), 0
            self._block = self._file.read(max(count, _BLOCK))
        return self._block[start : start + count]

    def read(self, offset: int, count: int) -> bytes:
        self.require(offset + count)
        data = self.peek(offset, count)
        if len(data) < count:
            raise self.bad("became shorter while it was being read")
        return data

    def read_apart(self, offset: int, count: int) -> bytes:
        """For the thousands of lone headers in GPU code, whose place the caller has checked to be inside the file."""
        self._file.seek(offset)
        return self._file.read(count).ljust(count, b"\0")

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def table(self, layout: str, offset: int, count: int) -> list[tuple[Any, ...]]:
        return list(struct.iter_unpack(layout, self.read(offset, count * struct.calcsize(layout))))

    def text(self, offset: int) -> str:
        for count in (256, _LONGEST_TEXT):
            text, ended, _ = self.peek(offset, count).partition(b"\0")
            if ended:
                return text.decode("utf-8", "surrogateescape")
        raise self.bad("is damaged: a name in its headers has no end")


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # Opening a named pipe would wait for ever.
        raise BadBinary(path, "is a folder" if stat.S_ISDIR(status.st_mode) else "is not an ordinary file")
    with open(path, "rb", buffering=0) as file:
        yield Reader(path, file, status.st_size)


_ARCHITECTURE_TITLES = {"x86": "32-bit x86", "x86-64": "64-bit x86", "arm64": "64-bit Arm", "arm": "32-bit Arm"}


def describe_architecture(architecture: str) -> str:
    return _ARCHITECTURE_TITLES.get(architecture, architecture)
