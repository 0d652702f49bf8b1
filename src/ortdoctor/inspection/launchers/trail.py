"""The way from a dropped file to what it starts, and the interface of a kind of launcher."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ortdoctor import words
from ortdoctor.facts.starting import StartCommand
from ortdoctor.facts.target import CpuSetting
from ortdoctor.inspection.launchers.cpu import ScriptLine, cpu_settings, site_flag
from ortdoctor.inspection.launchers.values import UNKNOWN, bounded, is_sure, plain
from ortdoctor.platforms.loader.disk import Disk

LARGEST_SCRIPT, MOST_STEPS, MOST_LAUNCHES, DEEPEST_CALL = 250_000, 10_000, 200, 12
_LETTERS_IN_A_STEP = 200
# A launcher is read as a double-click would start it, whichever environment is active in this shell.
_NOT_INHERITED = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "OLDPWD")


class Launcher(NamedTuple):
    """One kind of file that starts an app."""

    recognises: Callable[[Path, bytes], bool]  # Given the file and its first bytes.
    follow: Callable[[Trail, Path, Sequence[str]], None]  # Given the file and its arguments.
    programs: tuple[str, ...] = ()  # Those that run such files, as bash does.
    invoke: Callable[[Trail, Sequence[str]], None] | None = None  # Given the arguments of one of them.


class Invocation(NamedTuple):
    """A program that would be started. With neither `python` nor `app`, it is a Python that was not found."""

    python: Path | None
    app: Path | None  # Another program, or the folder of a project that Node, .NET or Java runs.
    entry: Path | None  # The file that the Python is given.
    rivals: frozenset[str]  # If a condition that cannot be decided chooses the Python, the names that led up to it.
    ambient: bool  # Found on this computer's PATH, rather than named by the launcher.
    chore: bool  # As installing packages is.
    cpu_settings: tuple[CpuSetting, ...]
    site_flag: CpuSetting | None
    variables: Mapping[str, str]  # Those that the launcher has exported. PATH holds only what it has added.


class LimitReached(Exception):
    """Its text says which."""


class Trail:
    """What a launcher has done so far. Nothing is ever run: files are only read."""

    def __init__(self, kinds: Sequence[Launcher], file: Path, environment: Mapping[str, str]) -> None:
        self.kinds, self.file, self.ambient, self.disk = kinds, file, environment, Disk(fold_case=True)
        self.variables = {name: value for name, value in environment.items() if name not in _NOT_INHERITED}
        self.variables["PWD"] = str(file.parent)
        self.exported = set(self.variables)
        self.launches: list[Invocation] = []
        self.latest: frozenset[int] = frozenset()  # The launches that may be the last so far, by their index.
        self.files: list[Path] = []  # Every script that was read.
        self.lines = [ScriptLine(file, None, "")]  # Those that have set a variable or started something.
        self.gaps: list[str] = []  # Sentences on what it needs and is not there.
        self.obstacle: str | None = None  # The one of them that shows its Python to be out of reach.
        self.conda_base: Path | None = None
        self.in_script = False
        self.stands_for: StartCommand | None = None  # What a shortcut starts, if `file` is one.
        self._steps = self._depth = 0

    @property
    def folder(self) -> Path:
        return Path(plain(self.variables.get("PWD", "")).replace(UNKNOWN, "?"))

    def assign(self, name: str, value: str, *, export: bool = False) -> None:
        self.variables[name] = bounded(value)
        if export:
            self.exported.add(name)

    def environment(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if name in self.exported and is_sure(value)}

    def path(self, text: str, start: Path | None = None) -> Path | None:
        """The file or folder, if it is there. A path for Windows is understood on any system."""
        text, start = plain(text), start or self.folder
        if not text or UNKNOWN in text:
            return None
        if os.path.lexists(exact := os.path.normpath(start / text)):
            return Path(exact)
        text = text.replace("\\", "/")
        if re.match("[A-Za-z]:/", text) and not os.path.isabs(text):  # Its drive may be mounted, as /mnt/c is.
            places = [drive / text[3:] for drive in self.lines[-1].file.parents]
        else:
            places = [start / text]
        return next(filter(None, map(self._in_any_case, places)), None)

    def _in_any_case(self, path: Path) -> Path | None:
        path = Path(os.path.normpath(path))
        there = next((folder for folder in (path, *path.parents) if os.path.lexists(folder)), None)
        return there if there is None or there == path else self.disk.descend(there, path.relative_to(there).as_posix())

    def enter(self, text: str) -> bool | None:
        """As `cd` does."""
        folder = self.path(text)
        if folder is None or not os.path.isdir(folder):
            return False if is_sure(text) else None
        self.variables |= {"OLDPWD": str(self.folder), "PWD": str(folder)}
        return True

    def text(self, file: Path) -> str:
        if os.path.getsize(file) > LARGEST_SCRIPT:
            raise LimitReached(f"{file} is larger than {words.size(LARGEST_SCRIPT)}")
        self.files += [file] if file.suffix.lower() not in (".desktop", ".json") else []
        text = Disk(fold_case=file.suffix.lower() not in ("", ".sh", ".desktop")).text(file)
        return re.sub("[\0-\2]", "", text.replace("\r\n", "\n").replace("\r", "\n"))

    def kind_of(self, file: Path) -> Launcher | None:
        if not os.path.isfile(file):
            return None
        try:
            with open(file, "rb") as opened:
                head = opened.read(512).removeprefix(b"\xef\xbb\xbf")
        except OSError:
            return None
        return next((kind for kind in self.kinds if kind.recognises(file, head)), None)

    def take_step(self, text: str | None = None) -> None:
        """Making a `text` counts by its length."""
        self._steps += 1 if text is None else len(text) // _LETTERS_IN_A_STEP
        if self._steps > MOST_STEPS:
            raise LimitReached(f"it takes more than {MOST_STEPS:,} steps")

    @contextmanager
    def calling(self) -> Iterator[bool]:
        """Whether there is room for one more call. A script that starts itself again has shown all by then."""
        self._depth += 1
        try:
            yield self._depth <= DEEPEST_CALL
        finally:
            self._depth -= 1

    @contextmanager
    def child(self) -> Iterator[None]:
        """Another process, which changes nothing in this one."""
        variables, exported = dict(self.variables), set(self.exported)
        try:
            yield
        finally:
            self.variables, self.exported = variables, exported

    def note(self, file: Path, number: int | None, text: str) -> None:
        self.lines.append(ScriptLine(file, number, text))

    def note_start(self, shortcut: Path, command: Sequence[str], folder: Path | None) -> None:
        if shortcut == self.file and command:
            self.stands_for = StartCommand(tuple(command), folder)

    def lacks(self, what: str, *, decisive: bool = True) -> None:
        self.gaps.append(f"{self.lines[-1].place} {plain(what).replace(UNKNOWN, '…')}.")
        if decisive and is_sure(what):
            self.obstacle = self.gaps[-1]

    def final_launches(self) -> list[Invocation]:
        """The last one of each way through the launcher, which is the app rather than a step towards it."""
        return [self.launches[index] for index in sorted(self.latest)]

    def record(
        self,
        arguments: Sequence[str],
        *,
        python: Path | None = None,
        app: Path | None = None,
        entry: Path | None = None,
        sure: bool = True,
        ambient: bool = False,
        chore: bool = False,
        flags: str = "",
    ) -> None:
        if len(self.launches) == MOST_LAUNCHES:
            raise LimitReached(f"it starts more than {MOST_LAUNCHES} programs")
        own = {name: value for name, value in self.environment().items() if value != self.ambient.get(name)}
        own |= {name: "" for name in self.ambient if name.startswith(("PYTHON", "LD_")) and name not in self.variables}
        set_here = {name: value for name, value in own.items() if name in self.variables}
        forced = cpu_settings(arguments, set_here, self.lines, is_python=app is None)
        if python and python.name.lower() == "pythonw.exe":  # It has no streams to answer on.
            python = self.path("python.exe", python.parent) or python
        if not chore:
            self.latest = frozenset([len(self.launches)])
        own["PWD"] = str(self.folder)
        rivals = frozenset(() if sure else (name for line in self.lines for name in re.findall(r"[\w.-]+", line.text)))
        self.launches.append(
            Invocation(python, app, entry, rivals, ambient, chore, forced, site_flag(flags, self.lines), own)
        )
