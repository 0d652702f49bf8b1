"""Lets a frozen app serve as its own helper process, since it has no interpreter to start."""

from __future__ import annotations

import os
import sys

from ortdoctor.standalone.helpers import FROZEN_HELPER_FLAG


def _is_helper() -> bool:
    return bool(getattr(sys, "frozen", False)) and len(sys.argv) == 3 and sys.argv[1] == FROZEN_HELPER_FLAG


def freeze_support() -> None:
    """Call this first in a frozen app. If ortdoctor started this process as a helper, it does not return."""
    if not _is_helper():
        return
    from ortdoctor.standalone.channel import serve

    # An app without a console may be given no streams, though a helper's three pipes are there.
    sys.stdin = sys.stdin or os.fdopen(0, closefd=False)
    sys.stdout = sys.stdout or os.fdopen(1, "w", errors="replace", closefd=False)
    sys.stderr = sys.stderr or os.fdopen(2, "w", errors="replace", closefd=False)
    serve(sys.argv[2])


def stop_if_helper() -> None:
    """A helper that gets as far as the app's own Session would start another helper, and so on without end."""
    if _is_helper():
        os.write(2, b"This frozen app does not call ortdoctor.freeze_support() first.\n")
        os._exit(1)
