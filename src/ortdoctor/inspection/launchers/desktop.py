"""The `.desktop` files of Linux's menus and desktops."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from ortdoctor.inspection.launchers.commands import start
from ortdoctor.inspection.launchers.trail import Launcher, Trail

_ESCAPES = {"s": " ", "n": "\n", "t": "\t", "\\": "\\"}


def _follow(trail: Trail, file: Path, arguments: Sequence[str]) -> None:
    entry, group = {}, ""
    for number, line in enumerate(map(str.strip, trail.text(file).split("\n")), 1):
        key, _, value = map(str.strip, line.partition("="))
        group = line if line.startswith("[") else group
        if group == "[Desktop Entry]":
            entry[key] = re.sub(r"\\([snt\\])", lambda escape: _ESCAPES[escape[1]], value)
            if key in ("Exec", "URL"):
                trail.note(file, number, line)
    trail.enter(entry.get("Path", ""))
    if entry.get("URL", "").startswith("file:"):
        words = [unquote(re.sub("^file:(//)?", "", entry["URL"]))]
    else:
        try:
            words = shlex.split(re.sub(r"\\([$`])", r"\1", entry.get("Exec", "")))
        except ValueError:
            trail.lacks("has a quotation that is not closed")
            return
        codes = {"%": "%", "k": str(file)}
        words = [re.sub("%([%kfFuUic])", lambda code: codes.get(code[1], ""), word) for word in words]
    words = [word for word in words if word]
    trail.note_start(file, words, trail.folder if entry.get("Path") else None)
    start(trail, words)


LAUNCHER = Launcher(lambda file, head: file.suffix.lower() == ".desktop", _follow)
