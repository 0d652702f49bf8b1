"""The compiled files that Python leaves in a pack. No manifest lists them, yet a damaged one breaks every import."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ortdoctor import files
from ortdoctor.children import run_helper
from ortdoctor.facts.recipe import Fault


def _compiled(folder: Path, since: float = 0.0) -> Iterator[str]:
    for parent, _, names in os.walk(files.long_path(folder)):
        for name in names if os.path.basename(parent) == "__pycache__" else ():
            with suppress(OSError):  # A running program may be replacing it.
                if os.stat(path := os.path.join(parent, name)).st_mtime >= since:
                    yield path


def has_bytecode(folder: Path) -> bool:
    return any(_compiled(folder))


def bytecode_faults(folder: Path, python: Path, since: float = 0.0) -> list[Fault]:
    """Of the files written from `since` on. Their format is private to a release, so `python` must be the pack's."""
    if not (paths := list(_compiled(folder, since))):
        return []
    run = run_helper("which_bytecode", {"paths": paths}, timeout=60, python=python)
    damaged = [event["path"] for event in run.events if event["event"] == "damaged"]
    if run.status is not None and not run.last("done") and (fatal := run.last("reading")):
        damaged.append(fatal["path"])
    root = files.long_path(folder)
    return [Fault(Path(path).relative_to(root).as_posix(), "is cut short or damaged") for path in damaged]


def clear_bytecode(folder: Path) -> None:
    """Python makes them anew."""
    for path in list(_compiled(folder)):
        Path(path).unlink(missing_ok=True)
