"""What an app has done so far: where its models run, on which GPU, and how busy that is."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from ortdoctor.diagnosis.watched import Account, RuntimeUse, Whereabouts
from ortdoctor.diagnosis.watched.devices import gpus_used
from ortdoctor.diagnosis.watched.inquiry import Inquiry
from ortdoctor.diagnosis.watched.uses import outsiders_in, sessions_in
from ortdoctor.facts.apps import KnownApp
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.observation import Observation
from ortdoctor.facts.starting import GpuLoad
from ortdoctor.machine.survey import survey
from ortdoctor.observation.gpu_meter import GpuMeter
from ortdoctor.trace import log
from ortdoctor.workflows.app_runs import note_run, restore

_MOST_METERS = 2
_BETWEEN_READINGS = 20  # Seconds.


def _as_yet(use: RuntimeUse) -> RuntimeUse:
    """From outside, an app that has not asked for a GPU may simply have loaded no model so far."""
    may_yet_ask = (
        use.where in (Whereabouts.NEVER_ASKED, Whereabouts.NO_PROVIDER) and use.process and use.process.running
    )
    return replace(use, where=Whereabouts.NOT_KNOWN, on_gpu=None) if may_yet_ask else use


class RunSoFar:
    """Judging can take seconds, so a thread does it, and what is returned may be a moment old."""

    def __init__(self) -> None:
        self.noted = 0
        self._survey: Survey | None = None
        self._meter: GpuMeter | None = None
        self._thread: threading.Thread | None = None
        self._account: Account | None = None
        self._outsiders: tuple[object, tuple[RuntimeUse, ...]] = (None, ())
        self._places: set[object] = set()  # Of the last judgement, and of the last that was noted.
        self._noted_places: set[object] = set()
        self._before: list[KnownApp] = []
        self._busy: dict[int, set[str]] = {}  # The GPUs on which each of its Pythons has been at work.

    def update(self, seen: Observation) -> Account:
        self._meter = self._meter or GpuMeter()
        own = {python.pid for python in seen.pythons}
        for pid, gpu in self._meter.users(self._survey.real_gpus if self._survey else ()):
            if pid in own:
                self._busy.setdefault(pid, set()).add(gpu)
        if self._thread is None or not self._thread.is_alive():
            self._thread = threading.Thread(target=self._judge, args=(seen,), daemon=True)
            self._thread.start()
            self._thread.join(0.05)
        return self._account or Account(seen)

    def _judge(self, seen: Observation) -> None:
        try:
            self._survey = self._survey or survey()
            inquiry = Inquiry(seen, self._survey)
            account = Account(seen, (*sessions_in(inquiry), *self._of_outsiders(inquiry)))
            if self._is_steady(account):
                self._account = account
                self._note(account)
        except Exception:  # noqa: BLE001 - no fault of ours may cost the app its ending
            log.debug("a running app could not be judged", exc_info=True)

    def _of_outsiders(self, inquiry: Inquiry) -> tuple[RuntimeUse, ...]:
        """Their files and the output are read when something has changed, and otherwise only now and then."""
        seen = inquiry.observation
        key = seen.outside.processes, len(seen.pythons), time.monotonic() // _BETWEEN_READINGS
        if key != self._outsiders[0]:
            self._outsiders = key, tuple(map(_as_yet, outsiders_in(inquiry)))
        return self._outsiders[1]

    def _is_steady(self, account: Account) -> bool:
        """From outside, a process that is still loading its provider looks like one that never asked for it."""
        earlier, self._places = self._places, {(use.runtime, use.where) for use in account.uses if not use.session}
        return self._places == earlier

    def _note(self, account: Account) -> None:
        """A web app never ends, and the window may be closed first. Only work that was done counts."""
        worked = [use for use in account.uses if use.on_gpu or (use.session and use.session.runs)]
        places = self._places | {(use.runtime, use.on_gpu) for use in worked}
        if places != self._noted_places:
            self._noted_places = places
            if worked and (before := note_run(replace(account, uses=tuple(worked)))):
                self._before = self._before or before
                self.noted += 1

    def gpus_in(self, account: Account) -> tuple[str, ...]:
        return gpus_used(Inquiry(account.observation, self._survey), account.uses, self._busy)

    def loads(self, used: Sequence[str]) -> tuple[GpuLoad, ...]:
        """Those of the GPUs that are `used`, and until there is one, of the largest."""
        if not (self._meter and self._survey):
            return ()
        gpus = self._survey.real_gpus
        loads = self._meter.loads(gpus)
        if own := [load for load in loads if load.name in used]:
            return tuple(sorted(own, key=lambda load: -(load.used or 0))[:_MOST_METERS])
        sizes = [gpu.memory or 0 for gpu in gpus]
        return (loads[sizes.index(max(sizes))],) if loads else ()

    def withdraw(self) -> None:
        """The app has ended. What only the outside showed is left for its whole account to confirm."""
        if self._thread:
            self._thread.join()
        if self._account and not any(use.session for use in self._account.uses):
            restore(self._before)

    def close(self) -> None:
        if self._meter:
            self._meter.close()
