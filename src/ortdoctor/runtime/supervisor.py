"""Decides where each request runs: on the pack's provider, on the CPU after a failure, and when to go back."""

from __future__ import annotations

import logging
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ortdoctor import folders
from ortdoctor.errors import Cancelled, FindingError, InputError
from ortdoctor.findings import Cause, Finding
from ortdoctor.runtime import faults
from ortdoctor.runtime.engine import STARTING, Blame, Engine, Failure, Job, Judgement, RunRequest
from ortdoctor.runtime.in_process import InProcess
from ortdoctor.runtime.signature import Signature
from ortdoctor.runtime.worker import Worker
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.standalone.platforms import this_process

_log = logging.getLogger("ortdoctor")
_MOST_DOUBLINGS = 5
_CLOSING_PATIENCE = 3.0
_LEAVE_THE_PROCESS_WHOLE = (Cause.OUT_OF_MEMORY, Cause.DEVICE_BUSY)

_supervisors: weakref.WeakSet[Supervisor] = weakref.WeakSet()


class _Place:
    """A job, and its engine while it has one."""

    def __init__(self, job: Job, make: Callable[[Job], Engine]) -> None:
        self.job, self._make = job, make
        self.engine: Engine | None = None

    def opened(self) -> Engine:
        if self.engine is None or not self.engine.usable:
            self.close()
            engine = self.engine = self._make(self.job)
            try:
                engine.open()
            except BaseException:
                self.close()
                raise
            return engine
        return self.engine

    def interrupt(self) -> None:
        if engine := self.engine:
            engine.interrupt()

    def close(self) -> None:
        engine, self.engine = self.engine, None
        if engine:
            engine.close()


class _Comeback(threading.Thread):
    """Loads the model on the GPU again while the CPU goes on answering."""

    def __init__(self, place: _Place) -> None:
        super().__init__(name="ortdoctor-comeback", daemon=True)
        self._place = place
        self.failure: Failure | InputError | None = None

    def run(self) -> None:
        try:
            self._place.opened()
        except (Failure, InputError) as failure:
            self.failure = failure


