"""Writing files so that a crash leaves the old content or the new, and naming what a failed file operation means."""

from __future__ import annotations

import errno
import json
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ortdoctor import folders, words
from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.findings import Cause, Component, Finding, error
from ortdoctor.standalone.installed import PacksAway
from ortdoctor.standalone.platforms import filesystem

if TYPE_CHECKING:
    from pydantic import BaseModel

_HELD = (32, 33)  # Windows' sharing violation and lock violation.
_LOCK_PATIENCE = 10.0
LONGEST_WINDOWS_PATH = 259
_SET_UP = Action(Command.SETUP)
ANOTHER_DRIVE = Action(Command.SET_FOLDER, purpose="To keep GPU support on another drive")
START_AFRESH = Action(Command.DISCARD_FOLDER, purpose="To do without it, and download it again")

long_path, flush_file, flush_folder = filesystem.long_path, filesystem.flush_file, filesystem.flush_folder

Result = TypeVar("Result")
Stored = TypeVar("Stored", bound="BaseModel")


class DamagedFile(FindingError):
    """A stored file cannot be understood. Unlike one from a newer release, it may be set aside or written anew."""


def patiently(action: Callable[[], Result], patience: float = _LOCK_PATIENCE) -> Result:
    """Retry while Windows reports a lock, since virus scanners hold each new file for a moment."""
    deadline, delay = time.monotonic() + patience, 0.01
    while True:
        try:
            return action()
        except OSError as failure:
            if not filesystem.is_locked(failure) or time.monotonic() > deadline:
                raise
            time.sleep(delay)
            delay = min(delay * 2, 0.5)


def flush_tree(folder: Path, *, contents: bool = True) -> None:
    for parent, _, names in os.walk(long_path(folder)):
        for name in names if contents else ():
            patiently(partial(flush_file, os.path.join(parent, name)))
        flush_folder(Path(parent))


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, writable by this user alone whatever the umask is."""
    if not folder.is_dir():
        if folder.parent != folder:
            make_folder(folder.parent)
        folder.mkdir(0o755, exist_ok=True)


def make_private_folder(folder: Path) -> None:
    make_folder(folder.parent)
    filesystem.make_private(folder, partial(folders.is_exposed, folder))


def make_staging_folder(parent: Path, prefix: str = "") -> Path:
    """A new folder with a name of its own. Unlike one from `tempfile`, on Windows it inherits its parent's access."""
    while True:
        folder = parent / f"{prefix}{os.urandom(4).hex()}"
        with suppress(FileExistsError):
            folder.mkdir(filesystem.PRIVATE_MODE)
            return folder


def rename(source: Path, target: Path) -> None:
    """Move a file or folder into place in one durable step."""
    patiently(lambda: os.replace(source, target))
    flush_folder(target.parent)


def write_atomic(path: Path, content: bytes, mode: int = 0o644) -> None:
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        rename(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, version: int, data: Mapping[str, Any]) -> None:
    write_atomic(path, json.dumps({"version": version, **data}, indent=1).encode())


def read_json(path: Path, version: int) -> dict[str, Any] | None:
    """Read a file that `write_json` wrote; None if there is none.

    Raises a `store-too-new` finding for a later version, and DamagedFile for anything else unreadable.
    """
    try:
        data = json.loads(patiently(path.read_bytes, patience=2))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, RecursionError) as failure:
        raise damaged(path, str(failure)) from failure
    if not isinstance(data, dict) or not isinstance(data.get("version"), int):
        raise damaged(path, "it has no version")
    if data["version"] > version:
        raise too_new(path, data["version"], version)
    return data


def read_model(path: Path, version: int, model: type[Stored]) -> Stored | None:
    """As `read_json`, and content that does not fit the model is damage too."""
    from pydantic import ValidationError

    data = read_json(path, version)
    try:
        return None if data is None else model.model_validate(data)
    except ValidationError as failure:
        raise damaged(path, failure.errors()[0]["msg"]) from failure


