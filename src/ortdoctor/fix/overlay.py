"""An ONNX Runtime that no installer owns, in the start-up file's own folder, where it outlasts any sync or upgrade."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ortdoctor.download.wheel_sources import project_of
from ortdoctor.facts.requirements import Pins
from ortdoctor.facts.target import Distribution, Interpreter, Target
from ortdoctor.fix.locations import recorded_paths
from ortdoctor.fix.plan import FixWork, Route
from ortdoctor.fix.staging import StagingArea
from ortdoctor.inspection.distributions import installer_of
from ortdoctor.inspection.preloads import RUNTIME
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.standalone.installed import PACK_FILE, PACK_VERSION

# Files from which a project's packages are installed again, by an installer or by the app's own launcher.
_PROJECT_FILES = (
    *("*.lock", "pylock*.toml", "pyproject.toml", "requirements*.txt", "Pipfile", "environment*.y*ml"),
    *("*.sh", "*.bat", "*.cmd", "*.ps1", "install*.py", "launch*.py"),
)
_KEEP_THEIR_OWN_RECORDS = ("conda", "poetry", "pdm")


def who_would_undo(target: Target, python: Interpreter, leaving: Sequence[Distribution], coming: str) -> str | None:
    """What would bring these packages back if a release of the project `coming` took their place, in words."""
    if not leaving:
        return None
    disk, pins = Disk(fold_case=False), Pins(target, without=(package.name for package in leaving))
    for package in leaving:
        if package.name != coming and (pin := next(iter(pins.on(package.name)), None)):
            return f"{pin.by} requires {pin.name}"
        installer = installer_of(package)
        if installer.lower().startswith(_KEEP_THEIR_OWN_RECORDS):
            return f"{installer} installed {package.name}"
    if any((python.prefix / "conda-meta").glob("onnxruntime-*.json")):
        return "conda has a record of onnxruntime"
    named = (path for path in _project_files(target, python) if "onnxruntime" in disk.text(path).lower())
    return next((f"{path.name} names onnxruntime" for path in named), None)


def in_overlay(work: FixWork, route: Route) -> FixWork:
    """The same work, with every installed ONNX Runtime left as it is."""
    wheels = work.not_from_store
    replaced = tuple(old for old in work.removed if old.name in map(project_of, wheels))
    return replace(work, removed=replaced, wheels=wheels, runtime=None, route=route, hook=True)


def _project_files(target: Target, python: Interpreter) -> Iterator[Path]:
    # A portable app has its Python one or two folders down, and its code at the top or in a folder beside that.
    beside = Disk(fold_case=False).subfolders(python.prefix.parent) if python.path_file else ()
    for folder in dict.fromkeys((target.folder, *python.prefix.parents[:2], *beside)):
        for pattern in _PROJECT_FILES:
            yield from sorted(folder.glob(pattern))


def stage_route(python: Interpreter, site: Path, route: Route, stage: StagingArea) -> None:
    """`site` holds the start-up file."""
    folder = site / RUNTIME
    overlay = folder / "site"
    stage.changes.removed.update(path for path in overlay.rglob("*") if not path.is_dir())
    for members in stage.stored(route.overlay).values():
        stage.link_all(members, overlay)
    if route.pinned:
        home = route.pinned.folder.parent
        for source in sorted(filter(os.path.isfile, recorded_paths(route.pinned))):
            if source.is_relative_to(home) and source.suffix != ".pyc":
                stage.link(source, [overlay / source.relative_to(home)])
    spec = {
        "id": "fix",
        "provider": route.provider,
        "ort_version": route.version,
        "plugin": route.plugin and route.plugin.model_dump(mode="json"),
        "options": dict(route.options),
    }
    description = {"version": PACK_VERSION, "spec": spec, "abi": python.abi, "libraries": []}
    stage.write(folder / PACK_FILE, json.dumps(description, indent=1).encode())
