"""Works out which Python one of pyenv's shims would start, without running it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.versions import version_numbers


def behind_shim(shim: Path, environment: Mapping[str, str]) -> Path | None:
    """None if it is no shim of pyenv's, or if no chosen version has that command."""
    disk = Disk(fold_case=False)
    match = re.search(r'^export PYENV_ROOT="([^"\n\0]+)"', disk.text(shim), re.MULTILINE)
    if match is None:
        return None
    root = Path(match[1])
    for version in (*_chosen_versions(disk, root, environment), "system"):
        if version == "system":
            entries = filter(None, environment.get("PATH", "").split(os.pathsep))
            places = [Path(entry) for entry in entries if os.path.basename(entry.rstrip("/")) != "shims"]
        elif installed := _installed_as(disk, root, version):
            places = [root / "versions" / installed / "bin"]
        else:
            continue
        for command in (place / shim.name for place in places):
            if os.path.isfile(command):
                return command.absolute() if disk.sound_library(command) else None
    return None


def _chosen_versions(disk: Disk, root: Path, environment: Mapping[str, str]) -> list[str]:
    if named := environment.get("PYENV_VERSION"):
        return named.split(":")
    start = Path(os.path.abspath(environment.get("PYENV_DIR") or os.curdir))
    local = (folder / ".python-version" for folder in (start, *start.parents))
    lines = disk.text(next(filter(os.path.isfile, local), root / "version")).splitlines()
    return [line.split()[0] for line in lines if line.strip() and not line.lstrip().startswith("#")]


def _installed_as(disk: Disk, root: Path, version: str) -> str | None:
    """`3.11` stands for the newest 3.11 that is installed."""
    if disk.descend(root / "versions", version):
        return version
    fitting = (name for name in disk.names(root / "versions") if re.fullmatch(rf"{re.escape(version)}(\.\d+)+", name))
    return max(fitting, key=version_numbers, default=None)
