"""Tells a worker that failed in its work from one that something else ended or held up."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress

from ortdoctor.diagnosis.exits import SIGNAL_NUMBERS

# The signals that a process brings upon itself, by what `faulthandler` calls them. Any other was sent to it.
_CRASHES = {
    b"Segmentation": "SIGSEGV",
    b"Aborted": "SIGABRT",
    b"Bus": "SIGBUS",
    b"Floating": "SIGFPE",
    b"Illegal": "SIGILL",
}
_OWN_SIGNALS = [SIGNAL_NUMBERS[name] for name in (*_CRASHES.values(), "SIGTRAP")]
# From Task Manager, psutil, PowerShell, a shutdown and Ctrl+C.
_ENDED_ON_WINDOWS = (1, 15, 0xFFFFFFFF, 0x40010004, 0xC000013A)


def crash_status(last_words: bytes) -> int:
    """The status that a worker's last words stand for, or 0.

    A program that ignores SIGCHLD, or collects every child itself, reads each status as 0.
    """
    said = re.search(rb"Fatal Python error: ([A-Za-z]+)", last_words)
    return -SIGNAL_NUMBERS[_CRASHES[said[1]]] if said and said[1] in _CRASHES else 0


def is_own_doing(status: int) -> bool:
    if status == 0:
        return False
    if sys.platform == "win32":
        return status not in _ENDED_ON_WINDOWS
    return status > 0 or -status in _OWN_SIGNALS


def was_paused(pid: int) -> bool:
    """Whether a signal or a debugger holds this child, or has let it go again."""
    import psutil

    if sys.platform != "win32":
        with suppress(ChildProcessError):
            if os.waitid(os.P_PID, pid, os.WSTOPPED | os.WCONTINUED | os.WNOHANG):
                return True
    try:
        return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    except psutil.Error:
        return False
