"""Turns the inputs that a program's Pythons have set aside into .npz files for `model run --inputs`."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from pathlib import Path

from ortdoctor.standalone.watching.record import FAILED_INPUTS, INPUTS

_MOST_KEPT = 10


def trim_captures(records: Path) -> None:
    """Keep the first and the latest, however many processes fail."""
    for path in _set_aside(records, FAILED_INPUTS)[_MOST_KEPT // 2 : -_MOST_KEPT // 2]:
        with suppress(OSError):
            path.unlink()


def save_captures(records: Path, folder: Path, dead: set[int]) -> tuple[Path, ...]:
    """Those of calls that failed, then of calls in which the processes `dead` ended. Raises OSError."""
    trim_captures(records)
    cut_short = [path for path in _set_aside(records, INPUTS) if int(path.name.partition("-")[0]) in dead]
    saved = []
    for source in _set_aside(records, FAILED_INPUTS) + cut_short[-_MOST_KEPT:]:
        target = _new_file(folder)
        try:
            _convert(source, target)
            saved.append(target)
        except (ValueError, EOFError):  # Its process ended while it was being written.
            target.unlink()
    return tuple(saved)


def _set_aside(records: Path, suffix: str) -> list[Path]:
    dated = []
    for path in records.glob(f"*{suffix}"):
        with suppress(OSError):
            dated.append((path.stat().st_mtime_ns, path))
    return [path for _, path in sorted(dated)]


def _new_file(folder: Path) -> Path:
    number = 0
    while True:
        number += 1
        path = folder / f"inputs-{time.strftime('%Y%m%d-%H%M%S')}-{number}.npz"
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)
            return path


def _convert(source: Path, target: Path) -> None:
    """`numpy.savez` takes names as keywords, and a model's input may be called `file`."""
    import zipfile

    import numpy

    with source.open("rb") as file, zipfile.ZipFile(target, "w") as archive:
        for name in json.loads(file.readline()):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                numpy.save(member, numpy.load(file))
