"""Swaps files under a journal, so that every change can be taken back, however it was interrupted.

No file is ever written into, since it may be a hard link into an installer's cache: the old one is renamed into the
journal's folder and the new one is renamed into its place. The journal lists every change before the first is made,
and how far each has got is read from the disk, so that an undo can be interrupted and repeated too.
"""

from __future__ import annotations

import errno
import filecmp
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel

from ortdoctor import files
from ortdoctor.download.unpack import quick_digest
from ortdoctor.errors import FindingError
from ortdoctor.findings import Cause, error
from ortdoctor.progress import Progress
from ortdoctor.trace import log

FOLDER = ".ortdoctor-undo"
_FILE, _VERSION = "journal.json", 1
_BYTECODE = "__pycache__"


def _inside(name: str) -> str:
    if re.match(r"[\\/]|[A-Za-z]:|$", name) or "\0" in name or ".." in re.split(r"[\\/]", name):
        raise ValueError(f"{name!r} is not a path inside the folder")
    return name


_Relative = Annotated[str, AfterValidator(_inside)]


class JournalEntry(BaseModel):
    path: _Relative
    old: bool  # Whether there was a file, which is now kept under the entry's number.
    new: tuple[int, int, str] | None = None  # The size, time and digest of the file that was put there.
    package: str = ""


class JournalRecord(BaseModel):
    steps: list[str]
    finished: bool = False
    entries: list[JournalEntry]
    made: list[_Relative]  # Folders, each after its parent.
    emptied: dict[_Relative, int]  # Folders that were removed, with their modes.
    packages: dict[str, str]  # Each distribution that was installed before, and its version.


@dataclass
class Changes:
    """`added` gives, for each place, the staged file that goes there and the distribution that it belongs to."""

    removed: set[Path] = field(default_factory=set)
    added: dict[Path, tuple[Path, str]] = field(default_factory=dict)


def staging_folder(root: Path) -> Path:
    """On the target's own disk, so that a rename can finish the job."""
    return root / FOLDER / "staging"


def journals(root: Path) -> list[Journal]:
    """Every fix that can be taken back, the latest last."""
    folders = [path.parent for path in (root / FOLDER).glob(f"*/{_FILE}") if path.parent.name.isdecimal()]
    folders.sort(key=lambda folder: int(folder.name))
    return [Journal(root, folder, record) for folder in folders if (record := _read_record(folder))]


def _read_record(folder: Path) -> JournalRecord | None:
    """None if another process has just undone that fix."""
    try:
        return files.read_model(folder / _FILE, _VERSION, JournalRecord)
    except files.DamagedFile as failure:
        summary = "The journal of an earlier fix is damaged."
        remedy = f"To give up undoing that fix, delete {folder}. It holds the files that were replaced."
        raise FindingError(error(Cause.STORE_DAMAGED, summary, *failure.finding.evidence, remedy=remedy)) from None


def sweep(root: Path) -> None:
    """Remove what was staged, and the folder itself once it has no journal."""
    for folder in (root / FOLDER).glob("*"):
        # A folder that has lost its journal may still hold somebody's only copy of a file.
        if folder == staging_folder(root) or not ((folder / _FILE).exists() or any(folder.glob("[0-9]*"))):
            files.remove_tree(folder, must=False)
    with suppress(OSError):
        (root / FOLDER).rmdir()


