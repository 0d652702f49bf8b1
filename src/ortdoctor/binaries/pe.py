"""Reads a Windows DLL or program: its imports, delay imports and versions."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ortdoctor.binaries.headers import Format, Library, Reader, Section

_MACHINES = {0x14C: "x86", 0x1C4: "arm", 0x8664: "x86-64", 0xAA64: "arm64"}
_BITS = {0x10B: 32, 0x20B: 64}
_IS_DLL = 0x2000
_EXPORTS, _IMPORTS, _RESOURCES, _DELAY_IMPORTS, _DOTNET = 0, 1, 2, 13, 14
_IL_ONLY, _NEEDS_32_BITS = 1, 2
_RT_VERSION, _SUBFOLDER = 16, 0x80000000
_FIXED_FILE_INFO = 0xFEEF04BD
_MOST_IMPORTS = 4096

Locate = Callable[[int], int]


def read_pe(reader: Reader) -> Library:
    (start,) = reader.unpack("<I", 0x3C)
    signature, machine, section_count, optional_size, traits = reader.unpack("<4sHH12xHH", start)
    magic, linker_major, linker_minor = reader.unpack("<HBB", start + 24)
    if signature != b"PE\0\0" or magic not in _BITS:
        raise reader.bad("is damaged: it starts like a Windows file, but has no valid PE header")
    bits = _BITS[magic]
    count_at = start + 24 + (108 if bits == 64 else 92)
    count = min(reader.unpack("<I", count_at)[0], 16)
    directories = dict(enumerate(address for address, _ in reader.table("<II", count_at + 4, count)))

    rows = reader.table("<8sIIII16x", start + 24 + optional_size, section_count)
    reader.require(max((offset + size for _, _, _, size, offset in rows if size), default=0))

    def locate(wanted: int) -> int:
        for _, _, address, size, offset in rows:
            if address <= wanted < address + size:
                return int(offset + wanted - address)
        raise reader.bad("is damaged: its headers point outside the file")

    dotnet = reader.unpack("<I", locate(directories[_DOTNET]) + 16)[0] if directories.get(_DOTNET) else 0
    return Library(
        reader.path,
        Format.PE,
        _MACHINES.get(machine, f"machine {machine:#x}"),
        bits,
        is_program=not traits & _IS_DLL,
        imports=tuple(_names(reader, locate, directories.get(_IMPORTS), "<12xI4x", 20)),
        sections=tuple(
            Section(name.rstrip(b"\0").decode("latin-1"), offset, min(size, used or size), address)
            for name, used, address, size, offset in rows
        ),
        delay_imports=tuple(_names(reader, locate, directories.get(_DELAY_IMPORTS), "<4xI24x", 32)),
        file_version=_file_version(reader, locate, directories.get(_RESOURCES)),
        linker_version=(linker_major, linker_minor),
        export_table=directories.get(_EXPORTS, 0),
        managed=bool(directories.get(_DOTNET)),
        any_cpu=bits == 32 and dotnet & (_IL_ONLY | _NEEDS_32_BITS) == _IL_ONLY,
    )


def _names(reader: Reader, locate: Locate, table: int | None, layout: str, step: int) -> Iterator[str]:
    if not table:
        return
    for index in range(_MOST_IMPORTS):
        (name,) = reader.unpack(layout, locate(table) + index * step)
        if not name:
            return
        yield reader.text(locate(name))
    raise reader.bad("is damaged: its import table has no end")


def _file_version(reader: Reader, locate: Locate, resources: int | None) -> tuple[int, ...] | None:
    """Resources are a tree of three levels: kind, name and language."""
    if not resources:
        return None
    root, place = locate(resources), 0
    for wanted in (_RT_VERSION, None, None):
        entries = reader.table("<II", root + place + 16, sum(reader.unpack("<12xHH", root + place)))
        found = next((target for key, target in entries if wanted in (key, None)), None)
        if found is None:
            return None
        place = found & ~_SUBFOLDER
    signature, minor, major, build, patch = reader.unpack("<40xI4x4H", locate(reader.unpack("<I", root + place)[0]))
    return (major, minor, patch, build) if signature == _FIXED_FILE_INFO else None
