"""Records a Python program's sessions for `watch` and `run`. Nothing happens until the program imports ORT.

A fault in this folder must never stop the program, or change what it computes.
"""

from __future__ import annotations

import importlib
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RECORD_SETTING = "ORTDOCTOR_RECORD"  # The folder for each process's record.
CAPTURE_SETTING = "ORTDOCTOR_CAPTURE"  # Set where the inputs of calls that fail are to be kept there too.
UNCHANGED_SETTING = "ORTDOCTOR_UNCHANGED"  # Set where the hook is there only to watch, and offers no pack.

RUNTIME = "onnxruntime"
# Each package that makes sessions, and the module of this folder whose `watch(module)` is called after its import.
_WATCHED = {
    RUNTIME: "sessions",
    # `activate()` puts a finder ahead of ours, which then sees only the package's parts.
    "onnxruntime.capi.onnxruntime_inference_collection": "sessions",
    "ortdoctor.runtime.session": "sessions",
    "onnxruntime_genai": "genai",
    "sherpa_onnx": "",  # Its sessions cannot be seen, but `run` has a note on it for the record.
}


class _Finder:
    """Finds nothing itself: it has the other finders' module watched once that has been executed."""

    def __init__(self) -> None:
        self._asking: set[str] = set()
        self._importing: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _WATCHED or name in self._asking or name.partition(".")[0] in self._importing:
            return None
        self._asking.add(name)  # Other hooks of this kind ask every finder too.
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._asking.discard(name)
        execute = getattr(getattr(spec, "loader", None), "exec_module", None)
        if execute and hasattr(spec.loader, "__dict__"):
            from functools import partial

            spec.loader.exec_module = partial(self._execute, name, execute)
        return spec

    def _execute(self, name: str, execute: Any, module: Any) -> None:
        if module.__name__ != name:  # A loader may serve several modules.
            execute(module)
            return
        getattr(module.__loader__, "__dict__", {}).pop("exec_module", None)
        _quietly("recorder", "begin")
        self._importing.add(name)
        try:
            execute(module)
        except Exception as failure:
            leave_no_trace(failure)
            _quietly("recorder", "import_failed", name, failure)
            raise
        finally:
            self._importing.discard(name)
        if _WATCHED[name]:
            _quietly(_WATCHED[name], "watch", module)


def leave_no_trace(failure: BaseException) -> None:
    """Takes the frame that has caught it out of its traceback. Before Python 3.11, `raise` puts it back."""
    failure.with_traceback(failure.__traceback__ and failure.__traceback__.tb_next)


def _quietly(module: str, function: str, *arguments: Any) -> None:
    try:  # noqa: SIM105 - contextlib is slow to import
        getattr(importlib.import_module(f"{__name__}.{module}"), function)(*arguments)
    except Exception:  # noqa: BLE001 - the program goes on unwatched
        pass


def install() -> None:
    sys.meta_path.insert(0, _Finder())
