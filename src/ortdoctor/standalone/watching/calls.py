"""Records each call that runs a model, and what a binding holds for it."""

from __future__ import annotations

import sys
from time import perf_counter

from ..import_hooks import leave_no_trace
from . import recorder
from .inputs import AtAnAddress, describe_loosely
from .recorder import ATTRIBUTE, guarded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OF_ORT_VALUES = "input_dict_ort_values"  # What `run_with_ort_values` calls its inputs.
BOUND_RUN = "run_with_iobinding"
RUNS = ("run", "run_with_ort_values", "run_async", BOUND_RUN)
# What each method of a binding does to ORT's list of its inputs, and so to ours.
BINDINGS = {
    "bind_cpu_input": lambda bound, name, arr_on_cpu: bound.update({name: arr_on_cpu}),
    "bind_ortvalue_input": lambda bound, name, ortvalue: bound.update({name: ortvalue}),
    "bind_input": lambda bound, name, device_type, device_id, element_type, shape, buffer_ptr: bound.update(
        {name: AtAnAddress(shape)}
    ),
    "clear_binding_inputs": dict.clear,
}


def watch_binding(original: Any, keep: Any) -> Any:
    def bind(self: Any, *arguments: Any, **named: Any) -> Any:
        result = original(self, *arguments, **named)
        guarded(keep, getattr(self, "__dict__", {}).setdefault(ATTRIBUTE, {}), *arguments, **named)
        return result

    return bind


def _bound_inputs(binding: Any) -> Any:
    """The binding of a Session, or of `--fallback`, has a list of its own, until it hands over to one of ORT's."""
    held = getattr(binding, "__dict__", {})
    return getattr(held.get("own"), ATTRIBUTE, None) or held.get(ATTRIBUTE) or held.get("inputs")


def watch_run(original: Any, is_bound: bool, adopt: Any) -> Any:
    """`adopt(recorder, session)` enters a session that was not seen being made.

    This is the hot path. It is written out in one piece, since each further function that it calls shows in
    scripts/benchmarks/watch.py, and so does each copy of the arguments.
    """

    def call(*arguments: Any, **named: Any) -> Any:
        current = recorder.active or recorder.current()
        try:
            assert current
            session, record = arguments[0], current.record
            watched = session.__dict__.get(ATTRIBUTE) or adopt(current, session)
            if watched.record is not record:
                current.enter(watched)

            if is_bound:
                feed = _bound_inputs(arguments[1] if len(arguments) > 1 else named.get("iobinding"))
            else:
                feed = arguments[2] if len(arguments) > 2 else named.get("input_feed") or named.get(_OF_ORT_VALUES)
            pacer, inputs = watched.pacer, []
            try:
                for name, value in feed.items():
                    inputs.append((f"{name}", value.dtype.char, value.shape))
            except (AttributeError, TypeError):
                inputs = describe_loosely(feed)
            if inputs == pacer.inputs:
                inputs = pacer.inputs  # The very same object, which is then compared at no cost.
            else:
                pacer.due = 0

            place = current.begin_call(watched.row, sys._getframe(1), inputs)
            if current.capture:
                current.capture.hold(place, feed, session)
        except Exception:  # noqa: BLE001 - the program goes on unwatched
            current = None
        if current is None:
            return original(*arguments, **named)

        counts, started = record.counts, perf_counter()
        try:
            outputs = original(*arguments, **named) if named else original(*arguments)
            counts[watched.runs] += 1.0
            pacer.calls += 1
            if pacer.calls >= pacer.due:
                guarded(pacer.note, record, current.memory_log, watched.row, inputs, perf_counter() - started)
            if watched.fell:
                watched.fell = False
                guarded(current.capture and current.capture.keep, place)
            return outputs
        except BaseException as failure:
            leave_no_trace(failure)
            if isinstance(failure, Exception):
                guarded(current.failed, watched, failure, sys._getframe(1), inputs, place)
            raise
        finally:
            counts[watched.seconds] += perf_counter() - started
            current.end_call(place)

    return call
