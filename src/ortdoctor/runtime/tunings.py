"""Keeps the results of `model tune`. `standalone/tunings.py` reads them."""

from __future__ import annotations

import hashlib
import os
import platform
from contextlib import suppress
from pathlib import Path

from ortdoctor import files, folders
from ortdoctor.errors import InputError
from ortdoctor.progress import Progress
from ortdoctor.standalone import tunings
from ortdoctor.standalone.platforms import hardware
from ortdoctor.standalone.tunings import NoTuning, StoredTuning

_KEPT = 100


def computer_mark(progress: Progress | None = None) -> str:
    """Changes with the GPUs, their drivers and the processor. It asks the drivers, in a helper."""
    import psutil

    from ortdoctor.machine.survey import survey  # It takes pydantic, which an untuned Session does without.

    found = survey(progress)
    processor = platform.machine(), hardware.processor_name(), len(psutil.Process().cpu_affinity())
    facts = found.gpus_and_drivers, [npu.key for npu in found.npus], hardware.driver_marks(), processor
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]


def _folder() -> Path:
    return folders.home() / tunings.FOLDER


def _path(name: str) -> Path:
    return _folder() / f"{name}.json"


def cache_of(name: str) -> Path:
    """Holds a folder for each pack that keeps what it has compiled for the model."""
    return _folder() / name


def stored(name: str) -> StoredTuning | None:
    with suppress(NoTuning):
        return tunings.read(str(_path(name)))
    return None


def _names() -> list[str]:
    """The latest first."""
    with suppress(OSError):
        return [path.stem for path in sorted(_folder().glob("*.json"), key=os.path.getmtime, reverse=True)]
    return []


def any_stored() -> bool:
    return bool(_names())


def any_chosen() -> bool:
    return any(tuning.chosen for name in _names() if (tuning := stored(name)))


def store(name: str, tuning: StoredTuning) -> None:
    """Raises FindingError if it cannot be written, or a newer release has written that result."""
    with files.naming_file_errors(_folder()):
        files.read_table(_path(name), tunings.VERSION, "raced")
        files.make_private_folder(_folder())
        files.write_json(_path(name), tunings.VERSION, tuning.to_json())
    for old in _names()[_KEPT:]:
        forget(old)


def forget(name: str) -> None:
    if stored(name):
        with suppress(OSError):
            _path(name).unlink()
        drop_unused_caches(name)


def choose(name: str, chosen: bool) -> None:
    """For the apps that the window starts."""
    if (tuning := stored(name)) is None:
        raise InputError("This result is no longer stored. Try the model again.")
    store(name, tuning._replace(chosen=chosen))


def drop_unused_caches(name: str) -> None:
    tuning = stored(name)
    used = {value for set_up in (tuning.set_ups if tuning else ()) for value in set_up.provider_options.values()}
    with suppress(OSError):
        for cache in cache_of(name).iterdir():
            if str(cache) not in used:
                files.remove_tree(cache, must=False)
        cache_of(name).rmdir()
