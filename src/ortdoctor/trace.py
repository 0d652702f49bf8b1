"""The debug log. Code writes to `log`; it reaches the user's folder while a workflow is `recording`.

A record at the level of a warning marks a failure, which `latest` keeps in view however much has followed.
"""

from __future__ import annotations

import logging
import os
import platform
import re
import time
from bisect import bisect
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate
from pathlib import Path

from ortdoctor import files, folders
from ortdoctor.errors import Cancelled, FindingError, InputError
from ortdoctor.version import __version__

_HEADER = "ortdoctor debug log, format 1\n"
_FOLDER, _CURRENT, _OLDER = "logs", "debug.log", "debug.old.log"
LARGEST_FILE = 2**20
_LONGEST_RECORD = 8000
_MOST_HELD = 500
_PATIENCE = 1.0
# In characters. It leaves room for the rest of a report in a bug tracker's 65,536.
_QUOTED, _BEFORE_FAILURE, _AFTER_FAILURE = 40_000, 20_000, 8000
_FAILURE = re.compile(r"\S+ \d+ (?:WARNING|ERROR|CRITICAL) ")

log = logging.getLogger("ortdoctor.trace")
log.propagate = False  # An app's own handlers would get it unredacted.
log.setLevel(logging.DEBUG)


class _Recorder(logging.Handler):
    """Holds each record until it can be written: the user's folder may not exist yet, or be busy."""

    def __init__(self) -> None:
        super().__init__()
        self._recordings = 0
        self._held: deque[str] = deque(maxlen=_MOST_HELD)
        self._patience = _PATIENCE

    def count(self, change: int) -> None:
        assert self.lock
        with self.lock:
            self._recordings += change
            if not self._recordings:
                self._held.clear()

    def emit(self, record: logging.LogRecord) -> None:
        if self._recordings:
            with suppress(Exception):  # No fault of the log's may break the work.
                self._held.append(_entry(record, self.format(record)))
                if (home := folders.home()).is_dir():
                    # After a failure it does not wait, or a process that is stopped with the lock would slow us all.
                    patience, self._patience = self._patience, 0
                    _append(home / _FOLDER, "".join(self._held), patience)
                    self._held.clear()
                    self._patience = _PATIENCE


_recorder = _Recorder()
log.addHandler(_recorder)


def _entry(record: logging.LogRecord, message: str) -> str:
    from ortdoctor.redact import redact  # Its patterns take time to compile, and most commands record nothing.

    message = redact(message)  # Before it is cut, lest half a secret stay.
    if len(message) > _LONGEST_RECORD:
        message = f"{message[: _LONGEST_RECORD // 2]}\n[...]\n{message[-_LONGEST_RECORD // 2 :]}"
    moment = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(record.created))}.{int(record.msecs):03}Z"
    return f"{moment} {os.getpid()} {record.levelname} " + "\n    ".join(message.splitlines()) + "\n"


def _append(folder: Path, text: str, patience: float) -> None:
    """The file is open only under the lock, since Windows neither appends atomically nor renames an open file."""
    import filelock

    path, data = folder / _CURRENT, text.encode(errors="backslashreplace")[-LARGEST_FILE // 2 :]
    files.make_private_folder(folder)
    with filelock.FileLock(folder / "debug.lock", mode=0o600).acquire(patience, poll_interval=0.005):
        if path.exists() and (not path.is_file() or path.stat().st_size + len(data) > LARGEST_FILE):
            os.replace(path, folder / _OLDER)
        with open(path, "ab", opener=partial(os.open, mode=0o600)) as file:
            file.write(data if file.tell() else _HEADER.encode() + data)


@contextmanager
def recording(title: str) -> Iterator[None]:
    """Mark the beginning and the end of one piece of work. It may be nested, and covers every thread."""
    _recorder.count(+1)
    try:
        log.debug("%s began (ortdoctor %s, Python %s)", title, __version__, platform.python_version())
        yield
    except (Cancelled, KeyboardInterrupt):
        log.debug("%s was cancelled", title)
        raise
    except FindingError as failure:
        found = failure.finding
        log.debug("%s stopped: [%s] %s", title, found.cause.value, "\n".join((found.summary, *found.evidence)))
        raise
    except InputError as failure:
        log.debug("%s stopped: %s", title, failure)
        raise
    except Exception:
        log.exception("%s failed", title)
        raise
    else:
        log.debug("%s ended", title)
    finally:
        _recorder.count(-1)


def latest() -> list[str]:
    """The last lines of the log, and before them, if it is further back, the last failure with what surrounds it."""
    entries = re.findall(r"^\d.*\n(?:    .*\n)*", _read(_OLDER) + _read(_CURRENT), re.MULTILINE)
    failures = [index for index, entry in enumerate(entries) if _FAILURE.match(entry)]
    quoted = _last(entries, _QUOTED)
    if failures:
        lead, later = _last(entries[: failures[-1] + 1], _BEFORE_FAILURE), entries[failures[-1] + 1 :]
        if len(lead) + len(later) > len(quoted):
            sequel = _first(later, _AFTER_FAILURE)
            end = _last(later[len(sequel) :], _QUOTED - _BEFORE_FAILURE - _AFTER_FAILURE)
            quoted = [*lead, *sequel, "[...]\n", *end]
    return "".join(quoted).splitlines()


def _first(entries: list[str], characters: int) -> list[str]:
    """As many as fit in so many characters."""
    return entries[: bisect(list(accumulate(map(len, entries))), characters)]


def _last(entries: list[str], characters: int) -> list[str]:
    return _first(entries[::-1], characters)[::-1]


def _read(name: str) -> str:
    from ortdoctor.text_files import read_text

    try:
        return read_text(folders.home() / _FOLDER / name, 2 * LARGEST_FILE)
    except (OSError, ValueError):
        return ""
