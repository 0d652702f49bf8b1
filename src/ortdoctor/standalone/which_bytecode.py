"""Says which of this Python's compiled files an import would trust, and then fail on."""

from __future__ import annotations

import marshal
import types
from importlib.util import MAGIC_NUMBER
from typing import Any

from .channel import Channel

_HEADER = 16


def main(request: dict[str, Any], channel: Channel) -> None:
    for path in request["paths"]:
        channel.send("reading", path=path)  # Some damage crashes the reader.
        if _is_damaged(path):
            channel.send("damaged", path=path)
    channel.send("done")


def _is_damaged(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return False  # Python then compiles the source, as it does if the header is wrong.
    if len(data) < _HEADER or not data.startswith(MAGIC_NUMBER):
        return False
    try:
        return not isinstance(marshal.loads(data[_HEADER:]), types.CodeType)
    except (EOFError, ValueError, TypeError, SystemError, MemoryError):
        return True
