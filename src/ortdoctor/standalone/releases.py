"""Compares a pack's ONNX Runtime with the one that a program's environment holds."""

from __future__ import annotations

import re
import sys
from importlib.machinery import ModuleSpec, PathFinder

from .installed import InstalledPack


def feature_release(version: str) -> tuple[int, ...]:
    """The first two numbers. The third brings no new operators or functions."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def mended_spec(name: str) -> ModuleSpec | None:
    """What the start-up file of a fix gives for that import, if it knows of packages that wrap ORT."""
    finder = next((finder for finder in sys.meta_path if hasattr(finder, "wrapper_spec")), None)
    return finder.find_spec(name, None) if finder else None


def own_runtime(pack: InstalledPack) -> ModuleSpec | None:
    """What `import onnxruntime` would give without the pack."""
    return mended_spec("onnxruntime") or PathFinder.find_spec(
        "onnxruntime", [entry for entry in sys.path if entry != pack.site]
    )


def search_file(path: str, pattern: str) -> re.Match[str] | None:
    """None also if it cannot be read. `^` is the start of any line."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return re.search(pattern, file.read(), re.MULTILINE)
    except OSError:
        return None


def stated_version(origin: str) -> str | None:
    """Of the package with this `__init__.py`. Imports nothing."""
    stated = search_file(origin, r"^__version__ = [\"']([\w.+]+)")
    return stated[1] if stated else None


def newer_own_release(pack: InstalledPack) -> str | None:
    """The version of the program's own ORT, if it is the newer."""
    spec = own_runtime(pack)
    version = stated_version(spec.origin) if spec and spec.origin else None
    return version if version and feature_release(version) > feature_release(pack.ort_version) else None
