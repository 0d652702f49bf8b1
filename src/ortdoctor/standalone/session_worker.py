"""The worker of a program's Sessions: holds their models, and answers on each lane until its input is closed."""

from __future__ import annotations

import importlib
import json
import os
import signal
import sys
import threading
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator

from . import lending, loader, sessions, wire
from .channel import Channel
from .direct_outputs import DirectOutputs
from .installed import InstalledPack
from .platforms import this_process

_SMALLEST_BLOCK = 1 << 20
# A block larger than this is given back once so many requests in a row have used under a quarter of it.
_LARGE_BLOCK, _PATIENCE = 32 << 20, 50


class _Models:
    """The InferenceSessions, by the numbers that the program gave them."""

    def __init__(self, pack: InstalledPack) -> None:
        self.pack = pack
        self.ort: Any = None
        self.open: dict[int, tuple[Any, DirectOutputs]] = {}
        self._closed: set[int] = set()
        self._importing = threading.Lock()

    def import_runtime(self) -> None:
        with self._importing:
            self.ort = self.ort or loader.import_runtime(self.pack)

    def add(self, number: int, model: tuple[Any, DirectOutputs]) -> None:
        self.open[number] = model
        if number in self._closed:  # Given up while it was being loaded.
            self.close(number)

    def close(self, number: int) -> None:
        self._closed.add(number)
        self.open.pop(number, None)


