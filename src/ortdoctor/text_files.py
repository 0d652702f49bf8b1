"""Reads a small text file as an editor or a shell may have saved it."""

from __future__ import annotations

import codecs
from pathlib import Path

from ortdoctor import words


def read_text(path: Path, limit: int) -> str:
    """Raises OSError, or ValueError for a file past `limit` bytes."""
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise ValueError(f"it is larger than {words.size(limit)}")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # What Windows PowerShell's `>` writes.
    return data.decode("utf-16" if wide else "utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
