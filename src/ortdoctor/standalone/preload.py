"""Loads NVIDIA's libraries when a program imports onnxruntime, which would not find them by itself.

`ortdoctor fix` copies this into an environment as the package `_ortdoctor_preload`, with the two modules that it
imports, and `ortdoctor_preload.pth` starts it. It needs nothing else. To take it out, run `ortdoctor fix --undo` on the
environment, or delete that .pth file.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # This runs at every start of Python, so it imports nothing that is not loaded already.
if TYPE_CHECKING:
    from collections.abc import Sequence

_SITE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIST, _LIST_VERSION = os.path.join(_SITE, "ortdoctor_preload.json"), 1


class _Watcher:
    """An entry of `sys.meta_path` that finds nothing, and only notices what is being imported."""

    def __init__(self) -> None:
        self.done = False

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        # `capi` is sought only once onnxruntime runs, not when a program merely asks whether it is installed.
        if name in ("onnxruntime.capi", "torch") and not self.done:
            try:
                self.done = _load(None if name == "torch" else list(path or ()))
            except (OSError, ValueError, LookupError, TypeError, ImportError) as failure:
                self.done = True
                if sys.stderr:
                    advice = f"Run: ortdoctor check {sys.prefix}"
                    print(f"ortdoctor: NVIDIA's libraries were not all loaded ({failure}). {advice}", file=sys.stderr)


def install() -> None:
    """Python reads a virtual environment's .pth files twice."""
    if not any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Watcher())


def _load(package: list[str] | None) -> bool:
    """`package` is the path of the onnxruntime that is starting, or None for PyTorch. Tells whether it was time."""
    import json

    with open(_LIST, "rb") as file:
        listed = json.load(file)
    if listed["version"] > _LIST_VERSION:
        raise ValueError(f"{_LIST} is of a later version")
    if package is None and not listed["before_torch"]:
        return False
    # Another ONNX Runtime, such as a pack under `ortdoctor run`, brings libraries of its own.
    if package is not None and _real(os.path.join(_SITE, listed["package"])) not in map(_real, package):
        return False

    from . import native, pytorch

    paths = [os.path.normpath(os.path.join(_SITE, name)) for name in listed["libraries"]]
    torch = pytorch.torch_folder()
    if torch and pytorch.torch_cuda(torch):  # It may have been installed after the fix.
        with open(os.path.join(torch, "version.py"), "rb") as file:
            over_torch = file.read().decode("latin-1") == listed.get("over_torch")
        kept = [path for path in paths if over_torch and "cudnn" in os.path.basename(path)]
        paths = pytorch.prefer_torch([path for path in paths if path not in kept], torch) + kept
    native.load_libraries(_still_needed([path for path in paths if os.path.isfile(path)], native.loaded_libraries()))
    return True


def _real(path: str) -> str:
    return os.path.normcase(os.path.realpath(path))


def _still_needed(paths: list[str], loaded: list[str]) -> list[str]:
    """Without what the process has from elsewhere. If it has begun with another cuDNN, that one is left whole."""
    needed, mixed = [], False
    for path in paths:
        name = os.path.basename(path).lower()
        copies = [one for one in loaded if os.path.basename(one).lower().startswith(name)]
        mixed = mixed or ("cudnn" in name and any(_real(one) != _real(path) for one in copies))
        if not copies or _real(path) in map(_real, copies):  # On Windows, its folder must still go on the search path.
            needed.append(path)
    return [path for path in needed if not (mixed and "cudnn" in os.path.basename(path))]
