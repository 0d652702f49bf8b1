from __future__ import annotations

import os
import sys

LONGEST_HOME = 128  # Windows loads no library from a path of 260 characters, and a pack's own paths take up to 130.


def _is_store_python() -> bool:
    """Whether this Python, or the one that its virtual environment was made from, is from the Microsoft Store."""
    return "windowsapps" in sys.base_prefix.lower().split(os.sep)


def python_machine() -> str:
    if "arm64" in sys.version.lower():  # Under emulation the system would name the processor.
        return "arm64"
    return "amd64" if sys.maxsize > 2**32 else "win32"


def data_folder(name: str) -> str | None:
    usual = os.path.join(os.environ.get("LOCALAPPDATA", ""), name)
    # What a Store Python adds to the application data is hidden from every other program, so it keeps out.
    beside = os.path.join(os.path.expanduser("~"), f".{name}")
    if os.path.isdir(beside) or (_is_store_python() and not os.path.isdir(usual)):
        return beside
    return as_others_see_it(os.path.normpath(usual)) if os.path.isabs(usual) else None


def as_others_see_it(folder: str) -> str:
    return os.path.realpath(folder) if _is_store_python() else folder


def hold_open(path: str) -> int:
    return os.open(path, os.O_RDONLY)  # Being open is the lock.
