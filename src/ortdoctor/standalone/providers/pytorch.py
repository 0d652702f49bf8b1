"""Lets a program's own PyTorch keep its CUDA libraries.

A process holds one library of each name, and PyTorch refuses a cuDNN older than the one it was built with. So where
PyTorch ships a library that a pack has too, PyTorch's copy is the one to load.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder


def torch_folder() -> str | None:
    spec = getattr(sys.modules.get("torch"), "__spec__", None) or PathFinder.find_spec("torch")
    return os.path.dirname(spec.origin) if spec and spec.origin else None


def _version_file() -> str:
    """The text that identifies the PyTorch that an import would give, if any. It is not imported."""
    folder = torch_folder()
    if folder is None:
        return ""
    try:
        with open(os.path.join(folder, "version.py"), "rb") as file:
            return file.read().decode("latin-1")
    except OSError:
        return ""


def torch_cuda() -> str | None:
    """The CUDA version that it was built for, such as "12.8"."""
    for line in _version_file().splitlines():
        name, _, value = line.partition("=")
        if name.partition(":")[0].strip() == "cuda" and value.strip() != "None":
            return value.strip().strip("'\"")
    return None


def facts() -> dict[str, str | None]:
    """What the choice of a pack has to know of it."""
    return {"torch_cuda": torch_cuda()}


def is_cudnn(path: str) -> bool:
    return "cudnn" in os.path.basename(path).lower()


def _shipped_with(folder: str) -> dict[str, str]:
    """Windows builds hold their libraries in torch/lib; Linux builds use NVIDIA's wheels beside them."""
    nvidia = os.path.join(os.path.dirname(folder), "nvidia")
    wheels = sorted(os.listdir(nvidia)) if os.path.isdir(nvidia) else []
    found: dict[str, str] = {}
    for place in [os.path.join(folder, "lib"), *(os.path.join(nvidia, wheel, "lib") for wheel in wheels)]:
        for name in sorted(os.listdir(place)) if os.path.isdir(place) else []:
            found.setdefault(name, os.path.join(place, name))
    return found


def prefer_torch(libraries: list[str]) -> list[str]:
    """`libraries` with PyTorch's copies in place of ours."""
    folder = torch_folder()
    return prefer(libraries, _shipped_with(folder) if folder and torch_cuda() else {})


def prefer(libraries: list[str], theirs: dict[str, str]) -> list[str]:
    """`theirs` has the path for each name. cuDNN's parts must match, so it is swapped as a whole."""
    has_cudnn = any(is_cudnn(name) and name in theirs for name in map(os.path.basename, libraries))
    chosen = []
    for path in libraries:
        name = os.path.basename(path)
        if name in theirs:
            chosen.append(theirs[name])
        elif not (has_cudnn and is_cudnn(name)):
            chosen.append(path)
    return chosen


def for_start_up(libraries: list[str], over_torch: str | None, loaded: list[str]) -> list[str]:
    """What the start-up hook is to load. Our cuDNN stands in only for that of the PyTorch that `over_torch` names."""
    kept = list(filter(is_cudnn, libraries)) if over_torch and over_torch == _version_file() else []
    chosen = prefer_torch([path for path in libraries if path not in kept]) + kept
    # What the process has from elsewhere is left out. If it has begun with another cuDNN, that one is left whole.
    needed, mixed = [], False
    for path in filter(os.path.isfile, chosen):
        name = os.path.basename(path).lower()
        copies = [other for other in loaded if os.path.basename(other).lower().startswith(name)]
        same = [os.path.normcase(os.path.realpath(copy)) == os.path.normcase(os.path.realpath(path)) for copy in copies]
        mixed = mixed or (is_cudnn(name) and not all(same))
        if any(same) or not copies:  # On Windows, its folder must still go on the search path.
            needed.append(path)
    return [path for path in needed if not (mixed and is_cudnn(path))]
