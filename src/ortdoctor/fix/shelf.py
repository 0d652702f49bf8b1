"""Keeps links to what a fix has put into a build's output, for the scripts that put it there again.

.ortdoctor-libraries/runtime/     goes beside ONNX Runtime
                     program/     goes beside the program, if the loader looks only there
                     serves/HASH  an empty file for the SHA-256 of each ONNX Runtime that these files suit

So a project that moves on to another release is never put back on the earlier one.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ortdoctor.app_kinds import SHELF, Lasting
from ortdoctor.download.sources import sha256_of
from ortdoctor.facts.target import OrtBuild, Target
from ortdoctor.fix.staging import StagingArea


def stage_shelf(
    target: Target, build: OrtBuild, lasting: Lasting, libraries: Mapping[str, Path], stage: StagingArea
) -> None:
    """After the app's own changes have been staged. `libraries` are those that the provider will use, by name."""
    assert target.app and build.core
    shelf, added = target.app.root / SHELF, dict(stage.changes.added)
    was = sha256_of(build.core).upper()
    if not (shelf / "serves" / was).exists():  # What is there was for another release.
        stage.changes.removed.update(path for path in shelf.glob("*/*") if not path.is_dir())
    parts = {"runtime": build.folder}
    if not target.platform.embeds_search_paths and target.app.home != build.folder:
        parts["program"] = target.app.home
    for part, folder in parts.items():
        kept = {place.name: staged for place, (staged, _) in added.items() if place.parent == folder}
        # Those of an earlier fix are kept on. The user's own are not, since a clean would then delete them.
        earlier = (name for name in libraries if os.path.exists(shelf / part / name) and os.path.exists(folder / name))
        stage.link_all({name: folder / name for name in earlier} | kept, shelf / part)
    real_core = build.folder / build.core.resolve().name
    becomes = added.get(build.core) or added.get(real_core)
    for digest in {was, sha256_of(becomes[0]).upper() if becomes else was}:
        stage.write(shelf / "serves" / digest, b"")
    stage.write(shelf / ".gitignore", b"*\n")
    for path, text in lasting.scripts.items():
        stage.write(path, text.encode())