class Supervisor:
    """`notices` fills with the findings that the caller has yet to be told of."""

    signature: Signature
    description: dict[str, Any]  # Of the engine that answered last.

    def __init__(
        self, main: Job, spare: Job, *, isolated: bool, retry_after: float | None, may_fall_back: bool
    ) -> None:
        make = Worker if isolated else InProcess
        self._main, self._spare = _Place(main, make), _Place(spare, make)
        self._home, self._isolated, self._retry_after = folders.home(), isolated, retry_after
        self.may_fall_back = may_fall_back
        self.fallback: Finding | None = None
        self.notices: list[Finding] = []
        self.pack, self.description = main.pack.id, {}
        self.settled: Engine | None = None  # The engine in use, while nothing has to be looked after between runs.
        self._on_spare, self._closed = False, False
        self._return_at: float | None = None
        self._returned_at, self._doublings = time.monotonic(), 0
        self._comeback: _Comeback | None = None
        self._lock = threading.Lock()
        _supervisors.add(self)

    def open(self, excuse: Finding | None = None) -> None:
        """With an `excuse`, or a fault on record, the pack's provider is not tried."""
        if excuse is None and self._main.job.provider != CPU_PROVIDER:
            excuse = faults.recorded_fault(self._home, self._main.job)
        if excuse and not self.may_fall_back:
            raise FindingError(excuse)
        self._on_spare = excuse is not None
        self.serve(None)
        if excuse:
            self._announce(excuse)

    def serve(self, request: RunRequest | None, failed: tuple[Engine, Failure] | None = None) -> list[Any]:
        """Run the request, or with none only load the model. `failed` is an attempt at it made on `settled`."""
        with self._lock:
            if self._closed:
                raise InputError("This Session has been closed.")
            try:
                if failed and failed[0] is self._main.engine and not self._on_spare:
                    return self._recover(failed[1], request)
                if self._return_at is not None:
                    self._consider_return()
                if self._on_spare:
                    return self._on_the_cpu(request)
                try:
                    outputs = self._attempt(self._main, request)
                except Failure as failure:
                    return self._recover(failure, request)
                if self.fallback:
                    self._complete_return()
                return outputs
            finally:
                if self._closed:
                    self._release()

    def _attempt(self, place: _Place, request: RunRequest | None) -> list[Any]:
        engine = place.opened()
        if self._closed:
            raise Cancelled("The Session was closed.")
        outputs = engine.run(request) if request else []
        if self.description is not engine.description:
            if not self.description:
                self.signature = Signature(engine.description)
            self.description, self.pack = engine.description, engine.job.pack.id
            self.settled = engine if self._return_at is None else None
        return outputs

    def _judge(self, place: _Place, failure: Failure, request: RunRequest | None) -> Judgement:
        """Raises InputError for the caller's mistake. An engine that is itself at fault is closed."""
        from ortdoctor.runtime.failures import judge  # Its rules take time to read, and most sessions never fail.

        if self._closed:
            raise Cancelled("The Session was closed.")
        verdict = judge(failure, place.job)
        if verdict.blame is Blame.RUNTIME:
            self.settled, self.description = None, dict(self.description)
            if place.engine and verdict.finding.cause not in _LEAVE_THE_PROCESS_WHOLE:
                place.engine.abandon()
            place.close()
        if request:
            self.signature.check_shapes(request.feed)
        if verdict.blame is Blame.CALLER or (verdict.suspects_caller and not self.may_fall_back):
            given = self.signature.describe(request.feed) if request else ""
            raise InputError(verdict.mistake + (f" Here {given}." if given else ""))
        return verdict

    def _recover(self, failure: Failure, request: RunRequest | None) -> list[Any]:
        verdict = self._judge(self._main, failure, request)
        if not self.may_fall_back:
            if verdict.blame is Blame.RUNTIME:
                self._record(verdict, failure)
            raise FindingError(verdict.finding)
        try:
            outputs = self._on_the_cpu(request, verdict.finding)
        except BaseException:
            # The CPU did no better, so this request shows nothing against the GPU.
            if verdict.blame is Blame.RUNTIME and self.description:
                _log.info("A request failed on the CPU too, after this on the GPU: %s", verdict.finding.summary)
            self._spare.close()
            raise
        self._main.close()
        self._on_spare = True
        self._record(verdict, failure)
        self._plan_return(verdict)
        self._announce(verdict.finding)
        return outputs

    def _on_the_cpu(self, request: RunRequest | None, after: Finding | None = None) -> list[Any]:
        """The last resort. A worker there that dies or hangs is replaced once."""
        request = request and request.for_fallback()
        try:
            return self._attempt(self._spare, request)
        except Failure as failure:
            finding = self._judge(self._spare, failure, request).finding
            # After a failure on the CPU as the pack's own provider, this was already the second try.
            if failure.error or failure.stage in STARTING or (after and self._main.job.provider == CPU_PROVIDER):
                raise _final(finding, after) from None
        try:
            outputs = self._attempt(self._spare, request)
        except Failure as failure:
            raise _final(self._judge(self._spare, failure, request).finding, after) from None
        _log.warning("The CPU worker was started again [%s]: %s", finding.cause, finding.summary)
        self.notices.append(finding)
        return outputs

    def _announce(self, finding: Finding) -> None:
        self.fallback = finding
        name, said = self._main.job.model.name, f"{finding.summary} {finding.remedy}"
        _log.warning("Running %s on the CPU [%s]: %s", " ".join(name.split()), finding.cause, " ".join(said.split()))
        self.notices.append(finding)

    def _record(self, verdict: Judgement, failure: Failure) -> None:
        home = self._home
        if verdict.to_record and not faults.record_fault(home, self._main.job, verdict.to_record, failure.stage):
            _log.info("The fault could not be recorded in %s, so the next start will try the GPU again.", home)

    def _plan_return(self, verdict: Judgement) -> None:
        first, now, self._return_at = self._retry_after, time.monotonic(), None
        hopeful = not verdict.lasting and (self._isolated or verdict.finding.cause in _LEAVE_THE_PROCESS_WHOLE)
        if first is not None and hopeful and self._main.job.provider != CPU_PROVIDER:
            if self.fallback is None and now - self._returned_at > first * 2**_MOST_DOUBLINGS:
                self._doublings = 0
            self._return_at = now + first * 2**self._doublings
            self._doublings = min(self._doublings + 1, _MOST_DOUBLINGS)
        self.settled = self._spare.engine if self._return_at is None else None

    def _consider_return(self) -> None:
        if self._comeback is None:
            if self._return_at is not None and time.monotonic() >= self._return_at:
                self._comeback = _Comeback(self._main)
                self._comeback.start()
            return
        if self._comeback.is_alive():
            return
        failure, self._comeback, self._return_at = self._comeback.failure, None, None
        if failure is None:
            self._on_spare = False  # `fallback` stays until the GPU has answered.
        elif isinstance(failure, Failure):
            from ortdoctor.runtime.failures import judge

            verdict = judge(failure, self._main.job)
            _log.info("%s stays on the CPU: %s", self._main.job.model.name, verdict.finding.summary)
            self._record(verdict, failure)
            self._plan_return(verdict)

    def _complete_return(self) -> None:
        self._spare.close()
        self.fallback, self._returned_at = None, time.monotonic()
        _log.info("%s is back on %s.", self._main.job.model.name, self._main.job.provider)

    def end_profiling(self) -> str:
        with self._lock:
            place = self._spare if self._on_spare else self._main
            if self._closed:
                raise InputError("This Session has been closed.")
            try:
                return place.opened().end_profiling()
            except Failure as failure:
                raise FindingError(self._judge(place, failure, None).finding) from None

    def close(self) -> None:
        """A call that is under way is cut short. If it cannot be, it does the rest of this as it ends."""
        self._closed, self.settled = True, None
        deadline = time.monotonic() + _CLOSING_PATIENCE
        while not self._lock.acquire(timeout=0.02):
            self._main.interrupt()
            self._spare.interrupt()
            if time.monotonic() > deadline:
                return
        try:
            self._release()
        finally:
            self._lock.release()

    def _release(self) -> None:
        deadline = time.monotonic() + _CLOSING_PATIENCE
        comeback, self._comeback, self.settled = self._comeback, None, None
        if comeback and comeback is not threading.current_thread():
            while comeback.is_alive() and time.monotonic() < deadline:
                self._main.interrupt()
                comeback.join(0.02)
        self._main.close()
        self._spare.close()

    def forget_threads(self) -> None:
        """A forked copy of the process has only the thread that forked. It starts workers of its own."""
        self._lock, self._comeback = threading.Lock(), None


def _final(finding: Finding, after: Finding | None) -> FindingError:
    is_news = after is not None and replace(after, evidence=()) != replace(finding, evidence=())
    return FindingError(finding.with_evidence(f"before that: {after.summary}") if after and is_news else finding)


def _after_fork() -> None:
    for supervisor in _supervisors:
        supervisor.forget_threads()


this_process.after_fork(_after_fork)
