"""Works out how an app's user starts it, from the files that it has. Nothing is run."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ortdoctor.facts.machine import Vendor
from ortdoctor.facts.starting import StartCommand
from ortdoctor.facts.target import Target
from ortdoctor.inspection import entry_points
from ortdoctor.inspection import start_scripts as scripts
from ortdoctor.inspection.environments import is_environment
from ortdoctor.inspection.interpreters import PYTHON_NAME
from ortdoctor.platforms import this_platform
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.standalone.providers.particulars import GPU_WORDS

_MOST_OFFERED = 8


class Ways(NamedTuple):
    sure: StartCommand | None  # None where there is no way, or real doubt.
    offered: tuple[StartCommand, ...]  # All that its user might choose, the likeliest first.


def ways_to_start(
    path: Path, target: Target | None, environment: Mapping[str, str], makers: Callable[[], Sequence[Vendor]]
) -> Ways:
    """`target` is what `path` was read as, if it could be. `makers` gives those of this computer's GPUs."""
    disk = Disk(fold_case=this_platform().folds_case)
    is_folder = os.path.isdir(path)
    folder = path if is_folder else path.parent
    if PYTHON_NAME.fullmatch(path.name) and not is_folder:
        folder = target.python.prefix if target and target.python else folder
    elif not is_folder and _starts_something(disk, path, environment):
        return Ways(StartCommand.of_file(path), (StartCommand.of_file(path),))
    best, others = ([], []) if is_environment(folder) else _scripts(disk, folder, target, environment, makers)
    groups = [
        entry_points.Candidates(list(map(StartCommand.of_file, best))),
        *entry_points.of_app(disk, folder, target),
    ]
    likeliest, is_telling = next((group for group in groups if group.ways), groups[0])
    offered = [*(way for group in groups for way in group.ways), *map(StartCommand.of_file, others)]
    sure = likeliest[0] if is_telling and len(likeliest) == 1 else None
    by_command: dict[tuple[str, ...], StartCommand] = {}
    for way in offered:  # Two that differ only in their folder would look the same.
        by_command.setdefault(way.words, way)
    return Ways(sure, tuple(by_command.values())[:_MOST_OFFERED])


def _starts_something(disk: Disk, file: Path, environment: Mapping[str, str]) -> bool:
    if library := disk.sound_library(file):
        return library.is_program
    if file.name == "kernel.json":  # It names a Python, for a notebook to start.
        return False
    return file.suffix.lower() in entry_points.RUN_BY or scripts.trail_of(file, environment) is not None


def _scripts(
    disk: Disk,
    folder: Path,
    target: Target | None,
    environment: Mapping[str, str],
    makers: Callable[[], Sequence[Vendor]],
) -> tuple[list[Path], list[Path]]:
    """Those between which nothing decides, and then all."""
    endings = this_platform().launcher_endings
    files = [folder / name for name in scripts.likely_starts(disk, folder, endings)]
    trails = {file: trail for file in files if (trail := scripts.trail_of(file, environment))}
    python = target.python.executable if target and target.python else None

    def starts_the_app(file: Path) -> bool:
        launches = trails[file].final_launches() if file in trails else []
        return any(target is None or scripts.starts(launch, python) for launch in launches)

    def is_for_the_cpu(file: Path) -> bool:
        return _says(file, "cpu") or (file in trails and bool(scripts.cpu_settings_of(trails[file], python)))

    def is_called_by_another(file: Path) -> bool:
        callers = (other for other in trails if other != file and not is_for_the_cpu(other))
        return any(file in trails[other].files for other in callers)

    def is_for_our_gpu(file: Path) -> bool:
        return any(_says(file, maker) for maker in makers())

    merits: tuple[Callable[[Path], bool], ...] = (  # The weightiest first.
        starts_the_app,
        lambda file: not is_for_the_cpu(file),
        lambda file: not is_called_by_another(file),
        lambda file: _names_a_maker(file) and is_for_our_gpu(file),
        lambda file: not _names_a_maker(file) or is_for_our_gpu(file),
        lambda file: _says(file, GPU_WORDS),
    )
    best = [file for file in files if starts_the_app(file) or scripts.is_named_as_start(file)]
    for preferred in merits:
        if len(best) > 1:
            best = list(filter(preferred, best)) or best
    plainest = min(best, key=lambda file: (len(file.stem), endings.index(file.suffix.lower())), default=None)
    if plainest and all(file.stem.lower().startswith(plainest.stem.lower()) for file in best):
        best = [plainest]  # The others are its variants, as run_gpu_lowvram.bat is of run_gpu.bat.
    return best, files


def _names_a_maker(file: Path) -> bool:
    return any(_says(file, maker) for maker in Vendor if maker is not Vendor.OTHER)


def _says(file: Path, pattern: str) -> bool:
    return bool(re.search(pattern, file.stem, re.IGNORECASE))
