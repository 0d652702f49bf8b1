"""Reads the headers of a library or program for either system, on either system."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ortdoctor.binaries.elf import read_elf
from ortdoctor.binaries.headers import BadBinary, Format, Library, Reader, reading
from ortdoctor.binaries.pe import read_pe

__all__ = ["FOR_MACOS", "BadBinary", "Format", "Library", "find_in_sections", "read_library"]

FOR_MACOS = "is a macOS library"
_LOOKALIKES = (
    (b"version https://git-lfs", "is a Git LFS pointer, not the file that it stands for"),
    ((b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe"), FOR_MACOS),
    (b"!<arch>", "is a static or import library, which only a linker can use"),
    (b"PK\x03\x04", "is a zip archive"),
    ((b"<!DOCTYPE", b"<!doctype", b"<html"), "is a web page"),
)
_CHUNK, _OVERLAP = 1 << 20, 512


def read_library(path: str | os.PathLike[str]) -> Library:
    """Raises BadBinary for a truncated, damaged or foreign file, and OSError for one that cannot be opened."""
    with reading(Path(path)) as reader:
        return read_headers(reader)


def read_headers(reader: Reader) -> Library:
    start = reader.peek(0, 32)
    if start.startswith(b"\x7fELF"):
        return read_elf(reader)
    if start.startswith(b"MZ"):
        return read_pe(reader)
    reason = next((reason for magic, reason in _LOOKALIKES if start.startswith(magic)), None)
    raise reader.bad(reason or ("is not a Windows or Linux library" if start else "is empty"))


def find_in_sections(library: Library, names: Iterable[str], pattern: re.Pattern[bytes]) -> Iterator[re.Match[bytes]]:
    """Each match of a short pattern in the named sections. Start it with a literal, which is much the fastest."""
    with reading(library.path) as reader:
        for section in filter(None, map(library.section, names)):
            end = min(section.offset + section.size, reader.size)
            for offset in range(section.offset, end, _CHUNK):
                matches = pattern.finditer(reader.peek(offset, min(_CHUNK + _OVERLAP, end - offset)))
                yield from (match for match in matches if match.start() < _CHUNK)
