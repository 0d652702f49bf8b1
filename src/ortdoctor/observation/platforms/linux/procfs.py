"""What /proc says of a process. One that has gone, or is another user's, has nothing."""

from __future__ import annotations

import os
import platform
import re
from contextlib import suppress
from typing import NamedTuple

_DELETED = " (deleted)"
_MAPPED_FILE = re.compile(r"^(\w+)-(\w+) ..(.). (\w+) \S+ \d+ +(/.*)$", re.MULTILINE)
_TIME_ON_GPU = re.compile(r"^drm-(?:engine-(?!capacity)|cycles-)[\w-]+:\s*[1-9]", re.MULTILINE)
_FIRST_PID_NAMESPACE = "pid:[4026531836]"


class MappedFile(NamedTuple):
    start: int
    end: int
    is_code: bool
    offset: int
    path: str


def text(pid: int, name: str) -> str:
    with suppress(OSError), open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return os.fsdecode(file.read())
    return ""


def link(pid: int, name: str) -> str:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/{name}").removesuffix(_DELETED)
    return ""


def field(lines: str, name: str) -> str:
    return f"\n{lines}".partition(f"\n{name}:")[2].partition("\n")[0].strip()


def mapped_files(pid: int) -> list[MappedFile]:
    """psutil's would have no addresses, and takes longer the more memory the process has."""
    return [
        MappedFile(int(start, 16), int(end, 16), run == "x", int(offset, 16), path.removesuffix(_DELETED))
        for start, end, run, offset, path in _MAPPED_FILE.findall(text(pid, "maps"))
    ]


def knows_own_pid(pid: int) -> bool:
    """In a sandbox it may go by another, which is the one in its loader's log."""
    return link(pid, "ns/pid") in ("", link(os.getpid(), "ns/pid"))


def pids_are_the_hosts() -> bool:
    return link(os.getpid(), "ns/pid") == _FIRST_PID_NAMESPACE and "microsoft" not in platform.release().lower()


def busy_gpus(pid: int) -> list[str]:
    """Those that have spent time on it, as the drivers of Intel and AMD count."""
    with suppress(OSError):
        opened = [name for name in os.listdir(f"/proc/{pid}/fd") if link(pid, f"fd/{name}").startswith("/dev/dri/")]
        return list(filter(None, (busy_gpu(text(pid, f"fdinfo/{name}")) for name in opened)))
    return []


def busy_gpu(usage: str) -> str | None:
    place = field(usage, "drm-pdev")
    name = f"the {field(usage, 'drm-driver')} GPU" + (f" at {place}" if place else "")
    return name if _TIME_ON_GPU.search(usage) else None
