"""How an app is to be started: as its user has chosen, or else as its files show."""

from __future__ import annotations

import os
import stat
from functools import cached_property
from pathlib import Path

from ortdoctor import words
from ortdoctor.apps.identifying import readable_target, runtime_at
from ortdoctor.apps.register import if_possible, runtime_of
from ortdoctor.apps.shortcuts import save_shortcut
from ortdoctor.apps.starts import choose_start, chosen_start
from ortdoctor.children import child_environment
from ortdoctor.errors import InputError
from ortdoctor.facts.machine import Vendor
from ortdoctor.facts.starting import StartCommand
from ortdoctor.facts.target import Target
from ortdoctor.inspection.environments import is_environment
from ortdoctor.inspection.start_commands import Runnable, runnable
from ortdoctor.inspection.ways_to_start import Ways, ways_to_start
from ortdoctor.machine.survey import survey
from ortdoctor.standalone.platforms import desktop

__all__ = ["AppToStart", "Runnable", "allow_to_run", "follow_move", "note_launcher", "save_shortcut"]


class AppToStart:
    """`path` is a remembered app's, or any file or folder. Raises InputError if it is gone."""

    def __init__(self, path: Path) -> None:
        if not os.path.exists(path):
            raise InputError(f"It is no longer at {path}. It may have been moved or deleted.")
        self.path = path

    @cached_property
    def _target(self) -> Target | None:
        """An app whose ONNX Runtime cannot be found may still start."""
        return readable_target(self.path)

    @cached_property
    def ways(self) -> Ways:
        return ways_to_start(self.path, self._target, child_environment(), lambda: self._makers)

    @cached_property
    def _makers(self) -> list[Vendor]:
        """A processor's own graphics, which are most often Intel's, count only where there is nothing else."""
        makers = [gpu.vendor for gpu in survey().real_gpus]
        return sorted(makers, key=list(Vendor).index)[:1]

    @property
    def start(self) -> StartCommand | None:
        """None where the user has to be asked."""
        return chosen_start(self.path) or self.ways.sure

    @property
    def folder(self) -> Path:
        """Where a typed command starts, unless the user names another."""
        folder = self.path if os.path.isdir(self.path) else self.path.parent
        return Path.home() if any(map(is_environment, (folder, folder.parent))) else folder

    def runnable(self, start: StartCommand) -> Runnable:
        return runnable(start, self._target.python if self._target else None, child_environment())

    def is_named_by(self, other: str) -> bool:
        """Whether that target, such as a Python, has this app's ONNX Runtime."""
        own = runtime_of(self._target) if self._target else None
        return own is not None and own == runtime_at(other)

    def written(self, start: StartCommand) -> tuple[str, str]:
        """The command and its folder, as the user would type them."""
        first = Path(start.words[0])
        folder = start.folder or (first.parent if first.is_absolute() else self.folder)
        short = first.relative_to(folder) if first.is_relative_to(folder) else start.words[0]
        return words.command(short, *start.words[1:]), str(folder)

    def choose(self, command: str, folder: str) -> None:
        """Remember what the user has typed. Raises InputError if that could not be started."""
        place = self.folder / os.path.expanduser(folder.strip().strip('"'))
        text = command.strip()
        try:
            typed = [text] if os.path.isfile(place / text) else desktop.split_command(text)
        except ValueError as failure:
            raise InputError(f"The command cannot be read: {str(failure).lower()}.") from failure
        if not typed or not typed[0] or "\0" in text + folder:
            raise InputError("Type a command, or choose a file.")
        self.runnable(start := StartCommand(tuple(typed), place))
        is_the_usual = self.ways.sure and self.written(self.ways.sure) == self.written(start)
        choose_start(self.path, None if is_the_usual else start)


@if_possible()
def follow_move(old: Path, new: Path) -> None:
    """The app's folder has been moved, and what the user has chosen in it moves along."""

    def moved(path: str | Path) -> Path:
        return new / Path(path).relative_to(old) if Path(path).is_relative_to(old) else Path(path)

    if (start := chosen_start(old)) and not chosen_start(new):
        given = tuple(str(moved(word)) if os.path.isabs(word) else word for word in start.words)
        choose_start(new, StartCommand(given, start.folder and moved(start.folder)))


@if_possible()
def note_launcher(app: Path, given: Path) -> None:
    """The user has named the remembered `app` by the file `given`. If that starts something, it starts the app."""
    own, before = StartCommand((str(given),)), chosen_start(app)
    has_it = before is not None and (before.folder or app) / before.words[0] == given  # Perhaps with arguments.
    if given != app and os.path.isfile(given) and not has_it and AppToStart(given).ways.sure == own:
        choose_start(app, own)


def allow_to_run(program: str) -> None:
    """A program that came in a zip file has often lost its mark."""
    try:
        os.chmod(program, os.stat(program).st_mode | stat.S_IXUSR)
    except OSError as failure:
        raise InputError(f"{program} could not be marked as a program: {failure.strerror}.") from failure
