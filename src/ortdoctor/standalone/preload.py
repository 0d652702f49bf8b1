"""When a program imports onnxruntime, loads the libraries that it would not find, and sends its sessions to the GPU.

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
    from typing import Any

_IMPORTED = (
    *(f"{name}.py" for name in ("installed", "loader", "notes", "sessions")),
    *(f"packages/{name}.py" for name in ("__init__", "start_up")),
    "platforms/__init__.py",
    *(f"platforms/{side}/{name}.py" for side in ("posix", "windows") for name in ("__init__", "essentials", "linker")),
    *(f"protection/{name}.py" for name in ("__init__", "option_calls")),
    *(f"providers/{name}.py" for name in ("__init__", "plain", "pytorch")),
    *(f"steering/{name}.py" for name in ("__init__", "way_back")),
)
# Each file of that package, and where below `standalone` it is copied from.
FILES = {"__init__.py": "preload.py", **{name: name for name in _IMPORTED}}
FILES_OF_FIRST_RELEASE = ("__init__.py", "native.py", "pytorch.py")  # Such a copy is whole too.

_SITE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIST, _LIST_VERSION = os.path.join(_SITE, "ortdoctor_preload.json"), 1
_RUNTIME = os.path.join(os.path.dirname(os.path.abspath(__file__)), "runtime")  # Laid out as a pack is.
_OVERLAY = os.path.join(_RUNTIME, "site")
_WRAPPERS = os.path.join(os.path.dirname(_RUNTIME), "wrappers")  # See `packages/start_up.py`.
USUAL_WRAPPERS = ("onnxruntime_genai",)  # They open the C library of `onnxruntime`, and never import it.
_EXPECTED = (OSError, ValueError, LookupError, TypeError, ImportError)


class _Watcher:
    """An entry of `sys.meta_path`. The overlay stays off `sys.path`, or installers would take it for their own."""

    def __init__(self) -> None:
        self.done = False
        entries = os.listdir(_WRAPPERS) if os.access(_WRAPPERS, os.R_OK) and os.path.isdir(_WRAPPERS) else []
        self.wrappers = {*USUAL_WRAPPERS, *(name[: -len(".json")] for name in entries if name.endswith(".json"))}

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> Any:
        if name in self.wrappers:
            return self.wrapper_spec(name)
        # `capi` is sought only once onnxruntime runs, not when a program merely asks whether it is installed.
        if name in ("onnxruntime.capi", "torch") and not self.done:
            try:
                self.done = _load(None if name == "torch" else list(path or ()))
            except _EXPECTED as failure:
                self.done = True
                _complain(f"the GPU's libraries were not all loaded ({failure})")
        if path is not None or not name.startswith("onnxruntime"):
            return None
        from importlib.machinery import PathFinder

        usual, overlaid = PathFinder.find_spec(name), PathFinder.find_spec(name, [_OVERLAY])
        if usual and usual.origin and os.path.isfile(os.path.join(_above(usual.origin, 3), "pack.json")):
            return None  # ortdoctor itself has put a pack on the path.
        if usual and usual.origin and _is_in_venv(usual.origin) and not _is_in_venv(_SITE):
            return None  # The fix is its base's, and the virtual environment has an ONNX Runtime of its own.
        overlaid = overlaid if overlaid and overlaid.origin and _has_route() else None  # An empty folder has no origin.
        return _with_steering(overlaid or usual) if name == "onnxruntime" else overlaid

    def wrapper_spec(self, name: str) -> Any:
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, [_WRAPPERS])
        spec = spec if spec and spec.origin else PathFinder.find_spec(name)
        if spec is None or spec.origin is None or not hasattr(spec.loader, "path"):
            return None
        execute = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            try:
                self._prepare(name)
            except _EXPECTED as failure:
                _complain(f"{name} does not get the GPU ({failure})")
            execute(module)

        spec.loader.exec_module = exec_module
        return spec

    def _prepare(self, wrapper: str) -> None:
        import importlib.util

        from .packages import start_up

        entry, ours = start_up.read_entry(_WRAPPERS, wrapper), _in_site(_read_list()["package"])
        usual = None if entry else importlib.util.find_spec("onnxruntime")
        self.done = self.done or _load(list(usual.submodule_search_locations or ()) if usual else [ours])
        if entry and entry["bundled"]:
            start_up.stand_in(_in_site(entry["bundled"]), ours)


def _above(path: str, levels: int) -> str:
    return os.path.normpath(os.path.join(path, *[os.pardir] * levels))


def _is_in_venv(path: str) -> bool:
    folder = os.path.normcase(os.path.join(os.path.abspath(sys.prefix), ""))
    return sys.prefix != sys.base_prefix and os.path.normcase(path).startswith(folder)


def _complain(what: str) -> None:
    if sys.stderr:
        print(f"ortdoctor: {what}. Run: ortdoctor check {sys.prefix}", file=sys.stderr)


def _with_steering(spec: Any) -> Any:
    """None leaves anything but a package on disk to the other finders."""
    if spec is None or spec.origin is None or not hasattr(spec.loader, "path"):
        return None
    execute = spec.loader.exec_module

    def exec_module(module: Any) -> None:
        vars(spec.loader).pop("exec_module", None)  # `ortdoctor watch` may have taken it off already.
        execute(module)
        try:
            _steer(module)
        except Exception as failure:  # noqa: BLE001 - a plugin raises ORT's own errors, and the program can still run
            _complain(f"sessions are not sent to the GPU ({failure})")

    spec.loader.exec_module = exec_module
    return spec


def _steer(ort: Any) -> None:
    try:
        listed = _read_list()
        if not _is_ours(listed, list(getattr(ort, "__path__", ()))):
            return
    except _EXPECTED:
        return  # It has been said, when the libraries were to be loaded.
    route = listed.get("route") or {}
    if route.get("redirects"):
        from . import loader
        from .installed import InstalledPack, UnreadableStore
        from .steering import steer

        try:
            pack = InstalledPack(_RUNTIME, route["device"])
        except UnreadableStore as failure:  # Its remedy is for the store, of which this is no part.
            raise ValueError(failure.summary.rstrip(".")) from None
        if pack.plugin:
            loader.register_plugin(ort, pack)
        steer(ort, pack, route["prefer_gpu"], lambda: _say_if_outgrown(route["made_for"]))
    elif listed.get("unusable"):
        from .steering import offer

        offer(ort, [name for name in ort.get_available_providers() if name not in listed["unusable"]])


def _say_if_outgrown(made_for: str) -> None:
    """A model has just been refused."""
    records = [name for name in os.listdir(_SITE) if name.startswith("onnxruntime") and name.endswith(".dist-info")]
    if os.path.isdir(_OVERLAY) and records and not any(name.endswith(f"-{made_for}.dist-info") for name in records):
        _complain("this app's ONNX Runtime has been updated since the fix that gives it another for the GPU")


def _has_route() -> bool:
    try:
        return bool(_read_list()["route"])
    except _EXPECTED:
        return False


def install() -> None:
    """Python reads a virtual environment's .pth files twice."""
    if not any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Watcher())


def _read_list() -> Any:
    import json

    with open(_LIST, "rb") as file:
        listed = json.load(file)
    if listed["version"] > _LIST_VERSION:
        raise ValueError(f"{_LIST} is of a later version")
    return listed


def _is_ours(listed: Any, package: list[str]) -> bool:
    """Another ONNX Runtime, such as a pack under `ortdoctor run`, brings libraries of its own."""
    return _real(_in_site(listed["package"])) in map(_real, package)


def _load(package: list[str] | None) -> bool:
    """`package` is the path of the onnxruntime that is starting, or None for PyTorch. Tells whether it was time."""
    listed = _read_list()
    if not (listed["before_torch"] if package is None else _is_ours(listed, package)):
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
