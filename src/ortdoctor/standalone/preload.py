"""Loads a provider's libraries when a program imports onnxruntime, which would not find them by itself.

`ortdoctor fix` copies this into an environment as the package `_ortdoctor_preload`, with the modules that it imports,
and `ortdoctor_preload.pth` starts it. It needs nothing else. To take it out, run `ortdoctor fix --undo` on the
environment, or delete that .pth file.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # This runs at every start of Python, so it imports nothing that is not loaded already.
if TYPE_CHECKING:
    from collections.abc import Sequence

_IMPORTED = (
    "platforms/__init__.py",
    *(f"platforms/{side}/{name}.py" for side in ("posix", "windows") for name in ("__init__", "linker")),
    *(f"providers/{name}.py" for name in ("__init__", "plain", "pytorch")),
)
# Each file of that package, and where below `standalone` it is copied from.
FILES = {"__init__.py": "preload.py", **{name: name for name in _IMPORTED}}
FILES_OF_FIRST_RELEASE = ("__init__.py", "native.py", "pytorch.py")  # Such a copy is whole too.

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
                    print(f"ortdoctor: the GPU's libraries were not all loaded ({failure}). {advice}", file=sys.stderr)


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
    if package is not None and _real(_in_site(listed["package"])) not in map(_real, package):
        return False

    from .platforms import linker
    from .providers import pytorch

    libraries = list(map(_in_site, listed["libraries"]))
    linker.load_libraries(pytorch.for_start_up(libraries, listed.get("over_torch"), linker.loaded_libraries()))
    return True


def _real(path: str) -> str:
    return os.path.normcase(os.path.realpath(path))


def _in_site(name: str) -> str:
    return os.path.normpath(os.path.join(_SITE, name))
