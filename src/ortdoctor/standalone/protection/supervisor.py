"""Decides where each request runs: on the pack's provider, on the CPU after a failure, and when to go back."""

from __future__ import annotations

import threading
import time
import weakref
from typing import Any

from .. import notes
from ..errors import Cancelled, InputError
from ..installed import CPU_PROVIDER
from ..platforms import this_process
from .comeback import Comeback
from .engine import STARTING, Blame, Engine, Failure, FindingJson, Judgement, Place, RunRequest
from .signature import Signature

_CLOSING_PATIENCE = 3.0
RESTARTED = "restarted"  # A notice, beside those of `notes`: the CPU's worker has been replaced.

_supervisors: weakref.WeakSet[Supervisor] = weakref.WeakSet()


class Supervisor:
    """Calls run side by side until one fails. Those that have failed then take turns, and each is made again alone.

    `notices` fills with what the caller has yet to be told of: a kind of notice, and a finding.
    """

    signature: Signature
    description: dict[str, Any]  # Of the engine that answered last.

    def __init__(self, main: Place, spare: Place, retry_after: float | None, may_fall_back: bool = True) -> None:
        self._main, self._spare, self._host = main, spare, main.host
        self.may_fall_back = may_fall_back
        self.fallback: FindingJson | None = None
        self.notices: list[tuple[str, FindingJson]] = []
        self.job, self.pack, self.description = main.job, main.job.pack.id, {}
        self.settled: Engine | None = None  # The engine in use, while nothing has to be looked after between runs.
        self._on_spare, self._closed = False, False
        self._comeback = Comeback(main, retry_after)
        self._lock = threading.Lock()
        _supervisors.add(self)

    def open(self, excuse: FindingJson | None = None) -> None:
        """With an `excuse`, or a fault on record, the pack's provider is not tried."""
        if excuse is None and self.job.provider != CPU_PROVIDER:
            excuse = self._host.recorded_fault(self.job)
        if excuse and not self.may_fall_back:
            raise self._host.error(excuse)
        self._on_spare = excuse is not None
        self.serve(None)
        if excuse:
            self._announce(excuse)

    def serve(self, request: RunRequest | None, failed: tuple[Engine, Failure] | None = None) -> list[Any]:
        """Run the request, or with none only load the model. `failed` is an attempt at it made on `settled`."""
        engine = None if failed else self.settled or self._waiting_to_return()
        if request and engine and engine.usable:
            try:
                return engine.run(request)
            except Failure as failure:
                failed = engine, failure
        with self._lock:
            if self._closed:
                raise Cancelled("The Session was closed.") if failed else InputError("This Session has been closed.")
            try:
                # If the engine has been replaced meanwhile, another call has dealt with what went wrong.
                return self._serve_in_turn(request, failed[1] if failed and failed[0] is self._place.engine else None)
            finally:
                del failed  # Its traceback leads back here.
                if self._closed:
                    self._release()

    @property
    def _place(self) -> Place:
        return self._spare if self._on_spare else self._main

    def _waiting_to_return(self) -> Engine | None:
        """The CPU's engine, if it is still that one's turn."""
        with self._lock:
            if self._comeback.is_planned and not self._closed and self._comeback.has_tried():
                self._weigh_return(self._comeback.outcome())
            engine = self._spare.engine if self._on_spare else None
            return engine if engine and engine.description is self.description else None

    def _serve_in_turn(self, request: RunRequest | None, failure: Failure | None) -> list[Any]:
        if self._on_spare:
            return self._on_the_cpu(request, failure)
        try:
            outputs = self._attempt(self._main, request, failure)
        except Failure as own:
            return self._recover(own, request)
        if self.fallback:
            self._complete_return()
        return outputs

    def _attempt(self, place: Place, request: RunRequest | None, failure: Failure | None = None) -> list[Any]:
        """Raises only a Failure that is this model's own. With a `failure`, the first try has been made."""
        if failure is None:
            try:
                return self._try(place, request)
            except Failure as first:
                failure = first
        self._check_open()
        if not failure.doubtful:
            raise failure
        if failure.error:
            verdict = self._judge(place, failure, request)
            if verdict.contained or verdict.suspects_caller:
                raise failure
        return self._try_apart(place, request)

    def _try_apart(self, place: Place, request: RunRequest | None) -> list[Any]:
        """A model that passes goes back among the others. If it comes under suspicion again, it stays apart."""
        self.settled, place.apart = None, True
        place.close()
        outputs = self._try(place, request)
        if not place.suspected:
            place.apart, place.suspected = False, True
            if request:
                self.settled = None
                place.close()
        return outputs

    def _try(self, place: Place, request: RunRequest | None) -> list[Any]:
        engine = place.opened()
        self._check_open()
        outputs = engine.run(request) if request else []
        if self.description is not engine.description:
            if not self.description:
                self.signature = Signature(engine.description)
            self.description, self.pack = engine.description, engine.job.pack.id
        self.settled = None if self._comeback.is_planned else engine
        return outputs

    def _check_open(self) -> None:
        if self._closed:
            raise Cancelled("The Session was closed.")

    def _judge(self, place: Place, failure: Failure, request: RunRequest | None) -> Judgement:
        """Raises InputError, from the failure, for the caller's mistake. An engine that is at fault is closed."""
        self._check_open()
        wrong_shape = request and self.signature.wrong_shape(request.feed)
        refused = "INVALID_ARGUMENT" in failure.error
        if request and ((request.mistaken and failure.error) or (wrong_shape and refused)):
            raise InputError(wrong_shape or failure.error) from failure
        verdict = failure.verdict = failure.verdict or self._host.judge(failure, place.job)
        if verdict.blame is Blame.RUNTIME:
            self.settled, self.description = None, dict(self.description)
            if place.engine and not verdict.contained:
                place.engine.abandon()
            place.close()
        if wrong_shape:
            raise InputError(wrong_shape) from failure
        if verdict.blame is Blame.CALLER or (verdict.suspects_caller and not self.may_fall_back):
            given = self.signature.describe(request.feed) if request else ""
            raise InputError(verdict.mistake + (f" Here {given}." if given else "")) from failure
        return verdict

    def _recover(self, failure: Failure, request: RunRequest | None) -> list[Any]:
        verdict = self._judge(self._main, failure, request)
        if not self.may_fall_back:
            if verdict.blame is Blame.RUNTIME:
                self._record(verdict, failure)
            raise self._host.error(verdict.finding)
        try:
            outputs = self._on_the_cpu(request, after=verdict.finding)
        except BaseException:
            # The CPU did no better, so this request shows nothing against the GPU.
            if verdict.blame is Blame.RUNTIME and self.description:
                self._host.say(f"A request failed on the CPU too, after this on the GPU: {verdict.finding['summary']}")
            self._spare.close()
            raise
        self._on_spare = True
        self._main.close()
        self._record(verdict, failure)
        self._plan_return(verdict)
        self._announce(verdict.finding)
        return outputs

    def _on_the_cpu(
        self, request: RunRequest | None, failure: Failure | None = None, after: FindingJson | None = None
    ) -> list[Any]:
        """The last resort. A worker there that dies or hangs is replaced once."""
        try:
            return self._attempt(self._spare, request, failure)
        except Failure as first:
            finding = self._judge(self._spare, first, request).finding
            # After a failure on the CPU as the pack's own provider, this was already the second try.
            if first.error or first.stage in STARTING or (after and self.job.provider == CPU_PROVIDER):
                raise self._final(finding, after) from None
        try:
            outputs = self._attempt(self._spare, request)
        except Failure as second:
            raise self._final(self._judge(self._spare, second, request).finding, after) from None
        self._host.say(f"The CPU worker was started again [{finding['cause']}]: {finding['summary']}", warning=True)
        self.notices.append((RESTARTED, finding))
        return outputs

    def _final(self, finding: FindingJson, after: FindingJson | None) -> Exception:
        if after and {**after, "evidence": None} != {**finding, "evidence": None}:
            finding = {**finding, "evidence": [*finding["evidence"], f"before that: {after['summary']}"]}
        return self._host.error(finding)

    def _announce(self, finding: FindingJson) -> None:
        self.fallback = finding
        said = f"{self.job.model.name} on the CPU [{finding['cause']}]: {finding['summary']} {finding['remedy']}"
        self._host.say(" ".join(["Running", *said.split()]), warning=True)
        self.notices.append((notes.FELL_BACK, finding))

    def _record(self, verdict: Judgement, failure: Failure) -> None:
        if verdict.to_record:
            self._host.record_fault(self.job, verdict.to_record, failure.stage)

    def _plan_return(self, verdict: Judgement) -> None:
        hopeful = not verdict.lasting and (self._main.kind.isolated or verdict.contained)
        self._comeback.is_planned = False
        if hopeful and self.job.provider != CPU_PROVIDER:
            self._comeback.plan(was_back=self.fallback is None)
        self.settled = None if self._comeback.is_planned else self._spare.engine

    def _weigh_return(self, failure: Failure | InputError | None) -> None:
        if isinstance(failure, Failure) and failure.doubtful:
            self._main.apart = True  # The next call starts another try.
            return
        self._comeback.is_planned = False
        if failure is None:
            self._on_spare = False  # `fallback` stays until the GPU has answered.
        elif isinstance(failure, Failure):
            verdict = self._host.judge(failure, self.job)
            self._host.say(f"{self.job.model.name} stays on the CPU: {verdict.finding['summary']}")
            self._record(verdict, failure)
            self._plan_return(verdict)

    def _complete_return(self) -> None:
        self._spare.close()
        self.fallback, self._comeback.returned_at = None, time.monotonic()
        self._host.say(f"{self.job.model.name} is back on {self.job.provider}.")
        self.notices.append((notes.CAME_BACK, {}))

    def engine(self) -> Engine:
        """The one in use, with the model loaded."""
        self.serve(None)
        engine = self._place.engine
        return engine or self.engine()

    def call(self, method: str, *arguments: Any, **named: Any) -> Any:
        """A method of the InferenceSession in use, for which no other can stand in."""
        engine = self.engine()
        try:
            return engine.call(method, *arguments, **named)
        except Failure as failure:
            if failure.error:
                raise InputError(f"ONNX Runtime refused {method}: {failure.error}") from failure
            raise self._host.error(self._host.judge(failure, engine.job).finding) from None

    def rest(self) -> None:
        """Free the model's memory. The next call, or one that is under way, loads it again."""
        self.settled = None
        self._main.close()
        self._spare.close()

    def close(self) -> None:
        """Calls that are under way are cut short. If one cannot be, it does the rest of this as it ends."""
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
        self.settled = None
        self._comeback.stop(_CLOSING_PATIENCE)
        self.rest()

    def forget_threads(self) -> None:
        """A forked copy of the process has only the thread that forked. It starts workers of its own."""
        self._lock, self._comeback.loading = threading.Lock(), None


def _after_fork() -> None:
    for supervisor in _supervisors:
        supervisor.forget_threads()


this_process.after_fork(_after_fork)
