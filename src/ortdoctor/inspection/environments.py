"""What the folders of a Python environment are called, and how one is told from any other folder."""

from __future__ import annotations

import os
from pathlib import Path

SITE_NAMES = ("site-packages", "dist-packages")
USUAL_NAMES = (".venv", "venv", "env", ".conda")  # Of a project's environment.
MARKS = ("pyvenv.cfg", "conda-meta", "python.exe")  # An environment has one of them at its top.


def is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in MARKS)


def is_venv(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg")


def is_conda(folder: Path) -> bool:
    return os.path.isdir(folder / "conda-meta")
