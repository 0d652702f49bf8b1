"""A helper's side of the conversation with its supervisor: one JSON request in, JSON events out."""

from __future__ import annotations

import ctypes
import importlib
import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MARK = "\x1eortdoctor:"
_PR_SET_PDEATHSIG, _SIGKILL = 1, 9
NO_ERROR_DIALOGS = 0x8003
_STANDARD_OUTPUT = -11


class Channel:
    """Owns the original standard output. Whatever ORT or a driver prints goes to standard error instead."""

    def __init__(self) -> None:
        sys.stdout.flush()
        self._pipe = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        if sys.platform == "win32":
            # The C runtime does this only for console programs, which pythonw.exe and a frozen app are not.
            import msvcrt

            ctypes.windll.kernel32.SetStdHandle(_STANDARD_OUTPUT, ctypes.c_void_p(msvcrt.get_osfhandle(1)))

    def fileno(self) -> int:
        return self._pipe.fileno()

    def send(self, event: str, **fields: Any) -> None:
        self._pipe.write(("\n" + MARK + json.dumps({"event": event, **fields}) + "\n").encode("ascii"))
        self._pipe.flush()


def crash_quietly() -> None:
    """A crash here is an expected result: no dialog, and no core file of gigabytes."""
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetErrorMode(NO_ERROR_DIALOGS)
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def serve(name: str) -> None:
    """Run the sibling module `name` and end the process."""
    crash_quietly()
    os.umask(os.umask(0) | 0o022)  # Python caches bytecode inside packs, and nobody else may write that.
    channel = Channel()
    line = sys.stdin.buffer.readline()
    if not line:
        os._exit(1)
    message = json.loads(line)
    if sys.platform == "linux" and message["die_with_thread"]:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, _SIGKILL)
    channel.send("started")  # Fails, and so ends us, if the supervisor died before the line above.
    status = 0
    try:
        importlib.import_module("." + name, __package__).main(message["request"], channel)
    except BaseException:  # noqa: BLE001 - the process boundary
        sys.excepthook(*sys.exc_info())
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # GPU libraries can crash or hang while unloading, which would say nothing about them.