def read_table(path: Path, version: int, key: str) -> dict[str, Any]:
    """For a file whose loss costs the user only a question: a damaged one is as none. A newer one still raises."""
    try:
        table = (read_json(path, version) or {}).get(key)
    except DamagedFile:
        return {}
    return table if isinstance(table, dict) else {}


def too_new(path: Path, found: int, known: int) -> FindingError:
    summary = f"{path.name} was written by a newer release, and has been left as it is."
    evidence = f"{path} has format version {found}; this release reads up to {known}"
    remedy, instead = "Update this program.", _other_home("for this release alone")
    return FindingError(error(Cause.STORE_TOO_NEW, summary, evidence, remedy=remedy, at_terminal=instead))


def damaged(path: Path, reason: str) -> DamagedFile:
    summary = f"The stored file {path.name} is damaged."
    return DamagedFile(error(Cause.STORE_DAMAGED, summary, f"{path}: {reason}", action=_SET_UP))


def packs_away(folder: str) -> FindingError:
    away = PacksAway(folder)
    renamed = Action(Command.SET_FOLDER, purpose="If it is in another place now")
    finding = error(Cause.FILE_ACCESS, away.summary, component=Component.STORE)
    return FindingError(finding.advising(away.remedy, renamed, START_AFRESH))


def remove_tree(folder: Path, *, must: bool = True) -> None:
    """Delete a folder with all that is in it, if it is there. Unless it `must` go, what is locked is left."""
    if not must:
        shutil.rmtree(long_path(folder), ignore_errors=True)
        return
    if not os.path.lexists(folder):
        return
    try:
        shutil.rmtree(long_path(folder))
    except PermissionError:
        for parent, _, names in os.walk(long_path(folder)):
            for path in (parent, *(os.path.join(parent, name) for name in names)):
                if not os.path.islink(path):
                    os.chmod(path, stat.S_IRWXU)
        patiently(lambda: shutil.rmtree(long_path(folder)), patience=1)


def file_finding(failure: OSError, folder: Path) -> Finding:
    """Name the cause of a failed file operation in or under `folder`."""
    evidence = f"{failure.filename or folder}: {failure.strerror or failure}"
    if failure.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or getattr(failure, "winerror", None) in (39, 112):
        remedy = "Free some space and try again. What has been downloaded is kept."
        summary = f"The disk that holds {folder} is full."
        return error(Cause.DISK_FULL, summary, evidence, remedy=remedy, action=_way_to_more_room(folder))
    named = filter(None, (failure.filename, failure.filename2))
    held = list(filter(filesystem.is_held, named)) if filesystem.is_locked(failure) else []
    if held or getattr(failure, "winerror", None) in _HELD:
        evidence = f"{held[0]} is open in another program" if held else evidence
        remedy = "Close the programs that use it, or wait for the virus scanner, and try again."
        return error(Cause.IN_USE, "Another program has locked a file.", evidence, remedy=remedy)
    if failure.errno in (errno.ENOENT, errno.EINVAL) and filesystem.is_too_long(failure.filename2 or failure.filename):
        return too_long(failure.filename2 or failure.filename, ours=folders.is_ours(folder))
    if failure.errno == errno.EXDEV:
        summary = f"A file cannot be moved within {folder}, since parts of it are on different file systems."
        evidence = f"{failure.filename} to {failure.filename2}: {failure.strerror}" if failure.filename2 else evidence
        return _ill_placed(folder, summary, evidence, "with no mount or link in it")
    if failure.errno in (errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS):
        lacks = "cannot lock files" if failure.errno == errno.ENOLCK else "lacks something needed, such as file locks"
        summary = f"The file system that holds {folder} {lacks}."
        return _ill_placed(folder, summary, evidence, "on a local disk")
    if failure.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        if failure.errno != errno.EROFS and folders.is_ours(folder) and (foreign := _foreign_store(failure, evidence)):
            return foreign
        remedy = "Make the folder writable for your user, and close any program that is using it."
        finding = error(Cause.FILE_ACCESS, f"{folder} is read-only or not yours to change.", evidence, remedy=remedy)
        return finding.with_terminal_way(_other_home("of your own")) if folders.is_ours(folder) else finding
    return error(Cause.FILE_ACCESS, f"{folder} cannot be used.", evidence, remedy="Check that path and its disk.")


