"""Looks up a few of a library's exported symbols, without reading them all."""

from __future__ import annotations

import re
import struct
from contextlib import suppress

from ortdoctor.binaries.headers import Format, Library, Reader, reading
from ortdoctor.binaries.library import BadBinary, find_in_sections

CONSTANTS = (".rodata", ".rdata")
_MOST_NAMES = 1 << 16
_LARGEST_TABLE = 32 << 20


def exports(library: Library | None, pattern: str) -> dict[str, bytes]:
    """Those whose whole name matches, each with the first four bytes of its data or code. A damaged file has none."""
    if library is None:
        return {}
    with suppress(BadBinary, OSError), reading(library.path) as reader:
        find = _elf_exports if library.format is Format.ELF else _pe_exports
        found = find(reader, library, re.compile(f"(?:{pattern})\0".encode()))
        return {name[:-1].decode(): _at(reader, library, address, 4) for name, address in found.items()}
    return {}


def _at(reader: Reader, library: Library, address: int, count: int) -> bytes:
    for section in library.sections:
        if section.address and section.address <= address < section.address + section.size:
            count = min(count, section.address + section.size - address)
            return reader.peek(section.offset + address - section.address, count)
    return b""


def _elf_exports(reader: Reader, library: Library, pattern: re.Pattern[bytes]) -> dict[bytes, int]:
    names, symbols = library.section(".dynstr"), library.section(".dynsym")
    if not names or not symbols or library.bits != 64 or max(names.size, symbols.size) > _LARGEST_TABLE:
        return {}
    wanted = {match.start(): match[0] for match in pattern.finditer(reader.read(names.offset, names.size))}
    rows = struct.iter_unpack("<I2xHQ8x", reader.read(symbols.offset, symbols.size // 24 * 24) if wanted else b"")
    return {wanted[name]: address for name, defined_in, address in rows if name in wanted and defined_in}


def _pe_exports(reader: Reader, library: Library, pattern: re.Pattern[bytes]) -> dict[bytes, int]:
    header = _at(reader, library, library.export_table, 40)
    if len(header) < 40:
        return {}
    count, functions, names, ordinals = struct.unpack("<24x4I", header)
    table = _at(reader, library, names, 4 * min(count, _MOST_NAMES))
    found = {}
    for index, (name,) in enumerate(struct.iter_unpack("<I", table[: len(table) // 4 * 4])):
        if match := pattern.match(_at(reader, library, name, 128)):
            ordinal = int.from_bytes(_at(reader, library, ordinals + 2 * index, 2), "little")
            found[match[0]] = int.from_bytes(_at(reader, library, functions + 4 * ordinal, 4), "little")
    return found


def search_constants(library: Library | None, pattern: bytes) -> re.Match[bytes] | None:
    with suppress(BadBinary, OSError):
        return next(find_in_sections(library, CONSTANTS, re.compile(pattern)), None) if library else None
    return None
