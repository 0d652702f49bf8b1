"""Which folders of a target a fix may change, and where it keeps its journal."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ortdoctor import files, words
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.target import Distribution, Interpreter, Target, TargetKind, recorded_files
from ortdoctor.findings import Cause, error
from ortdoctor.inspection.builds import C_LIBRARY
from ortdoctor.inspection.environments import SITE_NAMES, is_environment
from ortdoctor.platforms.loader.disk import Disk


def site_of(target: Target, python: Interpreter) -> Path | None:
    """Where packages go: beside the ONNX Runtime in use, unless that belongs to another environment."""
    beside = target.build.site if target.build and not python.overlay else None
    if beside and beside.is_relative_to(python.prefix):
        return beside
    if beside and beside.name == "site-packages" and target.kind is TargetKind.INTERPRETER and not python.path_file:
        anothers = str(beside) in _python_path(target) or any(map(is_environment, beside.parents[1:3]))
        return python.site_packages if anothers else beside  # Installed with `pip --user`.
    return python.site_packages


def wheel_folders(target: Target, python: Interpreter, project: str) -> dict[str, Path]:
    """Where each kind of file in a wheel goes, under the names that wheels use."""
    site, base = site_of(target, python), root_of(target)
    assert site is not None
    if site.is_relative_to(base / "local"):  # The Python of Debian or Fedora.
        base /= "local"
    scripts, headers = base / target.platform.venv_scripts, base / target.platform.venv_headers / project
    return {"purelib": site, "platlib": site, "scripts": scripts, "headers": headers, "data": base}


def recorded_paths(*distributions: Distribution) -> set[Path]:
    """The files that they installed."""
    disk = Disk(fold_case=False)
    paths = (owner.folder.parent / name for owner in distributions for name in recorded_files(disk, owner))
    return {Path(os.path.normpath(path)) for path in paths}


def hook_folder(python: Interpreter, site: Path) -> Path:
    """Python reads .pth files in its own site-packages, not in a folder that is merely listed on its path."""
    listed = python.path_file or site.name.lower() not in SITE_NAMES
    return python.site_packages or site if listed else site


def on_one_disk(first: Path, second: Path) -> bool:
    """Neither need exist yet."""
    return files.nearest_existing(first).stat().st_dev == files.nearest_existing(second).stat().st_dev


def _python_path(target: Target) -> list[str]:
    entries = {**os.environ, **target.start_variables}.get("PYTHONPATH", "").split(os.pathsep)
    return [os.path.abspath(entry) for entry in entries if entry]


def _root_of_site(target: Target, python: Interpreter, site: Path | None) -> Path:
    if site is None or site.is_relative_to(python.prefix):
        return python.prefix
    return target.platform.prefix_of_site(site)


def root_of(target: Target) -> Path:
    """The folder that holds every file which a fix changes."""
    if target.python:
        return _root_of_site(target, target.python, site_of(target, target.python))
    assert target.app is not None
    return target.app.root


def possible_roots(target: Target) -> list[Path]:
    """Where a journal may be. An interrupted fix can have moved the very files that `root_of` goes by."""
    python = target.python
    if target.app:  # The same app may have been given by another of its folders.
        nearer = (target.app.home, target.subject, *([target.build.folder] if target.build else []))
        return list(dict.fromkeys([target.app.root, *(one for one in nearer if one.is_relative_to(target.app.root))]))
    others = [_root_of_site(target, python, site) for site in python.sites] if python else []
    return list(dict.fromkeys([root_of(target), *(others if target.kind is TargetKind.INTERPRETER else ())]))


def refuse_outside(target: Target, folders: Iterable[Path]) -> None:
    """Raises FindingError if changing files in these folders would reach out of the target, as through a link.

    An environment's site-packages is its own, on whichever disk it lies.
    """
    root, python = root_of(target), target.python
    site = site_of(target, python) if python else None
    own = [os.path.realpath(folder) for folder in (root, site, python and python.site_packages) if folder]
    for folder in sorted(folders):
        real = Path(os.path.realpath(folder))
        if not (folder.is_relative_to(root) and any(map(real.is_relative_to, own))):
            way = (step for step in (folder, *folder.parents) if root in step.parents)
            link = next(filter(Path.is_symlink, way), folder)
            summary = f"The fix would have to change {real}, which is outside {root}."
            remedy = f"Nothing was changed. Replace the link {link} with a copy of its folder, and try again."
            raise FindingError(error(Cause.FILE_ACCESS, summary, f"{link} leads there", remedy=remedy))


def refuse_neighbour(target: Target) -> None:
    """Raises InputError for a program whose only sign of ONNX Runtime is in the folder of another app beside it."""
    program, build = target.program, target.build
    if target.python or not (program and build) or program.path != target.subject:
        return
    if any(map(C_LIBRARY.fullmatch, program.imports + program.delay_imports)):
        return  # The loader's own search has led there.
    for folder in (build.folder, *build.folder.parents):
        marks = (folder / "_internal", folder / f"{folder.name}.exe")
        is_app = any(map(os.path.exists, marks)) or os.path.isfile(folder / folder.name)
        if is_app and program.path.parent in folder.parents:
            raise InputError(
                f"The ONNX Runtime in {folder} belongs to another app than {program.path.name}. "
                "To mend that app, give its folder. A program that is packed into one file has to be built again."
            )


def refuse_managed(target: Target) -> None:
    """Raises InputError for a Python whose packages belong to the system's package manager (PEP 668)."""
    python = target.python
    if python and python.managed_by:
        make = words.command(python.executable, "-m", "venv", ".venv")
        raise InputError(
            f"{python.executable} is externally managed ({python.managed_by}), so its packages are not ours to "
            f"change. Make a virtual environment with `{make}` and fix that, "
            "or use `ortdoctor setup` and `ortdoctor run`."
        )
