"""What a library that ortdoctor itself uses, such as one of Qt's, finds lacking on this computer."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from pathlib import Path

from ortdoctor.binaries.library import read_library


def load_failures(library: Path, own_prefix: str) -> Iterator[str]:
    """The loader's message for each import that fails, where loading the library would give only the first."""
    for name in read_library(library).imports if library.exists() else ():
        try:
            if not name.startswith(own_prefix):
                ctypes.CDLL(name)
        except OSError as failure:
            yield str(failure)
