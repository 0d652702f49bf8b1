"""Records what other shapes cost a session, and how the process's memory develops. Few calls ever come here."""

from __future__ import annotations

from ..platforms import this_process
from . import record as layout
from .trend import Trend

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_SHAPES = 1024


class MemoryLog:
    """The process's memory, by the number of its runs."""

    def __init__(self, record: layout.Record) -> None:
        self._record, self._runs = record, 0
        self.trend = Trend(1)

    def advance(self, runs: int) -> None:
        self._runs += runs
        if self.trend.is_due(self._runs):
            try:
                size = this_process.memory_in_use()
            except OSError:  # A reading of nothing is not asked for again at once.
                size = 0
            self.trend.add(self._runs, size)
            self._record.set_memory(self.trend.readings)


class Pacer:
    """One session's. A new shape's cost shows only beside another run of that shape, since sizes differ in work."""

    def __init__(self) -> None:
        self.inputs: Any = None  # The last call's description.
        self.calls, self.due = 0, 1.0  # Since the last one that was noted, and how many may go by.
        self._changed: float | None = None  # The last call's time, if its shapes were not those of the one before.
        self._first_times: dict[int, float | None] = {}  # By shapes. None once it has been compared.

    def note(self, record: layout.Record, memory: MemoryLog, row: int, inputs: Any, seconds: float) -> None:
        """For a call that went well. `inputs` is the very `self.inputs` if its shapes were the same."""
        calls, last_inputs, last_time = self.calls, self.inputs, self._changed
        self.calls, self.inputs, self._changed, self.due = 0, inputs, None, memory.trend.stride
        counts, start, shapes = record.counts, row * layout.COLUMNS, hash(tuple(inputs))
        if last_inputs is None:  # The first run pays for more than its shapes.
            self._first_times[shapes] = None
            counts[start + layout.FIRST_RUNS] += seconds
        elif inputs is last_inputs:
            _compare(counts, start + layout.REPEATS, last_time, seconds)
            self._recurs(counts, start, shapes, seconds)
        else:
            counts[start + layout.CHANGES] += 1
            self._changed, self.due = seconds, 1
            if not self._recurs(counts, start, shapes, seconds):
                counts[start + layout.NEW_SHAPES] += 1
                if len(self._first_times) < _MOST_SHAPES:
                    self._first_times[shapes] = seconds
        memory.advance(calls)

    def _recurs(self, counts: Any, start: int, shapes: int, seconds: float) -> bool:
        if shapes not in self._first_times:
            return False
        _compare(counts, start + layout.RETURNS, self._first_times[shapes], seconds)
        self._first_times[shapes] = None
        return True


def _compare(counts: Any, start: int, first: float | None, again: float) -> None:
    """Adds to the three columns that begin there: the pairs, those whose first took twice as long, and the excess."""
    if first is not None:
        counts[start] += 1
        counts[start + 1] += first >= 2 * again
        counts[start + 2] += first - again
