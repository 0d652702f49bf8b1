"""A Session's worker: holds one InferenceSession, and answers one request at a time until its input is closed."""

from __future__ import annotations

import faulthandler
import importlib
import os
import signal
import sys
from typing import Any

from . import loader, sessions, wire
from .channel import Channel
from .installed import InstalledPack

_SMALLEST_BLOCK = 1 << 20
# A block larger than this is given back once so many requests in a row have used under a quarter of it.
_LARGE_BLOCK, _PATIENCE = 32 << 20, 50


class _Model:
    """The requests. Each gives `(head, values)`, and `stage` says how far a failed one came."""

    def __init__(self, pack: InstalledPack) -> None:
        self.pack, self.stage = pack, "import"
        self.ort: Any = None
        self.session: Any = None

    def open(self, job: dict[str, Any], _: None) -> tuple[Any, Any]:
        loader.load_libraries(self.pack)
        self.ort = importlib.import_module("onnxruntime")
        loader.prepare(self.ort, self.pack)
        self.stage = "options"
        options = sessions.configure(self.ort.SessionOptions(), job["options"])
        self.stage = "session"
        self.session = sessions.open_job(self.ort, self.pack, job, options)
        description = sessions.describe(self.session)
        self.stage = "run"
        return description, None

    def run(self, request: Any, feed: dict[str, Any]) -> tuple[Any, Any]:
        names, settings = request
        options = settings and sessions.configure(self.ort.RunOptions(), settings)
        return None, self.session.run(names, feed, options)

    def end_profiling(self, *_: None) -> tuple[Any, Any]:
        name = self.session.end_profiling()
        return name and os.path.abspath(name), None


def _take_input() -> int:
    """A DLL that starts up on Windows looks at standard input, and waits for any read of it to end."""
    requests, nothing = os.dup(0), os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        msvcrt.setmode(requests, os.O_BINARY)
        # dup2 does this itself only in a console program.
        ctypes.windll.kernel32.SetStdHandle(-10, ctypes.c_void_p(msvcrt.get_osfhandle(0)))
    return requests


class _Answers:
    """The mailbox, replaced whenever it is too small or has long been far too large."""

    def __init__(self, numpy: Any) -> None:
        self._numpy, self._roomy = numpy, 0
        self.renew(0)

    def renew(self, size: int) -> None:
        self.mailbox = wire.Mailbox(self._numpy, wire.Block.create(max(size + size // 2, _SMALLEST_BLOCK)))

    def put(self, head: Any, values: Any, after: int) -> bool:
        """Says whether it lies where the last answer did."""
        size = self.mailbox.block.size
        self._roomy = self._roomy + 1 if size > _LARGE_BLOCK and self.mailbox.place[1] < size // 4 else 0
        if self._roomy <= _PATIENCE and self.mailbox.rewrite(head, values, after):
            return True
        message = wire.Message(self._numpy, head, values, after)
        if message.end > size or self._roomy > _PATIENCE:
            self.renew(message.end)
        self.mailbox.write(message)
        return False


def _answer(model: _Model, answers: _Answers, start: int, end: int) -> bool:
    (verb, head), values = answers.mailbox.read(start, end, copy=False)
    if verb == "open":  # The model's bytes may have made the block very large.
        end = 0
        answers.renew(0)
    # The answer goes behind the request, since an output may be a view of an input.
    try:
        head, values = getattr(model, verb)(head, values)
        return answers.put((True, head), values, end)
    except Exception as failure:  # noqa: BLE001 - whatever ORT raises is the answer
        os.write(2, wire.END_OF_LOG)
        return answers.put((False, (model.stage, sessions.error_text(failure))), None, end)


def _end_plainly(pipe: int) -> None:
    """Let the way that this process ends tell who ended it, whatever its parent or a frozen app has arranged."""
    for number in signal.valid_signals():  # On Windows, `Signals` has console events too, which have no handler.
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        faulthandler.enable(pipe, all_threads=False)


def main(request: dict[str, Any], channel: Channel) -> None:
    try:
        _end_plainly(channel.fileno())
        _serve(request, channel)
    except BaseException:
        os.write(2, wire.OWN_ERROR)
        raise


def _serve(request: dict[str, Any], channel: Channel) -> None:
    requests, pipe = _take_input(), channel.fileno()
    ring: Any = None
    if sys.platform == "win32":
        from .windows_event import Event

        ring = Event(request["event"]).set
    model = _Model(InstalledPack(**request["pack"]))
    loader.enter(model.pack)
    answers, same_place = _Answers(importlib.import_module("numpy")), False
    while True:
        if same_place:
            os.write(pipe, wire.SAME_PLACE)
        else:
            channel.send("at", at=(answers.mailbox.block.address, *answers.mailbox.place))
        if ring:
            ring()
        asked = os.read(requests, wire.SIGNAL.size)
        if not asked:
            model.session = None  # Some providers write their caches now.
            return
        start, end = wire.SIGNAL.unpack(asked)
        if start == wire.GROW:
            answers.renew(end)
        same_place = start != wire.GROW and _answer(model, answers, start, end)
