"""The user's shell, desktop and settings."""

from __future__ import annotations

import os
import shlex
import sys
from contextlib import suppress

SHELL, END_OF_INPUT = "sh", "Ctrl+D"
NEEDS_DISPLAY = sys.platform == "linux"  # Whether a window needs X11 or Wayland.
_DIALOGS = (
    ("zenity", "--error", "--no-markup", "--title=ortdoctor", "--text"),
    ("kdialog", "--title", "ortdoctor", "--error"),
    ("xmessage", "-center"),
)

split_command = shlex.split  # Raises ValueError.


def command_line(*arguments: object) -> str:
    """One that can be pasted into sh, or on Windows into cmd, and in which every argument stays text."""
    return " ".join(shlex.quote(str(argument)) for argument in arguments)


def for_the_shell(line: str) -> str | bytes:
    """As it is to be printed for a shell to read. A path need not be in any encoding."""
    return os.fsencode(line)


def name_in_taskbar(name: str) -> None:
    """Give this program's windows an identity of their own, where the toolkit does not."""


def show_if_unread(text: str) -> None:
    """After a double-click nobody reads standard error, so the system's own dialog says it too."""
    import subprocess

    if not any(map(os.isatty, (0, 2))) and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        for command in _DIALOGS:
            with suppress(OSError):
                subprocess.Popen([*command, text], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                break


def has_proxy_script() -> bool:
    """Whether the system picks its proxies with a PAC script, which browsers run and pip does not."""
    return False
