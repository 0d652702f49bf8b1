"""Tells what kind of thing a path is, and where its program and its packages are."""

from __future__ import annotations

import errno
import os
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, NoReturn

from ortdoctor.binaries.frozen import is_one_file_build
from ortdoctor.binaries.library import FOR_MACOS, BadBinary, read_library
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.target import StartScript
from ortdoctor.findings import Cause, error
from ortdoctor.inspection.apps import App, packed_app, project_of_file, where_search_stopped
from ortdoctor.inspection.builds import is_native_file
from ortdoctor.inspection.environments import is_environment
from ortdoctor.inspection.interpreters import PYTHON_NAME, Installation, read_installation
from ortdoctor.inspection.pyenv import behind_shim
from ortdoctor.inspection.python_choice import namesake_note
from ortdoctor.inspection.resolving import Resolved, TargetFinder
from ortdoctor.inspection.start_scripts import follow
from ortdoctor.platforms import platform_of_format, platform_of_name, platform_of_wheel, this_platform
from ortdoctor.platforms.loader.disk import Disk

_WHAT_TO_GIVE = "Give an app's folder or start script, a virtual or conda environment, or a Python interpreter."


def absolute_target(given: str | os.PathLike[str]) -> Path:
    """Raises InputError unless it exists. A bare name such as `python3` is looked up on PATH."""
    text = os.fspath(given)
    if not text or "\0" in text:
        raise InputError(f"The target is not a path. {_WHAT_TO_GIVE}")
    if not os.path.lexists(text) and PYTHON_NAME.fullmatch(text):
        text = shutil.which(text) or text
    path = Path(os.path.abspath(os.path.expanduser(text)))
    try:
        if stat.S_ISDIR(os.stat(path).st_mode):
            os.listdir(path)
    except PermissionError as failure:
        remedy = "Run the check as a user who may read it."
        raise FindingError(
            error(Cause.FILE_ACCESS, f"{path} cannot be read.", str(failure), remedy=remedy)
        ) from failure
    except OSError as failure:
        if failure.errno == errno.ELOOP:
            raise InputError(f"{text} is a link that leads back to itself.") from failure
        if not (os.path.islink(path) and PYTHON_NAME.fullmatch(path.name)):  # That one has a finding of its own.
            missing = isinstance(failure, FileNotFoundError | NotADirectoryError)
            raise InputError(f"{text} does not exist." if missing else f"{text}: {failure.strerror}.") from failure
    return path


class Located(NamedTuple):
    found: Installation | App
    disk: Disk
    subject: Path  # The folder or the program that it was found by.
    start: StartScript | None


def locate(path: Path, environment: Mapping[str, str]) -> Located:
    finder = TargetFinder(path, environment)
    found, subject, start = _resolve(finder, path, environment)
    if isinstance(found, App):
        disk = finder.disk if found.platform.folds_case else Disk(fold_case=False)
        disk.unreadable = finder.disk.unreadable
        return Located(found, disk, subject, start)
    variables = {**environment, **(start.variables if start else {})}
    # A script in the place of an environment's Python wraps that Python, and leads to no other.
    is_wrapped = found != path and any(map(is_environment, found.parents[:2]))
    executable = found if is_wrapped else _real_python(found, variables)
    disk = Disk(fold_case=platform_of_name(executable.name).folds_case)
    return Located(read_installation(disk, executable, variables), disk, subject, start)


def _resolve(finder: TargetFinder, path: Path, environment: Mapping[str, str]) -> Resolved:
    file = path / "kernel.json" if os.path.isfile(path / "kernel.json") else path
    if os.path.isdir(file):
        return finder.in_folder(path) or _refuse_folder(finder, path, environment)
    if project := project_of_file(path):
        return _resolve(finder, project, environment)
    if PYTHON_NAME.fullmatch(path.name):
        return Resolved(path, path)
    may_launch = file.suffix.lower() == ".exe" or not finder.disk.sound_library(file)
    if may_launch and (trail := follow(file, environment)):
        return finder.behind(trail)
    if not packed_app(path):
        _require_binary(path)
        _refuse_one_file_build(path)
    if found := finder.of_program(path):
        return found
    if file_read := finder.disk.sound_library(path):
        made_for = platform_of_format(file_read.format).of_file(file_read)
        if not (file_read.any_cpu or made_for.shares_processor_with(this_platform())):
            raise InputError(f"{path} is for {made_for.describe()}, and there is no ONNX Runtime beside it.")
    raise InputError(
        f"There is no ONNX Runtime beside {path}, other than in folders that have a program of their own. "
        "If it starts one of those, give that folder."
    )


def _refuse_folder(finder: TargetFinder, folder: Path, environment: Mapping[str, str]) -> NoReturn:
    disk = finder.disk
    for name in disk.names(folder):
        _refuse_one_file_build(folder / name)
    unseen = "".join(f" {place} cannot be read." for place in list(disk.unreadable)[:3])
    unseen += where_search_stopped(disk, folder) or finder.limit_note
    instead = namesake_note(folder, environment) or f" {_WHAT_TO_GIVE}"
    raise InputError(f"There is no Python and no ONNX Runtime in {folder}.{unseen}{instead}")


def _real_python(path: Path, environment: Mapping[str, str]) -> Path:
    try:
        if not os.path.isfile(path):
            return path
        with open(path, "rb") as file:
            script = file.read(2) == b"#!"
    except OSError:
        return path
    if script:
        if chosen := behind_shim(path, environment):
            return chosen
        question = f'{path.name} -c "import sys; print(sys.executable)"'
        raise InputError(f"{path} is a script that starts another Python. Give the path that this prints: {question}")
    return path


def _refuse_one_file_build(path: Path) -> None:
    if is_one_file_build(path):
        raise InputError(
            f"{path} is a one-file PyInstaller build. Its libraries are packed inside it, where they cannot be checked "
            "or mended. Build it with --onedir and give that folder, or give the environment that it was built from."
        )


def _require_binary(path: Path) -> None:
    if is_native_file(path.name):
        return  # Damage to ORT's own files is a finding.
    if made_for := platform_of_wheel(path.name):
        raise InputError(
            f"{path} is a wheel for {made_for.describe()}. Install it on such a computer, and give that environment."
        )
    try:
        read_library(path)
    except BadBinary as failure:
        if failure.reason == FOR_MACOS:
            raise InputError(f"{path} is for macOS, which ortdoctor cannot check or mend.") from failure
        raise InputError(f"{failure}. {_WHAT_TO_GIVE}") from failure
    except OSError as failure:
        raise InputError(f"{path} cannot be read: {failure.strerror}.") from failure
