"""Reads the members of a zip or tar archive, never more of one than it declares."""

from __future__ import annotations

import bz2
import gzip
import lzma
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import IO, Any, cast

from ortdoctor.download.sources import Source, SourceReader

CHUNK = 512 * 1024  # Small enough to stay in the processor's cache between inflating, hashing and writing.
MOST_MEMBERS = 50_000
_LONGEST_LINK = 4096
_LARGEST_DIRECTORY = 16 * 2**20
_TAR_OVERHEAD = 2048  # For each member: its header, a long name and padding.
DAMAGE: tuple[type[Exception], ...] = (
    zipfile.BadZipFile,
    tarfile.TarError,
    lzma.LZMAError,
    zlib.error,
    struct.error,
    EOFError,
    ValueError,
    OverflowError,
    NotImplementedError,
    RecursionError,
)


class BadArchive(Exception):
    """The archive is damaged or unsafe. The message completes the sentence "It was refused because ..."."""


@dataclass(frozen=True)
class Member:
    """A file with its content, or a link to `target`, a path from the link's folder or with `from_root` the top."""

    name: str
    chunks: Iterator[bytes]
    executable: bool = False
    target: str | None = None
    from_root: bool = False


def read_members(source: Source, filename: str, limit: int) -> Generator[Member, None, None]:
    """Files and links, in the archive's order. `limit` bounds the sum of their sizes."""
    with source.open() as reader:
        is_zip = filename.lower().endswith((".whl", ".zip"))
        yield from _naming_damage(_zip_members(reader, limit) if is_zip else _tar_members(reader, limit))


def _naming_damage(items: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from items
    except DAMAGE as failure:
        raise BadArchive(f"it is damaged, or no zip or tar archive ({failure})") from failure
    except OSError as failure:
        if failure.errno is not None:
            raise
        raise BadArchive(f"it is damaged ({failure})") from failure  # How gzip and bz2 report bad data.


def _within(count: int, total: int, limit: int) -> None:
    if count > MOST_MEMBERS:
        raise BadArchive(f"it has more than {MOST_MEMBERS:,} members")
    if total > limit:
        raise BadArchive(f"it would unpack to more than the {limit:,} bytes allowed for it")


class _Bounded:
    """Keeps zipfile and tarfile from reading a header of any size into memory, or reading on for ever."""

    def __init__(self, file: Any, largest_read: int, limit: int) -> None:
        self._file, self._largest_read, self._limit = file, largest_read, limit
        self.seekable, self.tell = file.seekable, file.tell

    def seek(self, offset: int, whence: int = 0) -> int:
        _within(0, offset, self._limit)
        return cast(int, self._file.seek(offset, whence))

    def read(self, size: int = -1) -> bytes:
        if size > self._largest_read:
            raise BadArchive("one of its headers is far larger than any real one")
        _within(0, self.tell(), self._limit)
        return cast(bytes, self._file.read(self._largest_read if size < 0 else size))


def open_zip(reader: SourceReader) -> zipfile.ZipFile:
    return zipfile.ZipFile(cast(IO[bytes], _Bounded(reader, _LARGEST_DIRECTORY, 2**40)))


def _zip_members(reader: SourceReader, limit: int) -> Iterator[Member]:
    with open_zip(reader) as archive:
        entries = sorted(archive.infolist(), key=lambda entry: entry.header_offset)
        _within(len(entries), sum(entry.file_size for entry in entries), limit)
        for entry in entries:
            if entry.flag_bits & 1:
                raise BadArchive("it is encrypted")
            if entry.orig_filename.endswith(("/", "\\")):
                continue
            mode, chunks = entry.external_attr >> 16, _naming_damage(_zip_content(reader, entry))
            if not stat.S_ISLNK(mode):
                yield Member(entry.orig_filename, chunks, bool(mode & 0o100))
            elif entry.file_size > _LONGEST_LINK:
                raise BadArchive(f"the link {entry.filename!r} is too long")
            else:
                yield Member(entry.orig_filename, iter(()), target=b"".join(chunks).decode())


def _zip_content(reader: SourceReader, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile cannot bound what the other methods put out, and neither wheels nor NVIDIA use them.
        raise BadArchive(f"{entry.filename!r} is compressed by a method other than deflate")
    reader.seek(data_offset(reader, entry))
    written = checksum = 0
    stored = _exactly(reader, entry.compress_size, entry.filename)
    for chunk in _inflated(stored) if entry.compress_type == zipfile.ZIP_DEFLATED else stored:
        written += len(chunk)
        if written > entry.file_size:
            raise BadArchive(f"{entry.filename!r} holds more bytes than it declares")
        checksum = zlib.crc32(chunk, checksum)
        yield chunk
    if (written, checksum) != (entry.file_size, entry.CRC):
        raise BadArchive(f"{entry.filename!r} is damaged")


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A raw deflate stream, in pieces of a bounded size however well it was packed."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for data in chunks:
        while not inflater.eof and (output := inflater.decompress(data, 4 * CHUNK)):
            data = inflater.unconsumed_tail
            yield output
        if inflater.eof:
            return


def data_offset(reader: Any, entry: zipfile.ZipInfo) -> int:
    """Where a zip member's stored bytes begin."""
    reader.seek(entry.header_offset)
    magic, name_length, extra_length = struct.unpack("<4s22xHH", reader.read(30))
    if magic != b"PK\x03\x04":
        raise zipfile.BadZipFile(f"{entry.filename!r} has no header")
    return int(entry.header_offset + 30 + name_length + extra_length)


def _exactly(file: Any, size: int, name: str) -> Iterator[bytes]:
    for done in range(0, size, CHUNK):
        wanted = min(CHUNK, size - done)
        if len(chunk := file.read(wanted)) < wanted:
            raise EOFError(f"{name!r} is cut short")
        yield chunk


def _tar_members(reader: SourceReader, limit: int) -> Iterator[Member]:
    start = reader.read(6)
    reader.seek(0)
    openers: dict[bytes, Any] = {b"\xfd7zXZ": lzma.open, b"\x1f\x8b": gzip.open, b"BZh": bz2.open}
    plain = next((opener(reader) for magic, opener in openers.items() if start.startswith(magic)), reader)
    bounded = _Bounded(plain, CHUNK, limit + MOST_MEMBERS * _TAR_OVERHEAD)
    with plain, tarfile.open(fileobj=cast(IO[bytes], bounded), mode="r:") as archive:
        total = 0
        for count, entry in enumerate(archive, 1):
            total += max(entry.size, 0)
            _within(count, total, limit)
            if entry.issym() or entry.islnk():
                yield Member(entry.name, iter(()), target=entry.linkname, from_root=entry.islnk())
            elif entry.isreg() and not entry.issparse() and entry.size >= 0:
                bounded.seek(entry.offset_data)
                content = _naming_damage(_exactly(bounded, entry.size, entry.name))
                yield Member(entry.name, content, bool(entry.mode & 0o100))
            elif not entry.isdir():
                raise BadArchive(f"{entry.name!r} is a device or another special file")
