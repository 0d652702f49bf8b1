"""Records a Python program's sessions for `watch` and `run`. Nothing happens until the program imports ORT.

A fault in this folder must never stop the program, or change what it computes.
"""

from __future__ import annotations

import importlib

from ..import_hooks import ImportHook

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


def install() -> None:
    ImportHook(_WATCHED, _watch, _begin, _note_failure).install()


def _begin() -> None:
    _quietly("recorder", "begin")


def _note_failure(failure: Exception) -> None:
    _quietly("recorder", "import_failed", failure)


def _watch(module: Any) -> None:
    if _WATCHED.get(module.__name__):
        _quietly(_WATCHED[module.__name__], "watch", module)


def _quietly(module: str, function: str, *arguments: Any) -> None:
    try:  # noqa: SIM105 - contextlib is slow to import
        getattr(importlib.import_module(f"{__name__}.{module}"), function)(*arguments)
    except Exception:  # noqa: BLE001 - the program goes on unwatched
        pass
