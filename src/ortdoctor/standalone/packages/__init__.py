"""Packages that open ONNX Runtime without importing it. Each has a module here, imported only when the package is.

Such a module has `importing(module, execute, offer)`, which runs the package's code by calling `execute(module)`. One
whose package shares the `onnxruntime` folder also has `objection(origin, offer)`.
"""

from __future__ import annotations

import importlib
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from . import genai, sherpa  # noqa: F401 - for a freezer to follow
    from .offer import PackOffer

MODULES = {"onnxruntime_genai": "genai", "sherpa_onnx": "sherpa"}
_SHARE_THE_RUNTIME = ("onnxruntime_genai",)


def _module_for(name: str) -> Any:
    return importlib.import_module(f"{__name__}.{MODULES[name]}")


def find_spec(name: str, offer: PackOffer) -> Any:
    spec: Any = PathFinder.find_spec(name)
    if spec is None or spec.origin is None or not spec.submodule_search_locations:
        return None
    execute = spec.loader.exec_module
    spec.loader.exec_module = lambda module: _module_for(name).importing(module, execute, offer)
    return spec


def objection(offer: PackOffer) -> Callable[[], None] | None:
    """None, unless an installed package needs the program's own `onnxruntime`. Then a function that notes why."""
    for name in _SHARE_THE_RUNTIME:
        spec = PathFinder.find_spec(name)
        note_why: Callable[[], None] | None = None
        if spec and spec.origin:
            note_why = _module_for(name).objection(spec.origin, offer)
        if note_why:
            return note_why
    return None
