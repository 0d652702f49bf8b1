"""Sessions in a worker process that they share, and which of them may be to blame when something fails there."""

from __future__ import annotations

import itertools
import os
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, Callable

from ..platforms import this_process
from ..sessions import error_text
from .engine import STARTING, Engine, Failure, Job, RunRequest, SessionHost, heed_terminate, is_from_signal_handler
from .lane import Lane
from .worker_process import WorkerProcess

_SLICE = 100  # Milliseconds between looks at the clock, the process and `terminate`.
_LONGEST_STEP = 0.5  # Seconds. Where more lie between two looks, this process was paused or the computer asleep.
_START_LIMIT = 60.0  # For Python and NumPy alone. The caller's limit is for ORT.
_MOST_IDLE_LANES = 32

_numbers = itertools.count()
_workers: set[_Worker] = set()
# For all bookkeeping, and never held while waiting. The garbage collector may close a session in a thread that has it.
_lock = threading.RLock()


class InWorker(Engine):
    isolated = True

    def __init__(self, job: Job, host: SessionHost) -> None:
        super().__init__(job, host)
        self.number = next(_numbers)
        self._worker: _Worker | None = None

    @property
    def usable(self) -> bool:
        return self._open and not (self._worker and self._worker.ended)

    def open(self, apart: bool) -> None:
        request = self.job.to_request()
        worker = self._worker = _join(self.number, self.job, self._host, apart)
        with _lock:
            closed, worker.closed = worker.closed, []
        head = "open", self.number, (request, closed)
        self.description = worker.ask(_Call(self, "session", self.job.load_limit), head, None)[0]

    def run(self, request: RunRequest) -> list[Any]:
        assert self._worker
        settings = self._run_settings(request)
        head = "run", self.number, (request.names, settings and tuple(settings))
        call = _Call(self, "run", self.job.run_limit, request.options)
        outputs: list[Any] = self._worker.ask(call, head, request.feed)[1]
        return outputs

    def call(self, method: str, *arguments: Any, **named: Any) -> Any:
        assert self._worker
        head = "call", self.number, (method, arguments, named)
        return self._worker.ask(_Call(self, "run", self.job.load_limit), head, None)[0]

    def interrupt(self) -> None:
        self._open = False

    def abandon(self) -> None:
        if self._worker:
            self._worker.end()

    def close(self) -> None:
        self._open = False
        if self._worker:
            self._worker.leave(self.number)


class _Call:
    __slots__ = ("engine", "lane", "limit", "options", "since", "stage")

    def __init__(self, engine: InWorker, stage: str, limit: float | None, options: Any = None) -> None:
        self.engine, self.stage, self.limit, self.options = engine, stage, limit, options
        self.lane: Lane | None = None
        self.since = 0  # How much the worker had printed before it.


class _Withdrawn(Exception):
    """We ourselves have closed the call's model, or ended its worker."""


def _join(number: int, job: Job, host: SessionHost, apart: bool) -> _Worker:
    """Sessions share a worker if each would have started the same one."""
    command, environment = host.worker_launch()
    verbose, folder = 0 <= job.options.attributes.get("log_severity_level", -1) <= 2, None
    with suppress(OSError):
        folder = os.getcwd()
    kind = None if apart else (command, environment, folder, job.pack.to_request(), job.provider, verbose)
    with _lock:
        alike = [worker for worker in list(_workers) if kind and worker.kind == kind]
        worker = next((worker for worker in alike if not worker.process.has_exited() and not worker.ended), None)
        worker = worker or _Worker(kind, WorkerProcess(command, environment, verbose), host)
        worker.models.add(number)
        _workers.add(worker)
    return worker


