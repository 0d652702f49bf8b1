"""The start-up files that make a fix last. `standalone/preload.py` runs them, and `inspection.preloads` reads them."""

from __future__ import annotations

import json
import os
from pathlib import Path

from ortdoctor.children import STANDALONE
from ortdoctor.diagnosis.static.moves import own_release
from ortdoctor.facts.target import Target
from ortdoctor.fix.locations import root_of
from ortdoctor.fix.plan import FixWork
from ortdoctor.fix.staging import StagingArea
from ortdoctor.inspection.preloads import HOOK, LIST, LIST_VERSION, PACKAGE
from ortdoctor.providers.fix_rules import Aim
from ortdoctor.standalone import preload

# A second record of that choice, from which it is renewed if the list is lost.
PREFERS_GPU = f"{PACKAGE}/prefers-gpu.txt"


def _route_settings(target: Target, work: FixWork) -> dict[str, object] | None:
    earlier = target.python and target.python.steering
    if work.route:
        device, made_for = work.route.device, own_release(target)
    elif earlier:
        device, made_for = earlier.device, earlier.made_for
    else:
        return None
    sessions = {"redirects": work.steers >= Aim.GPU, "prefer_gpu": work.steers is Aim.PREFER_GPU}
    return {**sessions, "device": device, "made_for": made_for}


def stage_hook(target: Target, site: Path, package: Path, work: FixWork, stage: StagingArea) -> None:
    """`package` is the folder of the onnxruntime that the libraries are for. They must have been staged already."""
    root = root_of(target)

    def portable(path: Path) -> str:
        """Relative within the environment, so that it can be moved."""
        return Path(os.path.relpath(path, site)).as_posix() if path.is_relative_to(root) else str(path)

    added = {place: staged for place, (staged, _) in stage.changes.added.items()}
    listed = {
        "version": LIST_VERSION,
        "libraries": list(map(portable, work.rules.preloads(work.libraries, added))),
        "package": portable(package),
        "before_torch": False,
        "unusable": work.rules.unusable_providers(target),
        "route": _route_settings(target, work),
        **work.rules.startup_settings(target),
    }
    outdated = (site / PACKAGE / name for name in preload.FILES_OF_FIRST_RELEASE if name not in preload.FILES)
    stage.changes.removed.update(filter(os.path.isfile, outdated))  # Or they would make a damaged copy look whole.
    for name, source in preload.FILES.items():
        stage.write(site / PACKAGE / name, (STANDALONE / source).read_bytes())
    if work.steers is Aim.PREFER_GPU:
        stage.write(site / PREFERS_GPU, b"This environment was fixed with --prefer-gpu.\n")
    elif os.path.isfile(site / PREFERS_GPU):
        stage.changes.removed.add(site / PREFERS_GPU)
    stage.write(site / LIST, json.dumps(listed, indent=1).encode())
    switch_on(site, stage)


def switch_on(site: Path, stage: StagingArea) -> None:
    stage.write(site / HOOK, f"import {PACKAGE}; {PACKAGE}.install()\n".encode())
