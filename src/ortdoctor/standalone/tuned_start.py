"""`run --tuned`, at the start of each Python: has `steering/tuned.py` called for whichever ORT the program imports."""

from __future__ import annotations

import json

from .import_hooks import ImportHook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def install(setting: str) -> None:
    """Nothing more is imported until the program imports ORT."""

    def tune(module: Any) -> None:
        if hasattr(module, "InferenceSession"):
            from .steering.tuned import retune

            retune(module, **json.loads(setting))

    ImportHook(["onnxruntime"], tune).install()
