"""The stored list of apps. Readers need no lock, and writers take turns."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ortdoctor import files, folders
from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.apps import AppCondition, AppState, Basis, KnownApp, Prospects
from ortdoctor.findings import Cause, Finding, error, warning
from ortdoctor.trace import log

if TYPE_CHECKING:  # `apps list` has no time for it.
    from ortdoctor.facts.target import Target

_VERSION = 1
_PATIENCE = 10.0
_Value = TypeVar("_Value")


def runtime_of(target: Target) -> Path | None:
    """The folder by which an app is known, however it was named. A fix does not change it. None if it has no ORT."""
    build, python = target.build, target.python
    if python:
        held = [*([build.folder] if build else []), *(found.distribution.folder for found in target.ort_packages)]
        folder = next((above for place in held for above in place.parents if above in python.sites), None)
    elif target.app and build and build.folder.is_relative_to(target.app.root):
        folder = build.folder.parent if build.folder.name == "capi" else build.folder
    else:  # It has none in its own folders, or none that is a file of its own.
        folder = target.app.home if target.app else None
    return folder and Path(os.path.realpath(folder))


class Register:
    """The apps as they were stored when this was made. Raises FindingError for a file that is newer or refused."""

    def __init__(self) -> None:
        self.file = _file()
        self.apps: list[KnownApp] = []
        self.damage: Finding | None = None  # With this, `apps` has the entries that could still be read.
        for entry in self._entries():
            try:
                self.apps.append(_from_stored(entry))
            except (KeyError, TypeError, ValueError, AttributeError, OverflowError, OSError):
                self._note_damage("an entry cannot be read")

    def _entries(self) -> list[Any]:
        try:
            with files.naming_file_errors(folders.home()):
                stored = files.read_json(self.file, _VERSION)
        except files.DamagedFile:
            stored = {}
        entries = [] if stored is None else stored.get("apps")
        if isinstance(entries, list):
            return entries
        self._note_damage("it holds no list of apps")
        return []

    def _note_damage(self, reason: str) -> None:
        action = Action(Command.APPS_SCAN, purpose="To set it aside and find the apps again")
        self.damage = error(
            Cause.STORE_DAMAGED, "The list of apps is damaged.", f"{self.file}: {reason}", action=action
        )

    @property
    def was_ever_written(self) -> bool:
        return os.path.exists(self.file)

    def with_runtime(self, runtime: Path | None) -> KnownApp | None:
        return next((app for app in self.apps if app.runtime == runtime), None)

    def put(self, app: KnownApp) -> None:
        """In place of any entry with its path or its ONNX Runtime."""
        self.apps = [*(known for known in self.apps if known.runtime != app.runtime and known.path != app.path), app]

    def _save(self) -> None:
        if self.damage:
            copy = self.file.with_name(f"damaged-{time.time_ns()}.json")
            shutil.copyfile(self.file, copy)
            summary = "The list of apps was damaged, and has been written anew with all that could be read."
            self.damage = warning(Cause.STORE_DAMAGED, summary, f"the damaged file is kept as {copy}")
        files.write_json(self.file, _VERSION, {"apps": list(map(_to_stored, self.apps))})


@contextmanager
def changing_register() -> Iterator[Register]:
    """A fresh view, which is stored at the end. Raises FindingError if it cannot be."""
    import filelock  # Only writers pay for it.

    home, folder = folders.home(), _file().parent
    with files.naming_file_errors(home):
        files.make_private_folder(home)
        files.make_private_folder(folder)
        lock = filelock.FileLock(folder / "lock", timeout=_PATIENCE, mode=0o600)
        try:
            held = lock.acquire()
        except (filelock.Timeout, NotImplementedError) as failure:
            remedy = "Let any other window or command finish, and try again."
            finding = error(Cause.IN_USE, "The list of apps cannot be locked.", str(failure), remedy=remedy)
            raise FindingError(finding) from failure
        with held:
            register = Register()
            yield register
            register._save()
            for leftover in folder.glob(".*.tmp"):  # Of a writer that was killed.
                with suppress(OSError):
                    leftover.unlink()


@contextmanager
def if_possible() -> Iterator[None]:
    """For what other commands note in passing. A list that cannot be read or written must not fail them."""
    try:
        yield
    except (FindingError, InputError, OSError) as failure:
        log.debug("the list of apps is left as it is: %s", failure)


def _file() -> Path:
    """In a folder of its own, since the store's writers hold another lock, and clear the top of half-written files."""
    return folders.home() / "apps" / "apps.json"


def _to_stored(app: KnownApp) -> dict[str, Any]:
    step = app.condition.step
    condition = app.condition._asdict() | {"step": step and step.to_json()}
    cure, refusal = app.prospects.cure, app.prospects.refusal
    prospects = app.prospects._asdict() | {"cure": cure and cure.to_json(), "refusal": refusal and refusal.to_json()}
    places = {"path": str(app.path), "runtime": str(app.runtime)}
    return app._asdict() | places | {"condition": condition, "prospects": prospects}


def _from_stored(entry: Mapping[str, Any]) -> KnownApp:
    seen = entry["condition"]
    condition = AppCondition(
        AppState(seen["state"]),
        _of(str, seen["reason"]),
        None if seen["step"] is None else _action(seen["step"]),
        _of(str, seen["advice"]),
        Basis(seen["basis"]),
        _time(seen["time"]),
        _of(bool, seen["by_choice"]),
        None if seen.get("cause") is None else Cause(seen["cause"]),
    )
    return KnownApp(
        _of(str, entry["name"]),
        Path(_path(entry["path"])),
        _of(str, entry["kind"]),
        None if entry["app_kind"] is None else _of(str, entry["app_kind"]),
        Path(_path(entry["runtime"])),
        None if entry["ort_version"] is None else _of(str, entry["ort_version"]),
        condition,
        tuple(map(_path, _of(list, entry["depends_on"]))),
        _of(str, entry["fingerprint"]),
        _prospects(entry["prospects"]) if "prospects" in entry else Prospects(),
    )


def _prospects(stored: Mapping[str, Any]) -> Prospects:
    return Prospects(
        _of(bool, stored["cpu_build"]),
        None if stored["cure"] is None else _action(stored["cure"]),
        _of(bool, stored["has_gpu"]),
        None if stored["obstacle"] is None else Cause(stored["obstacle"]),
        _of(str, stored["machine"]),
        None if stored["refusal"] is None else _finding(stored["refusal"]),
        tuple(map(_path, _of(list, stored["downloads"]))),
    )


def _finding(stored: Mapping[str, Any]) -> Finding:
    finding = Finding.from_json(stored)
    for text in (finding.summary, finding.remedy, finding.advice, *finding.evidence, *(finding.page or ())):
        _of(str, text)
    for action in stored["actions"]:
        _action(action)
    return finding


def _of(kind: type[_Value], value: object) -> _Value:
    """By hand, since importing pydantic would double the time of `apps list`."""
    if not isinstance(value, kind):
        raise TypeError(value)
    return value


def _path(value: object) -> str:
    text = _of(str, value)
    if b"\0" in os.fsencode(text) or not os.path.isabs(text):
        raise ValueError(value)
    return text


def _time(value: object) -> float | None:
    if value is None:
        return None
    time.localtime(seconds := _of(float, value))  # Raises unless it is a time.
    return seconds


def _action(stored: Mapping[str, Any]) -> Action:
    action = Action.from_json(stored)
    for word in (*action.arguments, action.purpose):
        _of(str, word)
    return action
