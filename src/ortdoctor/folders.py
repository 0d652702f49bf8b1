"""Where ortdoctor's own data is: the user's folder, and the files that ship with the program."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """The one folder that holds this user's packs, settings, history and logs."""
    override = os.environ.get("ORTDOCTOR_HOME")
    if override:
        return Path(os.path.abspath(os.path.expanduser(override)))
    return platformdirs.user_data_path("ortdoctor", appauthor=False)


def shipped(name: str) -> Path:
    """The `packs` or `assets` folder: inside the package when installed, beside `src` in a checkout."""
    package = Path(__file__).resolve().parent
    installed = package / "data" / name
    return installed if installed.is_dir() else package.parent.parent / name
