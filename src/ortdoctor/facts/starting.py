"""How an app is started, and what passes between it, its user and its GPU while it runs."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple


class StartCommand(NamedTuple):
    """As its user would put it. The first word may be any file that starts an app, such as `app.py` or a shortcut."""

    words: tuple[str, ...]
    folder: Path | None = None  # To start in. With none, that of the file.

    @classmethod
    def of_file(cls, file: Path, folder: Path | None = None) -> StartCommand:
        return cls((str(file),), folder)


class GpuLoad(NamedTuple):
    """Of all programs together. None is what the system does not tell."""

    name: str
    percent: int | None = None
    used: int | None = None  # Bytes of its memory.
    memory: int | None = None


class Printed(NamedTuple):
    """What an app has printed since the last time."""

    lines: tuple[str, ...]
    unfinished: str  # The line that is being written, such as a progress bar or a question.
    skipped: int  # Lines before these, which came too fast for anyone to read.
    erased: int = 0  # Earlier lines that these are drawn over, as by a display of several progress bars.


class Keys(NamedTuple):
    """What the user does to a running app."""

    line: str | None = None
    end_input: bool = False
    stop: bool = False


class ShortcutLink(NamedTuple):
    name: str
    about: str
    command: tuple[str, ...]
