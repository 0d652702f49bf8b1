"""Standard output and error, made so that a full disk or a closed pipe behind them cannot break the work."""

from __future__ import annotations

import errno
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_READER_HAS_GONE = (errno.EPIPE, errno.EINVAL)  # The second is what Windows says.


class _Forgiving:
    """A stream that notes its failures and does not raise them, so that none is taken for a fault of the store."""

    def __init__(self, stream: Any, failures: list[OSError]) -> None:
        self._stream, self._failures = stream, failures

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._stream, name)
        return _Forgiving(found, self._failures) if name == "buffer" else found

    def write(self, data: str | bytes) -> int:
        self._attempt(self._stream.write, data)
        return len(data)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: object) -> None:
        try:
            action(*arguments)
        except OSError as failure:
            self._failures.append(failure)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """For the rest of the process. If the result could not be written, the exit status is 1."""
    lost: list[OSError] = []
    for name, failures in (("stdout", lost), ("stderr", [])):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A Windows pipe is cp1252, and paths are not.
            setattr(sys, name, _Forgiving(stream, failures))
    try:
        yield
    except SystemExit:
        if sys.stdout:
            sys.stdout.flush()
        if not lost:
            raise
        if lost[0].errno not in _READER_HAS_GONE and sys.stderr:
            sys.stderr.write(f"Error: The output could not be written: {lost[0].strerror}.\n")
        sys.exit(1)