class Journal:
    def __init__(self, root: Path, folder: Path, record: JournalRecord) -> None:
        self.root, self.folder, self.record = root, folder, record

    @classmethod
    def carry_out(
        cls, root: Path, changes: Changes, steps: Collection[str], packages: Mapping[str, str], progress: Progress
    ) -> None:
        """Make all of the changes, or none."""
        numbers = [int(path.name) for path in (root / FOLDER).glob("*") if path.name.isdecimal()]
        folder = root / FOLDER / str(max(numbers, default=0) + 1)
        journal = cls(root, folder, _describe(root, changes, list(steps), dict(packages)))
        files.make_folder(folder)
        journal._write()
        log.debug("journal %s lists %d files", folder, len(journal.record.entries))
        files.flush_folder(folder.parent)
        files.flush_folder(root)
        try:
            journal._apply(changes, progress)
        except BaseException as failure:
            log.debug("taking the changes back after %r", failure)
            with suppress(OSError):  # The journal then stays, for an undo once the cause is gone.
                journal.take_back()
            raise

    def _write(self) -> None:
        files.write_json(self.folder / _FILE, _VERSION, self.record.model_dump(mode="json"))

    def _place(self, name: str) -> Path:
        return files.long_path(self.root / name)

    def _apply(self, changes: Changes, progress: Progress) -> None:
        record = self.record
        for number, entry in enumerate(record.entries):
            progress.check()
            if entry.old:
                _move(self._place(entry.path), self.folder / str(number))
        log.debug("set aside %d files", sum(entry.old for entry in record.entries))
        for name in sorted(record.emptied, reverse=True):
            with suppress(OSError):
                self._place(name).rmdir()
        for entry in record.entries:
            progress.check()
            if entry.new:
                self._place(entry.path).parent.mkdir(parents=True, exist_ok=True)
                _move(files.long_path(changes.added[self.root / entry.path][0]), self._place(entry.path))
        log.debug("put %d files in place", len(changes.added))
        self._flush()
        record.finished = True
        self._write()
        log.debug("journal %s is finished", self.folder)

    def _flush(self) -> None:
        for folder in {self.folder, *(self._place(entry.path).parent for entry in self.record.entries)}:
            with suppress(FileNotFoundError):
                files.flush_folder(folder)

    def _pending(self) -> Iterator[tuple[JournalEntry, Path | None]]:
        """Each change that may have been made and is not yet taken back, with the file that it set aside."""
        for number, entry in enumerate(self.record.entries):
            saved = self.folder / str(number)
            if not entry.old or os.path.lexists(saved):
                yield entry, saved if entry.old else None

    def changed_since(self) -> list[JournalEntry]:
        """The places that now hold a file which the fix did not put there, and which an undo would destroy."""
        return [
            entry
            for entry, saved in self._pending()
            if not entry.path.endswith(".pyc") and os.path.lexists(place := self._place(entry.path))
            if not _matches(place, entry.new) and not (saved and not self.record.finished and _same(saved, place))
        ]

    def take_back(self, keep: Collection[str] = (), leave: Collection[str] = ()) -> None:
        """Restore every file, but for the paths in `leave`. Those that were added for the packages in `keep` stay."""
        record = self.record
        log.debug("taking back %s, but for %d paths and the packages %s", self.folder, len(leave), sorted(keep))
        if record.finished:
            record.finished = False
            with suppress(OSError):  # A full disk must not prevent what frees it.
                self._write()
        listed = {self._place(entry.path) for entry in record.entries}
        for leftover in filter(os.path.lexists, set(map(_half_copied, listed))):
            leftover.unlink()
        for entry, saved in reversed(list(self._pending())):
            place = self._place(entry.path)
            if entry.path in leave or (entry.package in keep and not saved):
                continue
            for compiled in set(_bytecode_of(place)) - listed:
                compiled.unlink(missing_ok=True)
            if saved:
                place.parent.mkdir(parents=True, exist_ok=True)
                _move(saved, place)
            else:
                files.patiently(partial(place.unlink, missing_ok=True))
        for name in reversed(record.made):
            with suppress(OSError):  # What the user has put there since stays.
                self._place(name).rmdir()
        for name, mode in sorted(record.emptied.items()):
            if name in leave:
                continue
            self._place(name).mkdir(parents=True, exist_ok=True)
            if stat.S_IMODE(self._place(name).stat().st_mode) != mode:
                self._place(name).chmod(mode)
        self._flush()
        (self.folder / _FILE).unlink()
        files.remove_tree(self.folder, must=False)
        log.debug("journal %s is taken back", self.folder)


def _move(source: Path, target: Path) -> None:
    try:
        files.patiently(partial(os.replace, source, target))
    except OSError as failure:
        if failure.errno != errno.EXDEV:
            raise
        _copy_whole(source, target)
    if os.path.lexists(source):  # It was copied, or both were links to one file, between which a rename does nothing.
        files.patiently(source.unlink)


def _copy_whole(source: Path, target: Path) -> None:
    """For a part of the target that is on another disk. The copy is safely there before the original is deleted."""
    copy = _half_copied(target)
    try:
        shutil.copy2(source, copy, follow_symlinks=False)
        if not copy.is_symlink():
            files.patiently(partial(files.flush_file, copy))
        files.rename(copy, target)
    finally:
        copy.unlink(missing_ok=True)


def _half_copied(target: Path) -> Path:
    return target.with_name(".ortdoctor-copy")


def _same(saved: Path, place: Path) -> bool:
    """A move between disks that was interrupted leaves the file at both ends."""
    if saved.is_symlink() or place.is_symlink():
        return saved.is_symlink() and place.is_symlink() and os.readlink(saved) == os.readlink(place)
    return filecmp.cmp(saved, place, shallow=False)


def _bytecode_of(source: Path) -> Iterator[Path]:
    with suppress(OSError):
        for name in os.listdir(source.parent / _BYTECODE) if source.suffix == ".py" else ():
            if name.startswith(f"{source.stem}.") and name.endswith(".pyc"):
                yield source.parent / _BYTECODE / name


def _matches(path: Path, new: tuple[int, int, str] | None) -> bool:
    status = path.lstat()
    if new is None or not stat.S_ISREG(status.st_mode) or status.st_size != new[0]:
        return False
    return status.st_mtime_ns == new[1] or quick_digest(path) == new[2]


def _describe(root: Path, changes: Changes, steps: list[str], packages: dict[str, str]) -> JournalRecord:
    def name(path: Path) -> str:
        return path.relative_to(root).as_posix()

    def above(paths: Collection[Path]) -> set[Path]:
        parents = {path.parent for path in paths}
        return {folder for parent in parents for folder in (parent, *parent.parents) if root in folder.parents}

    touched = {*changes.removed, *changes.added}
    touched |= {compiled for path in touched for compiled in _bytecode_of(path)}
    old = {path for path in touched if os.path.lexists(files.long_path(path))}
    entries = [JournalEntry(path=name(path), old=True) for path in sorted(old - changes.added.keys())]
    for path, (staged, package) in changes.added.items():  # In the caller's order: what starts the rest comes last.
        source = files.long_path(staged)
        files.patiently(partial(files.flush_file, source))
        new = (source.stat().st_size, source.stat().st_mtime_ns, quick_digest(source))
        entries.append(JournalEntry(path=name(path), old=path in old, new=new, package=package))

    needed = above(changes.added)
    compiled_into = {path.parent / _BYTECODE for path in changes.added if path.suffix == ".py"}
    made = [name(folder) for folder in sorted(needed | compiled_into) if not os.path.lexists(folder)]
    emptied = {
        name(folder): stat.S_IMODE(folder.stat().st_mode) for folder in above(old) - needed if not folder.is_symlink()
    }
    return JournalRecord(steps=steps, entries=entries, made=made, emptied=emptied, packages=packages)
