"""Says which Visual C++ runtime this Python gives to an extension module that asks for one."""

from __future__ import annotations

import ctypes
import os
from typing import Any

from .channel import Channel
from .platforms import linker


def main(request: dict[str, Any], channel: Channel) -> None:
    missing = []
    for name in request["names"]:
        try:
            ctypes.CDLL(name)  # ctypes searches the same folders as `import` does.
        except OSError:
            missing.append(name)
    path = next((path for path in linker.loaded_libraries() if os.path.basename(path).lower() == "msvcp140.dll"), None)
    channel.send("msvc", missing=missing, path=path)