def _foreign_store(failure: OSError, evidence: str) -> Finding | None:
    """If access to ortdoctor's folder was refused because it is somebody else's, the finding that says so."""
    home = folders.home()
    refused = Path(failure.filename) if isinstance(failure.filename, str | Path) else home
    path = next((path for path in (refused, *refused.parents) if os.path.exists(path)), home)
    readable = _can_list(path if os.path.isdir(path) else path.parent)
    if (whose := filesystem.whose_store(home, path, folders.is_within(path, str(home)), readable)) is None:
        return None
    summary, owner, other_way = whose
    action = Action(Command.SETUP, by_hand=other_way)
    remedy, instead = f"Ask this computer's administrator to make {home} yours.", _other_home("of your own")
    return error(Cause.FILE_ACCESS, summary, evidence + owner, remedy=remedy, action=action, at_terminal=instead)


def _can_list(folder: Path) -> bool:
    try:
        os.scandir(folder).close()
    except PermissionError:
        return False
    except OSError:
        pass
    return True


def _other_home(quality: str) -> str:
    return f"Or set ORTDOCTOR_HOME to a folder {quality}."


def _ill_placed(folder: Path, summary: str, evidence: str, quality: str) -> Finding:
    """The lock and the settings stay in our own folder, so moving the packs does not cure that one."""
    if not folders.is_ours(folder):
        remedy = f"Use a folder {quality}."
        return error(Cause.FILE_ACCESS, summary, evidence, remedy=remedy, action=_way_to_more_room(folder))
    remedy = f"Ask this computer's administrator to make it a folder {quality}."
    return error(Cause.FILE_ACCESS, summary, evidence, remedy=remedy, at_terminal=_other_home(quality))


def too_long(path: object, *, ours: bool = True) -> Finding:
    evidence = f"{path} has {len(str(path))} characters"
    if not ours:
        remedy = "Use a folder with a shorter path, or turn on long paths in Windows."
        return error(Cause.FILE_ACCESS, "A path is too long for Windows.", evidence, remedy=remedy)
    summary, remedy = "The path of the folder for GPU support is too long for Windows.", "It needs a shorter one."
    shorter = Action(Command.SET_FOLDER, purpose="To choose one, such as C:\\GPU")
    finding = error(Cause.FILE_ACCESS, summary, evidence, at_terminal="ORTDOCTOR_HOME can name that too.")
    return finding.advising(remedy, shorter, _SET_UP)


@contextmanager
def naming_file_errors(folder: Path) -> Iterator[None]:
    """Turn an OSError into a FindingError."""
    try:
        yield
    except OSError as failure:
        raise FindingError(file_finding(failure, folder)) from failure


def nearest_existing(folder: Path) -> Path:
    """Itself, if not even its drive is there."""
    return next((path for path in (folder, *folder.parents) if os.path.exists(path)), folder)


def free_space(folder: Path) -> int:
    return shutil.disk_usage(nearest_existing(folder)).free


def _way_to_more_room(folder: Path) -> Action | None:
    is_for_packs = folder == folders.packs_home() or folder.parent == folders.packs_home()
    return ANOTHER_DRIVE if is_for_packs else None


def lack_of_space(folder: Path, needed: int) -> Finding | None:
    if (free := free_space(folder)) >= needed:
        return None
    summary = f"There is not enough free space: {words.size(needed)} is needed, and {words.size(free)} is free."
    evidence, remedy = f"on the disk that holds {folder}", "Free some space on that disk."
    return error(Cause.DISK_FULL, summary, evidence, remedy=remedy, action=_way_to_more_room(folder))


def require_space(folder: Path, needed: int) -> None:
    if finding := lack_of_space(folder, needed):
        raise FindingError(finding)