class _Answers:
    """The mailbox, replaced whenever it is too small or has long been far too large."""

    def __init__(self, numpy: Any) -> None:
        self._numpy, self._roomy = numpy, 0
        self.renew(0)

    def renew(self, size: int) -> None:
        self.mailbox = wire.Mailbox(self._numpy, wire.SharedBlock.create(max(size + size // 2, _SMALLEST_BLOCK)))
        self.address = self.mailbox.block.address.encode()

    def put(self, head: Any, values: Any, after: int) -> None:
        size = self.mailbox.block.size
        self._roomy = self._roomy + 1 if size > _LARGE_BLOCK and after < size // 4 > self.mailbox.place[1] else 0
        if self._roomy <= _PATIENCE and self.mailbox.rewrite(head, values, after):
            return
        message = wire.Message(self._numpy, head, values, after)
        if message.end > size or self._roomy > _PATIENCE:
            self.renew(message.end)
        self.mailbox.write(message)


class _Lane(threading.Thread):
    """Answers one request at a time. Each verb gives `(head, values)`, and `_stage` says how far a failed one came."""

    def __init__(self, numpy: Any, models: _Models, lanes: dict[str, _Lane]) -> None:
        super().__init__(name=f"ortdoctor-{os.urandom(8).hex()}", daemon=True)
        self._numpy, self._models, self._lanes = numpy, models, lanes
        self._answers, self._lender = _Answers(numpy), lending.Lender(numpy)
        self._stage, self._cancelled = "run", False
        self._options: Any = None
        self._usual_options: Any = None
        self._held = ExitStack()
        (self._in, their_out), (their_in, self._out) = os.pipe(), os.pipe()
        for pipe in self._in, their_out, their_in, self._out:
            self._held.callback(os.close, pipe)
        self._ring = this_process.bell(self.name, self._held)
        pipes = [this_process.name_pipe(pipe) for pipe in (their_out, their_in)]
        self.ends = [self.name, self._answers.mailbox.block.address, *pipes]
        lanes[self.name] = self

    def cancel(self) -> None:
        self._cancelled = True
        if self._options is not None:
            self._options.terminate = True

    def run(self) -> None:
        with _own_errors(), self._held:
            start = 0
            while start != wire.QUIT:
                start, end, held = wire.SIGNAL.unpack(os.read(self._in, wire.SIGNAL.size))
                if start == wire.GROW:
                    self._answers.renew(end)
                elif start != wire.QUIT:
                    self._lender.begin(held)
                    self._answer(start, end)
                os.write(self._out, wire.PLACE.pack(*self._answers.mailbox.place) + self._answers.address)
                if self._ring:
                    self._ring()
            del self._lanes[self.name]

    def _answer(self, start: int, end: int) -> None:
        (verb, number, head), values = self._answers.mailbox.read(start, end, copy=False)
        if verb == "open":  # The model's bytes may have made the block very large.
            end = 0
            self._answers.renew(0)
        self._stage = "run"
        # The answer goes behind the request, since an output may be a view of an input.
        try:
            head, values = getattr(self, f"_{verb}_model")(number, head, values)
            self._answers.put((True, head), values, end)
        except Exception as failure:  # noqa: BLE001 - whatever ORT raises is the answer
            os.write(2, wire.END_OF_LOG % self.name.encode())
            raised = type(failure).__module__, type(failure).__name__, str(failure).encode("utf-8", "replace").decode()
            self._answers.put((False, (self._stage, sessions.error_text(failure), raised)), None, end)

    def _open_model(self, number: int, request: Any, _: None) -> tuple[Any, Any]:
        (job, closed), models = request, self._models
        for other in closed:  # Word of that may still be on its way, and this model may need their memory.
            models.close(other)
        self._stage = "import"
        models.import_runtime()
        self._stage = "options"
        options = sessions.configure(models.ort.SessionOptions(), job["options"])
        self._stage = "session"
        session = sessions.open_job(models.ort, models.pack, job, options)
        description = sessions.describe(session)
        models.add(number, (session, DirectOutputs(models.ort, self._numpy, session)))
        return description, None

    def _run_model(self, number: int, request: Any, feed: dict[str, Any]) -> tuple[Any, Any]:
        names, settings = request
        if settings:
            self._options = sessions.configure(self._models.ort.RunOptions(), settings)
        else:
            self._options = self._usual_options = self._usual_options or self._models.ort.RunOptions()
        if self._cancelled:
            self.cancel()
        session, direct = self._models.open[number]
        expected = direct.expected(names, feed)
        if expected:
            lent = [self._lender.lend(*form) or (None, self._numpy.empty(form[1], form[0])) for form in expected]
            if direct.run(names, feed, [array for _, array in lent], self._options):
                return _as_answer(lent)
        outputs = session.run(names, feed, self._options)
        if not any(getattr(output, "nbytes", 0) >= lending.SMALLEST for output in outputs):
            return None, outputs
        direct.learn(names, feed, outputs)
        return _as_answer([self._lent_copy(output) or (None, output) for output in outputs])

    def _lent_copy(self, output: Any) -> tuple[lending.Loan, Any] | None:
        if type(output) is not self._numpy.ndarray or output.dtype.hasobject:
            return None
        lent = self._lender.lend(output.dtype, output.shape, output.nbytes)
        if lent:
            lent[1][...] = output
        return lent

    def _call_model(self, number: int, request: Any, _: None) -> tuple[Any, Any]:
        method, arguments, named = request
        result = getattr(self._models.open[number][0], method)(*arguments, **named)
        return os.path.abspath(result) if method == "end_profiling" and result else result, None


def _as_answer(outputs: list[Any]) -> tuple[Any, Any]:
    """From `(loan, output)` pairs: the loans by their places, and the other outputs."""
    loans = {index: loan for index, (loan, _) in enumerate(outputs) if loan}
    return loans, [output for loan, output in outputs if not loan]


def _end_plainly(pipe: int) -> None:
    """Let the way that this process ends tell who ended it, whatever its parent or a frozen app has arranged."""
    for number in signal.valid_signals():  # On Windows, `Signals` has console events too, which have no handler.
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    this_process.report_crashes(pipe)


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except BaseException:  # noqa: BLE001 - the process boundary
        try:
            os.write(2, wire.OWN_ERROR)
            sys.excepthook(*sys.exc_info())
            sys.stderr.flush()
        finally:
            os._exit(1)


def main(request: dict[str, Any], channel: Channel) -> None:
    with _own_errors():
        _end_plainly(channel.fileno())
        # A DLL that starts up on Windows looks at standard input, and waits for any read of it to end.
        orders = os.fdopen(this_process.detach_stream(0), "rb")
        ring = this_process.bell(request["bell"], ExitStack())
        models = _Models(InstalledPack(**request["pack"]))
        loader.enter(models.pack)
        numpy = importlib.import_module("numpy")
        lanes: dict[str, _Lane] = {}

        def add_lane() -> None:
            lane = _Lane(numpy, models, lanes)
            lane.start()
            channel.send("lane", ends=lane.ends)
            if ring:
                ring()

        add_lane()  # Until this is sent, an order might be read along with the request, and be lost.
        for verb, subject in map(json.loads, orders):
            if verb == "lane":
                add_lane()
            elif verb == "close":
                models.close(subject)
            else:
                lane = lanes.get(subject)
                if lane:
                    lane.cancel()
        models.open.clear()  # Some providers write their caches now.