class _Worker:
    def __init__(self, kind: object, process: WorkerProcess, host: SessionHost) -> None:
        self.kind, self.process, self._host = kind, process, host
        self.ended = False
        self.models: set[int] = set()
        self.closed: list[int] = []  # Since a model was last opened.
        self._calls: list[_Call] = []
        self._idle: list[Lane] = []
        self._given_up: list[Lane] = []  # Their calls may still be running.
        # The models that have failed or been closed since a call last showed the worker to be sound.
        self._suspects: frozenset[int] = frozenset()
        self._fatal: tuple[int, Failure] | None = None  # The first to find it dead or hung, and what that found.
        self._listening = threading.Lock()

    def ask(self, call: _Call, head: Any, values: Any) -> tuple[Any, Any]:
        answered = False
        try:
            with _lock:
                self._calls.append(call)
                call.lane = self._idle.pop() if self._idle and not self.ended else None
                suspects, call.since = self._suspects, self.process.printed[0]
            worked, head, values = self._exchange(call, head, values)
            answered = True
            if not worked:
                assert call.lane
                failure = Failure(head[0], head[1], self.process.log(call.since, call.lane.name))
                raise self._weigh(call, failure) from _as_raised(*head[2])
            if suspects and suspects is self._suspects and call.stage == "run":
                self._suspects = frozenset()
            return head, values
        finally:
            self._finish(call, answered)

    def _exchange(self, call: _Call, head: Any, values: Any) -> tuple[bool, Any, Any]:
        sent = False
        try:
            if not call.engine.usable:
                raise _Withdrawn
            lane = call.lane = call.lane or self._new_lane(call)
            # A dead worker's pipe may still take a request. With no reader of our own, nothing would show that later.
            if not lane.pipes.shows_unread and self.process.has_exited():
                raise BrokenPipeError
            sent = True
            return lane.exchange(head, values, lambda: self._wait(lane.pipes.readable, call, call.limit))
        except (OSError, RuntimeError, MemoryError, _Withdrawn) as failure:
            if is_from_signal_handler(failure) or (sent and isinstance(failure, MemoryError)):
                raise
            if not call.engine.usable:
                raise self._after_the_fact(call) from None
            otherwise = error_text(failure)
        with self._listening:
            death = self.process.death(call.stage, call.since, otherwise)
        if not call.engine.usable:
            raise self._after_the_fact(call)
        never_began = not sent or (call.lane is not None and call.lane.pipes.has_unread())
        death.incidental |= never_began and len(self._calls) == 1  # It was idle.
        self._weigh(call, death)
        self.end()
        raise death

    def _new_lane(self, call: _Call) -> Lane:
        process = self.process
        limit = _START_LIMIT if process.stage else call.limit
        self._wait(lambda milliseconds: self._listening.acquire(timeout=milliseconds / 1000), call, limit)
        try:
            if process.process is None:
                process.start(call.engine.job.pack)
            elif not process.lanes:
                with _lock:
                    process.order("lane")
            while not process.lanes:
                if process.pipes:
                    self._wait(process.pipes.readable, call, limit)
                if not process.listen():
                    raise BrokenPipeError("It stopped answering.")
            return Lane(*process.lanes.pop())
        finally:
            self._listening.release()

    def _wait(self, ready: Callable[[int], object], call: _Call, limit: float | None) -> None:
        waited, looked = 0.0, time.monotonic()
        while not ready(_SLICE if limit is None or limit > 1 else 10):
            if not call.engine.usable:
                raise _Withdrawn
            if self.process.has_exited():
                if ready(0):
                    return
                raise BrokenPipeError("It stopped answering.")
            heed_terminate(call.options)
            now = time.monotonic()
            waited, looked = waited + min(now - looked, _LONGEST_STEP, (limit or 0) / 4), now
            if limit is not None and waited > limit:
                raise self._silence(call, limit)

    def _silence(self, call: _Call, limit: float) -> Failure:
        """A thread that hangs in a driver can only be ended with its process. Other calls are then made again."""
        process = self.process
        paused = process.process is not None and self._host.was_paused(process.process.pid)
        failure = Failure(process.stage or call.stage, output=process.said(call.since), waited=limit, incidental=paused)
        self._weigh(call, failure)
        self.end()
        return failure

    def _weigh(self, call: _Call, failure: Failure) -> Failure:
        """A failure is the call's own only if no other model was at work, or may have left the worker damaged."""
        number = call.engine.number
        with _lock:
            others = {other.engine.number for other in self._calls} | self._suspects
            others |= self.models if failure.incidental else set()
            self._forget_finished()
            failure.doubtful = failure.stage not in STARTING and bool(others - {number} or self._given_up)
            self._suspects |= {number}
            if not failure.error or failure.stage in STARTING:
                self._fatal = self._fatal or (number, replace(failure))
        return failure

    def _after_the_fact(self, call: _Call) -> Failure:
        """For a call that was cut short by what another call found, or by the closing of its model."""
        if self._fatal and self._fatal[0] == call.engine.number:
            return replace(self._fatal[1])
        return Failure(call.stage, status=0, incidental=True, doubtful=True)

    def _finish(self, call: _Call, answered: bool) -> None:
        with _lock:
            with suppress(ValueError):
                self._calls.remove(call)
            lane = call.lane
            if lane and answered and not self.ended and len(self._idle) < _MOST_IDLE_LANES:
                self._idle.append(lane)
                return
            if lane:  # After Ctrl+C too: the answer that is still to come must never be taken for the next one.
                self.process.order("cancel", lane.name)
                lane.quit()
                self._forget_finished()
                self._given_up.append(lane)
            serves_nobody_else = not self._calls and self.models <= {call.engine.number}
        if self.ended or (serves_nobody_else and not answered):
            self.end()

    def _forget_finished(self) -> None:
        for lane in [lane for lane in self._given_up if lane.has_ended()]:
            self._given_up.remove(lane)
            lane.close()

    def leave(self, number: int) -> None:
        with _lock:
            if number not in self.models:
                return
            self.models.remove(number)
            if self.models:
                self.closed.append(number)
                self._suspects |= {number}
                self.process.order("close", number)
                return
            self.kind = None  # Nobody may join it now.
            gently = not (self._calls or self._given_up)
        self.end(gently)

    def end(self, gently: bool = False) -> None:
        """The last call to notice closes the pipes, since another may be waiting on them."""
        with _lock:
            ended, self.ended = self.ended, True
        if not ended:
            self.process.end(gently)
        with _lock:
            if not self._calls:
                self._close_lanes()
                self.process.close_pipes()
                _workers.discard(self)

    def _close_lanes(self) -> None:
        lanes, self._idle, self._given_up = [*self._idle, *self._given_up], [], []
        for lane in lanes:
            lane.close()

    def disown(self) -> None:
        self.ended = True
        self._idle += [call.lane for call in self._calls if call.lane]
        self._calls = []
        self._close_lanes()
        self.process.disown()


def _as_raised(module: str, name: str, message: str) -> Exception | None:
    """The worker's exception, if this process has its class."""
    try:
        raised: Exception = getattr(sys.modules[module], name)(message)
    except (KeyError, AttributeError, TypeError):
        return None
    return raised


def _disown_all() -> None:
    global _lock
    _lock = threading.RLock()
    while _workers:
        _workers.pop().disown()


this_process.after_fork(_disown_all)
