"""When a model that has fallen back tries the GPU again. It is loaded there while the CPU goes on answering."""

from __future__ import annotations

import threading
import time

from ..errors import InputError
from .engine import Failure, Place

_MOST_DOUBLINGS = 5


class _Loading(threading.Thread):
    def __init__(self, place: Place) -> None:
        super().__init__(name="ortdoctor-comeback", daemon=True)
        self._place = place
        self.failure: Failure | InputError | None = None

    def run(self) -> None:
        try:
            self._place.opened()
        except (Failure, InputError) as failure:
            self.failure = failure


class Comeback:
    """It is used under its supervisor's lock. With no `first_pause`, none is ever planned."""

    def __init__(self, place: Place, first_pause: float | None) -> None:
        self._place, self._first_pause = place, first_pause
        self.is_planned, self._due, self._doublings = False, 0.0, 0
        self.returned_at = time.monotonic()
        self.loading: _Loading | None = None

    def plan(self, was_back: bool) -> None:
        """Each pause is twice the last, until the GPU has held for longer than the longest."""
        if self._first_pause is None:
            return
        now = time.monotonic()
        if was_back and now - self.returned_at > self._first_pause * 2**_MOST_DOUBLINGS:
            self._doublings = 0
        self.is_planned, self._due = True, now + self._first_pause * 2**self._doublings
        self._doublings = min(self._doublings + 1, _MOST_DOUBLINGS)

    def has_tried(self) -> bool:
        """Starts a try if one is due, and never waits for it."""
        if self.loading:
            return not self.loading.is_alive()
        if time.monotonic() >= self._due:
            self.loading = _Loading(self._place)
            self.loading.start()
        return False

    def outcome(self) -> Failure | InputError | None:
        """What that try failed with. It can be had once."""
        loading, self.loading = self.loading, None
        return loading.failure if loading else None

    def stop(self, patience: float) -> None:
        loading, self.loading, deadline = self.loading, None, time.monotonic() + patience
        if loading and loading is not threading.current_thread():
            while loading.is_alive() and time.monotonic() < deadline:
                self._place.interrupt()
                loading.join(0.02)
