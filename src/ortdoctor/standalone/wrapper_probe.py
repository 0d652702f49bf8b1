"""The proof for a package that opens ONNX Runtime itself: imports it, and runs the probe on the library that it got."""

from __future__ import annotations

import importlib
import os
from typing import Any

from . import c_api, reporting
from .channel import Channel
from .packages.start_up import stands_in
from .platforms import linker


@reporting.reported
def main(request: dict[str, Any], channel: Channel) -> None:
    channel.send("stage", name="import")
    for name in request["imports"]:
        importlib.import_module(name)
    library = request["library"]
    if request["is_given"] and not any(_is_same(library, path) for path in linker.loaded_libraries()):
        raise RuntimeError(f"importing {request['imports'][-1]} has not loaded {library}")
    if request["bundled"] and not stands_in(request["bundled"], library):
        raise RuntimeError(f"{request['imports'][-1]} still uses {request['bundled']}")
    if request["add_on"]:  # As it does for the first model that asks for the GPU.
        channel.send("stage", name="provider")
        linker.open_as_an_app_would(request["add_on"])
    c_api.run_probe(request, channel)


def _is_same(library: str, loaded: str) -> bool:
    return os.path.exists(loaded) and os.path.samefile(library, loaded)
