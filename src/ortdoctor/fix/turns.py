"""Makes those who change one target take turns, whichever user they are. Nothing stays behind, even after a kill."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from ortdoctor import files
from ortdoctor.errors import FindingError
from ortdoctor.findings import Finding
from ortdoctor.progress import Progress
from ortdoctor.standalone.platforms import filesystem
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


def _try_lock(folder: Path) -> Callable[[], object] | None:
    return files.patiently(lambda: filesystem.try_lock_folder(folder), patience=1)
