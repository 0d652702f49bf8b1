"""A Windows job object, through which the system ends our helpers when we end, however that happens."""

from __future__ import annotations

import ctypes
import struct
import sys
from functools import cache

if sys.platform == "win32":
    _KILL_ON_JOB_CLOSE = 0x2000
    _EXTENDED_LIMIT_INFORMATION = 9
    _SET_QUOTA_AND_TERMINATE = 0x0101

    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.CreateJobObjectW.restype = _kernel32.OpenProcess.restype = ctypes.c_void_p

    @cache
    def _job() -> ctypes.c_void_p:
        """The handle is never closed by us: the system closes it with this process."""
        job = ctypes.c_void_p(_kernel32.CreateJobObjectW(None, None))
        limits = struct.pack("16xI124x", _KILL_ON_JOB_CLOSE)  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION on x64
        _kernel32.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, limits, len(limits))
        return job

    def end_with_this_process(pid: int) -> None:
        process = ctypes.c_void_p(_kernel32.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        if process:
            _kernel32.AssignProcessToJobObject(_job(), process)
            _kernel32.CloseHandle(process)
