"""Chooses the app's own among the Pythons of a project."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ortdoctor import words
from ortdoctor.errors import InputError
from ortdoctor.inspection.environments import is_venv
from ortdoctor.inspection.interpreters import read_installation
from ortdoctor.inspection.managers.conda import environment_named, is_base
from ortdoctor.platforms import platform_of_name
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.python_layouts import executable_in, prefix_of

_HOLDS_ORT = re.compile("onnxruntime|sherpa_onnx", re.IGNORECASE)
_OF_A_DOWNLOAD = re.compile(r"(?<=.)(?:-(?:main|master|[\d.]+)|\.git)$")  # As GitHub names the folder in a zip file.
_MOST_LISTED = 10


def has_ort(python: Path, environment: Mapping[str, str] | None = None) -> bool:
    """Without an `environment`, only its own packages count. A fix that was interrupted may have moved ORT away."""
    disk = Disk(fold_case=platform_of_name(python.name).folds_case)
    variables = {"PYTHONNOUSERSITE": "1"} if environment is None else environment
    interpreter = read_installation(disk, python, variables).interpreter
    installed = any(_HOLDS_ORT.match(name) for site in interpreter.sites for name in disk.names(site))
    return installed or any(name.startswith(".ortdoctor") for name in disk.names(interpreter.prefix))


def is_conda_itself(python: Path) -> bool:
    return is_base(prefix_of(python))


def distinct_pythons(pythons: Iterable[Path]) -> list[Path]:
    """One of each folder: `python` and `python3` in an environment are the same."""
    found: dict[str, Path] = {}
    for python in pythons:
        found.setdefault(os.path.realpath(python.parent), python)
    return list(found.values())


def likeliest(pythons: Sequence[Path]) -> list[Path]:
    """Those with ORT. Failing that, all but conda's own and those that another was made from."""
    pythons = distinct_pythons(pythons)
    if len(pythons) < 2:
        return pythons
    made = [python for python in pythons if is_venv(python.parent.parent)]
    bases = {read_installation(Disk(fold_case=False), python, {}).program.parent for python in made}
    apps = [one for one in pythons if one in made or not (is_conda_itself(one) or one.parent.resolve() in bases)]
    return list(filter(has_ort, pythons)) or apps or pythons


def namesake_note(folder: Path, environment: Mapping[str, str]) -> str:
    """The end of an error, if conda has an environment of the app's name. That is too weak a sign to act on."""
    name = _OF_A_DOWNLOAD.sub("", folder.name)
    prefixes = (environment_named(Disk(fold_case=False), one, environment) for one in (name, name.lower()))
    python = next((python for prefix in prefixes if prefix and (python := executable_in(prefix))), None)
    if python is None or is_conda_itself(python):
        return ""
    return f" Conda has an environment of the same name. If the app runs in that, give this:{listed([python])}"


def the_one(pythons: Sequence[Path], given: Path) -> Path | None:
    """Raises InputError if there are several."""
    if len(pythons) > 1:
        raise InputError(
            f"{given} has several Pythons, and nothing tells which the app uses. Give one of these:{listed(pythons)}"
        )
    return pythons[0] if pythons else None


def listed(pythons: Sequence[Path]) -> str:
    return words.lines_to_copy(*words.first_few(map(str, pythons), _MOST_LISTED))
