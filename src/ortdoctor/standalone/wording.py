"""The part of `ortdoctor.words` that is also needed where it is not installed."""

from __future__ import annotations

from typing import Iterable


def size(count: float) -> str:
    """A number of bytes in decimal units, as download sizes are usually given."""
    if count >= 999.5e6:
        return f"{count / 1e9:.2f} GB"
    if count >= 999.5e3:
        return f"{count / 1e6:.{0 if count >= 10e6 else 1}f} MB"
    return f"{count / 1e3:.0f} kB" if count >= 1e3 else f"{count:.0f} bytes"


def listing(items: Iterable[str], conjunction: str = "and") -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} {conjunction} {last}" if first else last
