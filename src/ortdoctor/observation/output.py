"""Keeps the start and the end of what a program prints, however long it runs."""

from __future__ import annotations

import os
from pathlib import Path

from ortdoctor.standalone.log_keeper import GAP

KEPT_AT_EACH_END = 256 * 1024


class KeptOutput:
    """The start matters as much as the end: a provider that cannot start says so once, and early."""

    def __init__(self, at_each_end: int = KEPT_AT_EACH_END) -> None:
        self._most = at_each_end
        self._start, self._end = bytearray(), bytearray()
        self._has_gap = False

    def add(self, chunk: bytes) -> None:
        room = self._most - len(self._start)
        self._start += chunk[:room]
        self._end += chunk[room:]
        if len(self._end) > self._most:
            del self._end[: -self._most]
            self._has_gap = True

    def __bytes__(self) -> bytes:
        return bytes(self._start + (GAP if self._has_gap else b"") + self._end)


def kept_of_file(path: Path, at_each_end: int = KEPT_AT_EACH_END, start: int = 0) -> bytes:
    """The same, of output that went to a file, from the offset `start` on. Raises OSError."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(start)
        if size - start <= 2 * at_each_end:
            return file.read(2 * at_each_end)
        first = file.read(at_each_end)
        file.seek(size - at_each_end)
        return first + GAP + file.read(at_each_end)
