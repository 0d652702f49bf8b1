"""The little that `activate()` and the hooks need. Every program pays for what this imports."""

from __future__ import annotations

import os
import sys

assert sys.platform != "win32"

LONGEST_HOME = sys.maxsize  # Characters, beyond which ortdoctor's folder goes by `filesystem.short_name`.


def python_machine() -> str:
    """What this Python was built for, in the system's own words."""
    machine = os.uname().machine
    return "i686" if machine == "x86_64" and sys.maxsize < 2**32 else machine


def data_folder(name: str) -> str | None:
    """Where a program of that name keeps a user's data, as platformdirs would say. None in the unusual cases."""
    base = os.environ.get("XDG_DATA_HOME", "")
    if not os.path.isabs(base):
        # A user with no home folder is given the root, as Docker does. Reading finds nothing there.
        base = os.path.expanduser("~/.local/share").lstrip("~")
    return os.path.normpath(os.path.join(base, name)) if sys.platform == "linux" else None


def as_others_see_it(folder: str) -> str:
    """The name under which other programs find what this one writes there."""
    return folder


def hold_open(path: str) -> int:
    """A descriptor that makes `filesystem.is_held_open` true for as long as it is open."""
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    try:  # noqa: SIM105 - contextlib is slow to import
        fcntl.flock(descriptor, fcntl.LOCK_SH)
    except OSError:
        pass  # Some network file systems have no locks, and a pack works without.
    return descriptor
