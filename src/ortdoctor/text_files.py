"""Reads a small text file as an editor or a shell may have saved it."""

from __future__ import annotations

import errno
import stat
from pathlib import Path

import charset_normalizer

from ortdoctor import words

# Windows PowerShell's `>` writes UTF-16, and an older Notepad the "ANSI" code page. Latin-1 fits any bytes.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def read_text(path: Path, limit: int) -> str:
    """Raises OSError, or ValueError for a file past `limit` bytes."""
    if not stat.S_ISREG(path.stat().st_mode):  # Opening a pipe or reading a device may never end.
        raise OSError(errno.EINVAL, "It is not an ordinary file", str(path))
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise ValueError(f"it is larger than {words.size(limit)}")
    return decode(data)


def decode(data: bytes) -> str:
    """The text, with `\\n` for every line ending."""
    # Settings are no prose, and judged as prose a short UTF-8 file is misread. With next to no sample to judge,
    # the library takes the first encoding that fits the whole.
    matches = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    return str(matches.best()).replace("\r\n", "\n").replace("\r", "\n")
