"""An archive's bytes, wherever they are: in a file of their own, inside a bundle, or still arriving."""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.facts.pack import Archive
from ortdoctor.findings import Cause, error

ANOTHER_INDEX = Action(Command.SET_INDEX, purpose="To use another index")


class WrongHash(FindingError):
    def __init__(self, archive: Archive, found: str) -> None:
        summary = f"{archive.filename} is not the pinned file: its SHA-256 is wrong. It has not been used."
        remedy = "Get it again. If it stays wrong, the mirror or a proxy holds a bad copy."
        evidence = (f"expected {archive.sha256}", f"received {found}")
        super().__init__(error(Cause.DOWNLOAD_FAILED, summary, *evidence, remedy=remedy, action=ANOTHER_INDEX))
        self.archive = archive


def verify(archive: Archive, found: str) -> None:
    if found != archive.sha256:
        raise WrongHash(archive, found)


def sha256_of(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Source:
    """`size` bytes at `start` in a file. `ready` waits for an offset and tells how many bytes can be read from it."""

    path: Path
    start: int
    size: int
    ready: Callable[[int], int]

    @classmethod
    def of_file(cls, path: Path, check: Callable[[], None], start: int = 0, size: int | None = None) -> Source:
        """`check` is called before each read, and raises to stop the reader."""
        length = path.stat().st_size if size is None else size

        def ready(offset: int) -> int:
            check()
            return length - offset

        return cls(path, start, length, ready)

    def open(self) -> SourceReader:
        return SourceReader(self)

    def sha256(self) -> str:
        digest, buffer = hashlib.sha256(), memoryview(bytearray(2**20))
        with self.open() as reader:
            while count := reader.readinto(buffer):
                digest.update(buffer[:count])
        return digest.hexdigest()


class SourceReader(io.RawIOBase):
    """A file over a Source. A read gives all that was asked for, and waits for it if need be."""

    def __init__(self, source: Source) -> None:
        self._source, self._offset = source, 0
        self._file = io.FileIO(source.path)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._offset, self._source.size)[whence]
        if position < 0:
            raise OSError("seek before the start")  # zipfile expects this of a file too short to be a zip.
        self._offset = position
        return position

    def _wait_for(self, count: int) -> int:
        end = min(self._offset + count, self._source.size)
        reached = self._offset
        while reached < end:
            reached += self._source.ready(reached)
        if end > self._offset:
            self._file.seek(self._source.start + self._offset)
        return max(end - self._offset, 0)

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(self._wait_for(self._source.size if size < 0 else size))
        self._offset += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        count = self._file.readinto(view[: self._wait_for(len(view))])
        self._offset += count
        return count

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()
