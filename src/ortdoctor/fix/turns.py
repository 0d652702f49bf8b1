"""Makes those who change one target take turns, whichever user they are. Nothing stays behind, even after a kill."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ortdoctor import files
from ortdoctor.errors import FindingError
from ortdoctor.findings import Finding
from ortdoctor.progress import Progress
from ortdoctor.trace import log

_PAUSE = 0.1


class Turn:
    """Holds locks on a target's folders until it is closed.

    A folder that cannot be locked may still be read, so the failure is kept for `require`, which precedes any change.
    """

    def __init__(self, progress: Progress) -> None:
        self._progress, self._locks = progress, ExitStack()
        self._obstacle: Finding | None = None

    def take(self, folders: Iterable[Path]) -> None:
        self.close()
        # In one order for everybody, so that no two can wait for each other.
        for folder in sorted({Path(os.path.realpath(folder)) for folder in folders}):
            try:
                self._locks.callback(self._wait_for(folder))
            except OSError as failure:
                log.debug("%s cannot be locked: %s", folder, failure)
                self._obstacle = files.file_finding(failure, folder)

    def _wait_for(self, folder: Path) -> Callable[[], object]:
        if (release := _try_lock(folder)) is None:
            log.debug("waiting for another fix of %s", folder)
            self._progress.step("wait", "Waiting for another ortdoctor to finish")
        while release is None:
            self._progress.check()
            time.sleep(_PAUSE)
            release = _try_lock(folder)
        return release

    def require(self) -> None:
        if self._obstacle:
            raise FindingError(self._obstacle)

    def close(self) -> None:
        self._obstacle = None
        self._locks.close()


if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _SHARING_VIOLATION = 32
    _GENERIC_WRITE, _UNSHARED, _OPEN_ALWAYS, _DELETE_ON_CLOSE = 0x40000000, 0, 4, 0x04000000

    def _try_lock(folder: Path) -> Callable[[], object] | None:
        """Opens a file that nobody else may open, and that Windows deletes however this process ends."""
        kernel, path = ctypes.WinDLL("kernel32", use_last_error=True), folder / ".ortdoctor-lock"
        kernel.CreateFileW.restype = wintypes.HANDLE

        def attempt() -> Callable[[], object] | None:
            how = (_GENERIC_WRITE, _UNSHARED, None, _OPEN_ALWAYS, _DELETE_ON_CLOSE, None)
            handle = wintypes.HANDLE(kernel.CreateFileW(str(files.long_path(path)), *how))
            if handle.value != wintypes.HANDLE(-1).value:
                return partial(kernel.CloseHandle, handle)
            if (code := ctypes.get_last_error()) == _SHARING_VIOLATION:
                return None
            raise OSError(None, ctypes.FormatError(code), str(path), code)

        return files.patiently(attempt, patience=1)  # Access is denied for the moment in which it is being deleted.

else:
    import fcntl

    def _try_lock(folder: Path) -> Callable[[], object] | None:
        """Locks the folder itself, which anybody who may read it can do."""
        with ExitStack() as opened:
            descriptor = os.open(folder, os.O_RDONLY)
            opened.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
            opened.pop_all()
        return partial(os.close, descriptor)
