"""The debug log. Code writes to `log`; it reaches the user's folder while a workflow is `recording`."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("ortdoctor.trace")
log.propagate = False  # An app's own handlers would get it unredacted.
log.setLevel(logging.DEBUG)


@contextmanager
def recording(title: str) -> Iterator[None]:
    """Mark the beginning and the end of one piece of work. It may be nested."""
    log.debug("%s began", title)
    try:
        yield
    finally:
        log.debug("%s ended", title)
