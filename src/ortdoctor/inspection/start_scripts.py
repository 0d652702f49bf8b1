"""The start scripts that lie in an app's folder, and what the launchers of an app say about it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ortdoctor.errors import InputError
from ortdoctor.facts.target import CpuSetting
from ortdoctor.inspection.python_choice import distinct_pythons
from ortdoctor.platforms import this_platform
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers import PROVIDERS
from ortdoctor.standalone.providers.particulars import GPU_WORDS

if TYPE_CHECKING:
    from ortdoctor.inspection.launchers.trail import Invocation, Trail

_ENDINGS = (".sh", ".bat", ".cmd", ".ps1")
_STARTS = re.compile(r"start|run|launch|webui|gui|serve|(?<![a-z])(?:app|go|main|open|cpu|gpu)(?![a-z])", re.IGNORECASE)
_OTHER_JOB = re.compile(
    r"install|update|upgrade|setup|build|download|tensorboard|docker|macos|benchmark"
    r"|(?<![a-z])(?:tests?|lint|docs?|clean|train|export|convert|cmd|mac|wsl)(?![a-z])",
    re.IGNORECASE,
)
_MOST_SCRIPTS, _MOST_UNNAMED = 16, 3


def follow(file: Path, environment: Mapping[str, str]) -> Trail | None:
    from ortdoctor.inspection.launchers import follow_launcher  # Most targets have none, and no time for the import.

    return follow_launcher(file, environment)


def trail_of(file: Path, environment: Mapping[str, str]) -> Trail | None:
    """As `follow`, but None for a launcher that is refused, where something else may still tell."""
    with suppress(InputError):
        return follow(file, environment)
    return None


def is_named_as_start(file: Path) -> bool:
    return bool(_STARTS.search(file.name)) or file.stem.lower() == file.parent.name.lower()


def likely_starts(disk: Disk, folder: Path, endings: tuple[str, ...] = _ENDINGS) -> list[str]:
    """The names, of those with such an ending, that a person would take for the app's start."""
    scripts = [name for name in disk.names(folder) if name.lower().endswith(endings) and not _OTHER_JOB.search(name)]
    named = [name for name in scripts if is_named_as_start(folder / name)]
    return named[:_MOST_SCRIPTS] or (scripts if len(scripts) <= _MOST_UNNAMED else [])


def start_scripts(disk: Disk, folder: Path, environment: Mapping[str, str]) -> list[Trail]:
    """Those that a person would take for one, without any that another only calls."""
    read = (trail_of(folder / name, environment) for name in likely_starts(disk, folder))
    trails = [trail for trail in read if trail and trail.final_launches()]
    # What run_cpu.bat calls is the other way to start the app, and no mere part of it.
    parts = {file for trail in trails if not _is_named(trail, "cpu") for file in trail.files if file != trail.file}
    return [trail for trail in trails if trail.file not in parts] or trails


def launches_of(trails: Sequence[Trail]) -> list[Invocation]:
    """Where some keep to the CPU and some do not, only the latter."""
    launches = [launch for trail in trails for launch in trail.final_launches()]
    free = [launch for launch in launches if launch.python and not (launch.ambient or launch.cpu_settings)]
    return free or launches


def starts(launch: Invocation, python: Path | None) -> bool:
    """Whether it may be of that Python, or with None of an app that has no Python."""
    if python is None or launch.app:
        return python is None and launch.app is not None
    return launch.python is None or launch.ambient or len(distinct_pythons([launch.python, python])) == 1


def cpu_settings_of(trail: Trail, python: Path | None) -> tuple[CpuSetting, ...]:
    """Nothing, unless every way through the launcher keeps the app on the CPU."""
    launches = [launch for launch in trail.final_launches() if starts(launch, python)]
    settings = [launch.cpu_settings for launch in launches]
    return tuple(dict.fromkeys(setting for some in settings for setting in some)) if all(settings) else ()


def site_flag_of(trail: Trail, python: Path | None) -> CpuSetting | None:
    """Nothing, unless every way through the launcher gives its Python such a flag."""
    flags = [launch.site_flag for launch in trail.final_launches() if starts(launch, python)]
    return flags[0] if flags and all(flags) else None


def gpu_twin(trail: Trail, others: Sequence[Trail]) -> Path | None:
    """Another script that starts the same app, and does not keep it on the CPU."""
    entries = {(launch.entry, launch.app) for launch in trail.final_launches()}
    for other in sorted(others, key=lambda other: (other.file.suffix != trail.file.suffix, len(other.file.name))):
        free = {(launch.entry, launch.app) for launch in other.final_launches() if not launch.cpu_settings}
        is_named = _is_named(trail, "cpu") or _is_named(other, GPU_WORDS)
        if free and other.file != trail.file and not other.obstacle and (is_named or free & entries):
            return other.file
    return None


def _is_named(trail: Trail, pattern: str) -> bool:
    return bool(re.search(pattern, trail.file.name, re.IGNORECASE))


def shared_variables(launches: Sequence[Invocation], environment: Mapping[str, str]) -> dict[str, str]:
    """The `search_variables` that all of these set alike."""
    first, *others = [search_variables(launch, environment) for launch in launches] or [{}]
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


def provider_variables(launches: Sequence[Invocation]) -> dict[str, str]:
    """Those that steer a provider, as the first of these sets them.

    One that hides every GPU is left out. It has its own finding, and in a proof it would pass for a driver's fault.
    """
    hiding = {one.text.partition("=")[0] for launch in launches[:1] for one in launch.cpu_settings if one.hides_gpu}
    names = [name for provider in PROVIDERS for name in provider.builds.variables if name not in hiding]
    return {name: launch.variables[name] for launch in launches[:1] for name in names if name in launch.variables}


def search_variables(launch: Invocation, environment: Mapping[str, str]) -> dict[str, str]:
    """Those by which the launcher changes where packages and libraries are looked for, or steers a provider."""
    own, folder = launch.variables, launch.variables["PWD"]
    variables = {"PYTHONNOUSERSITE": own["PYTHONNOUSERSITE"]} if "PYTHONNOUSERSITE" in own else {}
    variables |= provider_variables([launch])
    for name in own.keys() & {"PYTHONPATH", this_platform().search_variable}:
        entries = [os.path.normpath(os.path.join(folder, entry)) for entry in own[name].split(os.pathsep) if entry]
        inherited = [environment.get(name, "")] if name == "PATH" else []
        variables[name] = os.pathsep.join([*entries, *inherited])
    return variables
