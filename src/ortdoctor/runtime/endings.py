"""Tells a worker that failed in its work from one that something else ended or held up."""

from __future__ import annotations

import re

from ortdoctor.diagnosis.exits import SIGNAL_NUMBERS
from ortdoctor.standalone.platforms import launching

# The signals that a process brings upon itself, by what `faulthandler` calls them.
_CRASHES = {
    b"Segmentation": "SIGSEGV",
    b"Aborted": "SIGABRT",
    b"Bus": "SIGBUS",
    b"Floating": "SIGFPE",
    b"Illegal": "SIGILL",
}


def crash_status(last_words: bytes) -> int:
    """The status that a worker's last words stand for, or 0.

    A program that ignores SIGCHLD, or collects every child itself, reads each status as 0.
    """
    said = re.search(rb"Fatal Python error: ([A-Za-z]+)", last_words)
    return -SIGNAL_NUMBERS[_CRASHES[said[1]]] if said and said[1] in _CRASHES else 0


def was_paused(pid: int) -> bool:
    """Whether a signal or a debugger holds this child, or has let it go again."""
    import psutil

    if launching.was_stopped(pid):
        return True
    try:
        return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    except psutil.Error:
        return False
