"""A named Windows event. An anonymous pipe there cannot be waited on with a time limit, so one stands beside it."""

from __future__ import annotations

import sys

if sys.platform == "win32":
    import _winapi
    import ctypes

    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateEventW.restype = ctypes.c_void_p

    class Event:
        """Made by the first process that names it. One `wait` takes back one `set`."""

        def __init__(self, name: str) -> None:
            self._handle = _kernel32.CreateEventW(None, False, False, name)
            if not self._handle:
                raise ctypes.WinError(ctypes.get_last_error())

        def set(self) -> None:
            _kernel32.SetEvent(ctypes.c_void_p(self._handle))

        def wait(self, milliseconds: int) -> None:
            _winapi.WaitForMultipleObjects([self._handle], False, milliseconds)  # This one heeds Ctrl+C.

        def close(self) -> None:
            _winapi.CloseHandle(self._handle)
