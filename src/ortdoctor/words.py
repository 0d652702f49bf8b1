"""Numbers, lists and commands as people read them."""

from __future__ import annotations

from collections.abc import Iterable

from ortdoctor.standalone.platforms import desktop

command = desktop.command_line


def size(count: float) -> str:
    """A number of bytes in decimal units, as download sizes are usually given."""
    if count >= 999.5e6:
        return f"{count / 1e9:.2f} GB"
    if count >= 999.5e3:
        return f"{count / 1e6:.{0 if count >= 10e6 else 1}f} MB"
    return f"{count / 1e3:.0f} kB" if count >= 1e3 else f"{count:.0f} bytes"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def archive_title(filename: str) -> str:
    """A wheel's project and version, without its tags."""
    return " ".join(filename.split("-")[:2]).replace("_", "-") if filename.endswith(".whl") else filename


def listing(items: Iterable[str], conjunction: str = "and") -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def dotted(numbers: Iterable[int]) -> str:
    return ".".join(map(str, numbers))
