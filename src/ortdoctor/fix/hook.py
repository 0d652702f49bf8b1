"""The start-up files that make a fix last. `standalone/preload.py` runs them, and `inspection.preloads` reads them."""

from __future__ import annotations

import json
import os
from pathlib import Path

from ortdoctor.children import STANDALONE
from ortdoctor.facts.target import Target
from ortdoctor.fix.locations import root_of
from ortdoctor.fix.staging import StagingArea
from ortdoctor.inspection.preloads import HOOK, LIST, LIST_VERSION
from ortdoctor.providers.nvidia.inventory import need_of, torch_cudnn_is_spoiled
from ortdoctor.standalone import preload

PACKAGE = "_ortdoctor_preload"


def is_damaged(site: Path) -> bool:
    forms = preload.FILES, preload.FILES_OF_FIRST_RELEASE
    is_whole = any(all(os.path.isfile(site / PACKAGE / name) for name in names) for names in forms)
    return os.path.exists(site / HOOK) and not is_whole


def stage_hook(target: Target, site: Path, package: Path, libraries: list[Path], stage: StagingArea) -> None:
    """`package` is the folder of the onnxruntime that the libraries are for."""
    root = root_of(target)

    def portable(path: Path) -> str:
        """Relative within the environment, so that it can be moved."""
        return Path(os.path.relpath(path, site)).as_posix() if path.is_relative_to(root) else str(path)

    for name, source in preload.FILES.items():
        stage.write(site / PACKAGE / name, (STANDALONE / source).read_bytes())
    spoiled = target.torch if torch_cudnn_is_spoiled(target) else None
    listed = {
        "version": LIST_VERSION,
        "libraries": list(map(portable, libraries)),
        "package": portable(package),
        "before_torch": bool(spoiled) or _torch_is_misled(target),
        # The text that identifies this PyTorch. One that is installed later keeps its own cuDNN.
        "over_torch": spoiled and (spoiled.folder / "version.py").read_bytes().decode("latin-1"),
    }
    stage.write(site / LIST, json.dumps(listed, indent=1).encode())
    stage.write(site / HOOK, f"import {PACKAGE}; {PACKAGE}.install()\n".encode())


def _torch_is_misled(target: Target) -> bool:
    """Whether the search path has a cuDNN that PyTorch would get in place of its own."""
    own = target.torch and target.torch.cudnn_folder
    if own is None:
        return False
    loads = [load for load in target.loads if (need_of(load.name) or ("",))[0] == "cudnn"]
    paths = [path for load in loads if load.library for path in (load.library.path, *load.hidden)]
    rivals = {os.path.realpath(path.parent) for path in paths if os.path.exists(own / path.name)}
    return bool(rivals - {os.path.realpath(own)})
