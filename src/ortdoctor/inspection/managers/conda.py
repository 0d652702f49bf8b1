"""Conda's environments by name, and the one that a project's environment.yml names. Mamba's are the same."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from ortdoctor.inspection.environments import is_conda
from ortdoctor.inspection.managers.settings import folder_named, home_folder, read_yaml, setting, text_setting
from ortdoctor.platforms.loader.disk import Disk

_USUAL_BASES = ("miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".local/share/mamba")


def environments(disk: Disk, project: Path, variables: Mapping[str, str]) -> list[Path]:
    file = disk.find(project, "environment.yml") or disk.find(project, "environment.yaml")
    document = read_yaml(disk, file) if file else None
    name, prefix = text_setting(document, "name"), text_setting(document, "prefix")
    if name and (named := environment_named(disk, name, variables)):
        return [named]
    return [folder_named(prefix, project, variables)] if prefix else []


def environment_named(disk: Disk, name: str, variables: Mapping[str, str], base: Path | None = None) -> Path | None:
    """`base` is the installation that is asked, if that is known."""
    bases = [*filter(None, [base]), *_bases(variables)]
    if name in ("base", "root"):
        return next(filter(is_conda, bases), None)
    stores = (*_chosen_stores(disk, variables, bases), *(folder / "envs" for folder in bases))
    listed = (folder for folder in listed_environments(disk, variables) if folder.name == name)
    places = (*(store / name for store in stores), home_folder(variables) / ".conda/envs" / name, *listed)
    return next(filter(is_conda, places), None)


def listed_environments(disk: Disk, variables: Mapping[str, str]) -> list[Path]:
    """Those that conda has noted for this user. Some may be gone."""
    lines = disk.text(home_folder(variables) / ".conda" / "environments.txt").splitlines()
    return [Path(line.strip()) for line in lines if line.strip()]


def is_base(folder: Path) -> bool:
    """Whether it is conda's own installation, which is seldom an app's environment."""
    return is_conda(folder) and any(os.path.exists(folder / name) for name in ("condabin", "envs", "_conda.exe"))


def _bases(variables: Mapping[str, str]) -> Iterator[Path]:
    yield from map(Path, filter(None, map(variables.get, ("MAMBA_ROOT_PREFIX", "CONDA_ROOT"))))
    if program := variables.get("CONDA_EXE"):
        yield Path(program).parent.parent
    for folder in filter(None, (home_folder(variables), *map(variables.get, ("LOCALAPPDATA", "PROGRAMDATA")), "/opt")):
        yield from (Path(folder, name) for name in (*_USUAL_BASES, "conda"))


def _chosen_stores(disk: Disk, variables: Mapping[str, str], bases: list[Path]) -> Iterator[Path]:
    home = home_folder(variables)
    for name in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"):
        yield from map(Path, filter(None, variables.get(name, "").split(os.pathsep)))
    files = [folder / ".condarc" for folder in (home, home / ".conda", home / ".config/conda", *bases)]
    for file in filter(None, (variables.get("CONDARC"), home / ".mambarc", *files)):
        stores = setting(read_yaml(disk, Path(file)), "envs_dirs")
        if isinstance(stores, list):
            yield from (folder_named(store, home, variables) for store in stores if isinstance(store, str))
