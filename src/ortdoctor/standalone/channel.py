"""A helper's side of the conversation with its supervisor: one JSON request in, JSON events out."""

from __future__ import annotations

import importlib
import json
import os
import sys

from .platforms import this_process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MARK = "\x1eortdoctor:"


class Channel:
    """Owns the original standard output. Whatever ORT or a driver prints goes to standard error instead."""

    def __init__(self) -> None:
        sys.stdout.flush()
        self._pipe = os.fdopen(this_process.detach_stream(1, onto=2), "wb")

    def fileno(self) -> int:
        return self._pipe.fileno()

    def send(self, event: str, **fields: Any) -> None:
        self._pipe.write(("\n" + MARK + json.dumps({"event": event, **fields}) + "\n").encode("ascii"))
        self._pipe.flush()


def serve(name: str) -> None:
    """Run the sibling module `name` and end the process."""
    this_process.crash_quietly()
    os.umask(os.umask(0) | 0o022)  # Python caches bytecode inside packs, and nobody else may write that.
    channel = Channel()
    line = sys.stdin.buffer.readline()
    if not line:
        os._exit(1)
    this_process.die_with_parent()
    channel.send("started")  # Fails, and so ends us, if the supervisor died before the line above.
    status = 0
    try:
        importlib.import_module("." + name, __package__).main(json.loads(line), channel)
    except BaseException:  # noqa: BLE001 - the process boundary
        sys.excepthook(*sys.exc_info())
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # GPU libraries can crash or hang while unloading, which would say nothing about them.
