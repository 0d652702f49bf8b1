"""Where ortdoctor's own data is: the user's folder, and the files that ship with the program."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # activate() imports this module, and pathlib and platformdirs would take most of its time.
if TYPE_CHECKING:
    from pathlib import Path

_NAME = "ortdoctor"
# Windows loads no library from a path of 260 characters, and a pack's own paths take up to 130.
_LONGEST_ON_WINDOWS = 128


def home() -> Path:
    """The one folder that holds this user's packs, settings, history and logs."""
    from pathlib import Path

    return Path(home_name())


def home_name() -> str:
    """`home()` as a string."""
    name = full_name()
    return _short_name(name) if len(name) > _LONGEST_ON_WINDOWS else name


def _short_name(folder: str) -> str:
    """On Windows, its 8.3 name if the disk keeps those. Only a folder that exists has one."""
    if sys.platform == "win32":
        import ctypes
        from pathlib import Path

        from ortdoctor import files

        full, short = files.long_path(Path(folder)), ctypes.create_unicode_buffer(32768)
        try:
            files.make_private_folder(full)
        except OSError:
            return folder  # Whoever writes there next names the cause.
        if ctypes.windll.kernel32.GetShortPathNameW(str(full), short, len(short)):
            return short.value.replace("\\\\?\\UNC", "\\", 1).removeprefix("\\\\?\\")
    return folder


def full_name() -> str:
    """`home_name()`, never shortened. In the usual cases it is worked out here, as platformdirs would."""
    if override := os.environ.get("ORTDOCTOR_HOME"):
        return _as_others_see_it(os.path.abspath(os.path.expanduser(override)))
    base = ""
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA", "")
        # What a Store Python adds to the application data is hidden from every other program, so it keeps out.
        beside = os.path.join(os.path.expanduser("~"), f".{_NAME}")
        if os.path.isdir(beside) or (_is_store_python() and not os.path.isdir(os.path.join(base, _NAME))):
            return beside
    elif sys.platform == "linux":
        base = os.environ.get("XDG_DATA_HOME", "")
        if not os.path.isabs(base):
            # A user with no home folder is given the root, as Docker does. Reading finds nothing there.
            base = os.path.expanduser("~/.local/share").removeprefix("~")
    if os.path.isabs(base):
        return _as_others_see_it(os.path.normpath(os.path.join(base, _NAME)))
    import platformdirs

    return platformdirs.user_data_dir(_NAME, appauthor=False)


def _is_store_python() -> bool:
    """Whether this Python, or the one that its virtual environment was made from, is from the Microsoft Store."""
    return sys.platform == "win32" and "windowsapps" in sys.base_prefix.lower().split(os.sep)


def _as_others_see_it(folder: str) -> str:
    return os.path.realpath(folder) if _is_store_python() else folder


def shipped(name: str) -> Path:
    """The `packs` or `assets` folder: inside the package when installed, beside `src` in a checkout."""
    from pathlib import Path

    package = Path(__file__).resolve().parent
    installed = package / "data" / name
    return installed if installed.is_dir() else package.parent.parent / name
