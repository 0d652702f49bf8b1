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


def torch_cuda(folder: str) -> str | None:
    """The CUDA version that this PyTorch was built for, such as "12.8", read without importing it."""
    try:
        with open(os.path.join(folder, "version.py"), encoding="utf-8") as file:
            lines = file.read().splitlines()
    except (OSError, ValueError):
        return None
    for line in lines:
        name, _, value = line.partition("=")
        if name.partition(":")[0].strip() == "cuda" and value.strip() != "None":
            return value.strip().strip("'\"")
    return None


def _shipped_with(folder: str) -> dict[str, str]:
    """Windows builds hold their libraries in torch/lib; Linux builds use NVIDIA's wheels beside them."""
    nvidia = os.path.join(os.path.dirname(folder), "nvidia")
    wheels = sorted(os.listdir(nvidia)) if os.path.isdir(nvidia) else []
    found: dict[str, str] = {}
    for place in [os.path.join(folder, "lib"), *(os.path.join(nvidia, wheel, "lib") for wheel in wheels)]:
        for name in sorted(os.listdir(place)) if os.path.isdir(place) else []:
            found.setdefault(name, os.path.join(place, name))
    return found


def prefer_torch(libraries: list[str], folder: str) -> list[str]:
    """`libraries` with PyTorch's copies in place of ours. cuDNN's parts must match, so it is swapped as a whole."""
    theirs = _shipped_with(folder)
    has_cudnn = any("cudnn" in name and name in theirs for name in map(os.path.basename, libraries))
    chosen = []
    for path in libraries:
        name = os.path.basename(path)
        if name in theirs:
            chosen.append(theirs[name])
        elif not (has_cudnn and "cudnn" in name):
            chosen.append(path)
    return chosen
