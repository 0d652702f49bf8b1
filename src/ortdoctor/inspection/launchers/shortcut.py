"""Windows' shortcuts."""

from __future__ import annotations

import re
import struct
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ortdoctor.inspection.launchers.batch import expand_variables, run_command_line, windows_words
from ortdoctor.inspection.launchers.commands import name_of, start
from ortdoctor.inspection.launchers.trail import LARGEST_SCRIPT, Launcher, Trail

_SIGNATURE = b"L\0\0\0\x01\x14\x02\0"


class _Shortcut(NamedTuple):
    targets: list[str]  # One file, in each of the ways that it is noted.
    arguments: str
    folder: str


def _follow(trail: Trail, file: Path, arguments: Sequence[str]) -> None:
    try:
        shortcut = _read(file)
    except (struct.error, ValueError, LookupError, TypeError, AttributeError, OverflowError):  # The library's own.
        trail.note(file, None, "")
        trail.lacks("is damaged")
        return
    trail.note(file, None, shortcut.arguments)
    targets = [expand_variables(trail, target) for target in shortcut.targets]
    target = next(filter(None, (trail.path(target, file.parent) for target in targets)), None)
    command = str(target or "".join(targets[:1]))
    if not trail.enter(expand_variables(trail, shortcut.folder).strip('"')) and target:
        trail.enter(str(target.parent))
    if name_of(command) == "cmd" and (line := re.search(r"/[ck]\"?\s+(.*)", shortcut.arguments, re.IGNORECASE)):
        inner = _unwrapped(trail, line[1].strip())
        trail.note_start(file, ["cmd", "/s", "/c", inner], trail.folder)
        run_command_line(trail, inner)
    elif command:
        words = [command, *windows_words(expand_variables(trail, shortcut.arguments))]
        trail.note_start(file, words, trail.folder)
        start(trail, words)


def _unwrapped(trail: Trail, line: str) -> str:
    """cmd drops the quotation marks around a whole line, unless they are those of a file's name."""
    inner = line[1:-1]
    if line[:1] != '"' or line[-1] != '"':
        return line
    is_a_command = '"' not in inner and not re.search(r"^\S*[\\/%].*\.(bat|cmd|exe)$", inner) and not trail.path(inner)
    return inner if inner.startswith('"') or "&" in inner or is_a_command else line


def _read(file: Path) -> _Shortcut:
    from LnkParse3.lnk_file import LnkFile

    with warnings.catch_warnings(action="ignore"), open(file, "rb") as opened:
        link = LnkFile(indata=opened.read(LARGEST_SCRIPT))
        info, strings, targets = link.info, link.string_data, []
        if info and info.location() == "Local":
            suffix = info.common_path_suffix() or ""
            targets += [base + suffix for base in (info.local_base_path_unicode(), info.local_base_path()) if base]
        targets += [extra.target_unicode() for extra in link.extras if extra.name().startswith("ENVIRONMENT")]
        targets.append(strings.relative_path())
        return _Shortcut(
            list(filter(None, targets)), strings.command_line_arguments() or "", strings.working_directory() or ""
        )


LAUNCHER = Launcher(lambda file, head: head.startswith(_SIGNATURE), _follow)
