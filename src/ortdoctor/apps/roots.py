"""Where a scan begins if it is given no folder."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs
import psutil

from ortdoctor.apps.caches import is_left_out, lies_in_a_cache
from ortdoctor.apps.places import PLACES, expanded
from ortdoctor.apps.sweep import SIGN
from ortdoctor.inspection.managers import conda, pipenv
from ortdoctor.machine.pythons import active_environment
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.text_files import read_text

# The settings in which Pinokio and Stability Matrix name a folder of the user's choice: the file, and the key.
_SETTINGS = (
    ("~/.pinokio/config.json", "home"),
    ("$APPDATA/StabilityMatrix/library.json", "LibraryPath"),
    ("~/.config/StabilityMatrix/library.json", "LibraryPath"),
)
_LONGEST_FILE = 1 << 20
# What a portable app has at its top.
_PORTABLE = ("python_embeded", "python_embedded", "installer_files", "venv", ".venv", "_internal", "onnxruntime.dll")


def usual_places() -> list[Path]:
    own = (platformdirs.user_desktop_dir(), platformdirs.user_downloads_dir(), platformdirs.user_documents_dir())
    active = active_environment()
    managed = [*conda.listed_environments(Disk(fold_case=False), os.environ), *pipenv.homes(os.environ)]
    places = (*map(str, managed), str(active or ""), *_settings(), *_on_drives(), *own, *map(expanded, PLACES))
    # A user with no home folder is given the root.
    return [Path(place) for place in places if _is_a_folder(place) and Path(place).parent != Path(place)]


def loaded_runtimes() -> Iterator[Path]:
    """ORT's files that running programs have loaded, as far as this user may see."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError, RuntimeError):  # The last is psutil's for a process that ends meanwhile.
            loaded = (mapped.path for mapped in process.memory_maps())
            paths = [Path(path) for path in loaded if SIGN.fullmatch(os.path.basename(path))]
            yield from (path for path in paths if not lies_in_a_cache(path))


def _is_a_folder(place: str) -> bool:
    return Path(place).is_absolute() and os.path.isdir(place)


def _settings() -> Iterator[str]:
    for place, key in _SETTINGS:
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            yield str(json.loads(read_text(Path(expanded(place)), _LONGEST_FILE))[key])


def _on_drives() -> Iterator[str]:
    """Portable apps at most two levels down on Windows' fixed drives, which are too large to search whole."""
    drives = [part.mountpoint for part in psutil.disk_partitions() if "fixed" in part.opts.split(",")]
    near = [folder for drive in drives for folder in _subfolders(drive)]
    for folder in (*near, *(below for top in near for below in _subfolders(top))):
        if any(os.path.lexists(os.path.join(folder, name)) for name in _PORTABLE):
            yield folder


def _subfolders(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in entries if entry.is_dir() and not is_left_out(folder, entry.name)]
    return []
