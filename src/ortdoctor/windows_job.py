"""Windows job objects, through which the system ends a helper and all that it started, even if we are killed."""

from __future__ import annotations

import ctypes
import struct
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from ortdoctor.standalone.channel import NO_ERROR_DIALOGS

if sys.platform == "win32":
    _KILL_ON_JOB_CLOSE, _DIE_ON_UNHANDLED_EXCEPTION = 0x2000, 0x400
    _EXTENDED_LIMIT_INFORMATION = 9
    _SET_QUOTA_AND_TERMINATE = 0x0101

    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.CreateJobObjectW.restype = _kernel32.OpenProcess.restype = ctypes.c_void_p
    _error_mode = threading.Lock()

    class Job:
        """One process, and those that it starts from now on. The system closes the handle when we end."""

        def __init__(self, pid: int) -> None:
            self._handle = ctypes.c_void_p(_kernel32.CreateJobObjectW(None, None))
            weakref.finalize(self, _kernel32.CloseHandle, self._handle).atexit = False
            # JOBOBJECT_EXTENDED_LIMIT_INFORMATION on x64. The second limit keeps Windows Error Reporting's dialog away.
            limits = struct.pack("16xI124x", _KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
            _kernel32.SetInformationJobObject(self._handle, _EXTENDED_LIMIT_INFORMATION, limits, len(limits))
            if process := ctypes.c_void_p(_kernel32.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid)):
                _kernel32.AssignProcessToJobObject(self._handle, process)
                _kernel32.CloseHandle(process)

        def end(self) -> None:
            _kernel32.TerminateJobObject(self._handle, 1)

    @contextmanager
    def no_error_dialogs() -> Iterator[None]:
        """A child inherits this. A Python that lacks a DLL would show a dialog before any code of ours could say no."""
        with _error_mode:
            before = _kernel32.SetErrorMode(NO_ERROR_DIALOGS)
            try:
                yield
            finally:
                _kernel32.SetErrorMode(before)
