"""Numbers, lists and commands as people read them."""

from __future__ import annotations

import time
from collections.abc import Iterable

from ortdoctor.standalone.platforms import desktop
from ortdoctor.standalone.wording import listing as listing
from ortdoctor.standalone.wording import size as size

command = desktop.command_line


def lines_to_copy(*lines: str) -> str:
    """To follow a sentence that ends in a colon. Each is indented, which keeps `check` from wrapping it."""
    return "".join(f"\n  {line}" for line in lines)


def first_few(items: Iterable[str], most: int) -> list[str]:
    """As lines of evidence. The last is "and 3 more" if some are left out."""
    items = list(items)
    return items if len(items) <= most else [*items[:most], f"and {len(items) - most:,} more"]


def few(names: Iterable[str], most: int = 12) -> str:
    """For a sentence: "a, b and 3 more"."""
    names = list(names)
    return listing(names if len(names) <= most else [*names[:most], f"{len(names) - most} more"])


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def time_taken(seconds: float) -> str:
    """To three digits, for a measurement."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 90 else duration(seconds)


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def short_device(name: str) -> str:
    """As its owner calls it: "RTX 4090", without its maker, its PCI numbers or its chip's code name."""
    short = name
    for word in ("NVIDIA ", "AMD ", "Intel(R) ", "GeForce "):
        short = short.removeprefix(word)
    return (name if short.startswith(("GPU (", "NPU (")) else short).partition(" (")[0]


def archive_title(filename: str) -> str:
    """A wheel's project and version, without its tags."""
    return " ".join(filename.split("-")[:2]).replace("_", "-") if filename.endswith(".whl") else filename


def dotted(numbers: Iterable[int]) -> str:
    return ".".join(map(str, numbers))
