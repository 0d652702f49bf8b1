from __future__ import annotations

import _winapi
import ctypes
import msvcrt
import struct
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from . import this_process

assert sys.platform == "win32"

_KILL_ON_JOB_CLOSE, _DIE_ON_UNHANDLED_EXCEPTION = 0x2000, 0x400
_EXTENDED_LIMIT_INFORMATION, _SET_QUOTA_AND_TERMINATE = 9, 0x0101
# From Task Manager, psutil, PowerShell, a shutdown and Ctrl+C.
_ENDED_FROM_OUTSIDE = (1, 15, 0xFFFFFFFF, 0x40010004, 0xC000013A)

_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = ctypes.c_void_p
_error_mode = threading.Lock()
_jobs: weakref.WeakKeyDictionary[subprocess.Popen[bytes], _Job] = weakref.WeakKeyDictionary()


class _Job:
    """One process, and those that it starts from now on. The system ends them all when we end, even by a kill."""

    def __init__(self, pid: int) -> None:
        self.handle = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
        weakref.finalize(self, _kernel.CloseHandle, self.handle).atexit = False
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION on x64. The second limit keeps Windows Error Reporting's dialog away.
        limits = struct.pack("16xI124x", _KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
        _kernel.SetInformationJobObject(self.handle, _EXTENDED_LIMIT_INFORMATION, limits, len(limits))
        process = ctypes.c_void_p(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        if process:
            _kernel.AssignProcessToJobObject(self.handle, process)
            _kernel.CloseHandle(process)


def start_apart(command: Sequence[str], keep_open: Sequence[int] = (), **options: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(command, creationflags=subprocess.CREATE_NO_WINDOW, **options)


def start_helper(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    # A child inherits the mode. A Python that lacks a DLL would show a dialog before any code of ours could say no.
    with _error_mode:
        before = _kernel.SetErrorMode(this_process.NO_ERROR_DIALOGS)
        try:
            process = start_apart(command, **options)
        finally:
            _kernel.SetErrorMode(before)
    _jobs[process] = _Job(process.pid)
    return process


def end_leftovers(process: subprocess.Popen[bytes]) -> None:
    job = _jobs.pop(process, None)
    if job:
        _kernel.TerminateJobObject(job.handle, 1)


def ended_from_outside(status: int) -> bool:
    return status in _ENDED_FROM_OUTSIDE


def was_stopped(pid: int) -> bool:
    return False


def watch_pipe(pipe: int, bell: str, held: ExitStack) -> Callable[[int], object]:
    """An anonymous pipe cannot be waited on with a time limit, so an event stands beside it."""
    event, handle = this_process.open_event(bell), msvcrt.get_osfhandle(pipe)
    held.callback(_winapi.CloseHandle, event)

    def readable(milliseconds: int) -> object:
        _winapi.WaitForMultipleObjects([event], False, milliseconds)  # This one heeds Ctrl+C.
        try:
            return _winapi.PeekNamedPipe(handle)[0]
        except OSError:
            return True

    return readable


def before_read(pipe: int) -> Callable[[int], object]:
    return lambda milliseconds: True


def own_reader(pipe: int) -> int | None:
    return None
