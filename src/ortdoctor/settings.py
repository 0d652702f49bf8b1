"""The settings file: the package index and the proxy. People may edit it, and it may hold passwords.

The chosen GPU and the place of the packs are not in it. They change only with a test or a move, and are the store's.
"""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ortdoctor import files, folders
from ortdoctor.actions import Action, Command
from ortdoctor.addresses import Address, index_address, proxy_address
from ortdoctor.errors import InputError
from ortdoctor.files import DamagedFile
from ortdoctor.findings import Cause, error
from ortdoctor.text_files import read_text

_VERSION = 1
_LARGEST = 2**16
_CHECKS: dict[str, Callable[[Address], Address]] = {"index_url": index_address, "proxy": proxy_address}


@dataclass(frozen=True)
class NetworkSettings:
    """Each is empty where pip's or the system's counts."""

    index_url: str = field(default="", repr=False)
    proxy: str = field(default="", repr=False)

    @classmethod
    def checked(cls, **typed: str) -> NetworkSettings:
        """Raises InputError."""
        return cls(**{name: str(_CHECKS[name](Address.split(text))) for name, text in typed.items()})


def settings_file() -> Path:
    """It has a folder of its own, which stays private however an editor saves the file."""
    return folders.home() / "settings" / "settings.json"


def read_settings() -> NetworkSettings:
    """Raises FindingError for a file that cannot be understood: going round the user's proxy would be worse."""
    stored = _read()
    typed = {name: stored[name] for name in _CHECKS if stored.get(name) is not None}
    try:
        if name := next((name for name, text in typed.items() if not isinstance(text, str)), None):
            raise InputError(f"{name} must be text, in double quotes.")
        return NetworkSettings.checked(**typed)
    except InputError as failure:
        raise _damaged(str(failure)) from None


def change_settings(**typed: str) -> Path | None:
    """Other keys stay. A damaged file is set aside, and its new path returned. Raises InputError or FindingError."""
    checked, path, aside = NetworkSettings.checked(**typed), settings_file(), None
    with files.naming_file_errors(path.parent):
        try:
            read_settings()
        except DamagedFile:
            names = (path.with_name(f"settings.damaged-{number}.json") for number in itertools.count(1))
            files.rename(path, aside := next(name for name in names if not os.path.lexists(name)))
        stored = _read() | {"version": _VERSION} | {name: getattr(checked, name) for name in typed}
        for folder in (folders.home(), path.parent):
            files.make_private_folder(folder)
        files.write_atomic(path, json.dumps(stored, indent=1).encode(), mode=0o600)
    return aside


def _read() -> dict[str, Any]:
    path = settings_file()
    try:
        with files.naming_file_errors(path.parent):
            text = read_text(path, _LARGEST) if os.path.lexists(path) else ""
        stored = json.loads(text.strip() or "{}")
    except json.JSONDecodeError as failure:
        raise _damaged(f"line {failure.lineno}: {failure.msg}") from None  # Not chained: it holds the text.
    except (ValueError, RecursionError) as failure:
        raise _damaged(str(failure)) from None
    if not isinstance(stored, dict) or not isinstance(version := stored.get("version", _VERSION), int):
        raise _damaged("it is not a list of settings with a version number")
    if version > _VERSION:
        raise files.too_new(path, version, _VERSION)
    return stored


def _damaged(reason: str) -> DamagedFile:
    summary, remedy = "The settings file cannot be understood.", "Correct the file. It has been left as it is."
    anew = Action(Command.RESET_NETWORK, purpose="To set it aside and start with no index or proxy")
    return DamagedFile(error(Cause.STORE_DAMAGED, summary, f"{settings_file()}: {reason}", remedy=remedy, action=anew))
