"""Measures where a model's time goes on one provider. Each part is sent when it is known, so a death loses no more."""

from __future__ import annotations

import json
import os
import time
from typing import Any, Callable

from . import reporting
from .channel import Channel
from .pack_runtime import PackRuntime, time_runs
from .sessions import configure

_PROFILED_RUNS = 3
_SECONDS_FOR_RUNS, _SECONDS_FOR_SHAPES, _LEAST_PATIENCE = 0.3, 10.0, 60.0
_HOLD_OTHER_NODES = ("If", "Loop", "Scan", "BeamSearch", "GreedySearch", "Sampling")  # Their times include those.
_LARGEST_SHAPE = 64  # Numbers in a tensor that only describes another's shape.


@reporting.reported
def main(request: dict[str, Any], channel: Channel) -> None:
    runtime = PackRuntime(request, channel)
    ort, numpy, feed = runtime.ort, runtime.numpy, runtime.load_feed(request["feed"])
    provider_start = _timed(lambda: _start_provider(runtime, request["probe"]))

    options = configure(ort.SessionOptions(), (request["session_options"], ()))
    options.enable_profiling, options.profile_file_prefix = True, os.path.join(request["folder"], "timing")
    began = time.perf_counter()
    session = runtime.open(request["model"], runtime.pack.provider, options, request["provider_options"])
    loading = time.perf_counter() - began
    first_run = _timed(lambda: session.run(None, feed))
    time_runs(session, feed, _SECONDS_FOR_RUNS, _PROFILED_RUNS)
    profile = session.end_profiling()
    run = min(time_runs(session, feed, _SECONDS_FOR_RUNS))
    channel.send("timing", provider_start=provider_start, loading=loading, first_run=first_run, run=run)
    channel.send("operators", operators=quickest_run(profile))
    os.remove(profile)

    patience = max(_LEAST_PATIENCE, 10 * (loading + first_run))  # A made-up shape may send a loop round for ever.
    with runtime.quiet_runs(patience) as quietly:
        for plan in request["shape_plans"]:
            if _try_shapes(numpy, lambda inputs: session.run(None, inputs, quietly), feed, plan, channel):
                return


def _timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _start_provider(runtime: PackRuntime, probe: str) -> None:
    """The device and the provider's libraries wake up for the first model, whichever it is."""
    with open(probe, "rb") as file:
        session = runtime.open(file.read(), runtime.pack.provider, None)
    session.run(None, {port.name: runtime.numpy.zeros(port.shape, "float32") for port in session.get_inputs()})


def _try_shapes(
    numpy: Any, run: Callable[[Any], object], feed: dict[str, Any], plan: list[dict[str, list[int]]], channel: Channel
) -> bool:
    """Whether the model took any of them."""
    taken, deadline = False, time.perf_counter() + _SECONDS_FOR_SHAPES
    for shapes in plan:
        other = {name: _resized(numpy, array, shapes.get(name, array.shape)) for name, array in feed.items()}
        try:
            first, *later, back = [_timed(lambda: run(inputs)) for inputs in (other, other, other, feed)]  # noqa: B023
        except Exception:  # noqa: BLE001 - ORT's exceptions have no common base, and a model need not take every shape
            break
        channel.send("shape", shapes=shapes, first=first, again=min(later), back=back)
        taken = True
        if time.perf_counter() > deadline:
            break
    return taken


def _resized(numpy: Any, array: Any, shape: Any) -> Any:
    """Cut, or repeated, so that it holds only values that the model has taken."""
    for axis, size in enumerate(shape):
        if size != array.shape[axis]:
            array = numpy.take(array, numpy.arange(size), axis, mode="wrap")
    return array


def quickest_run(path: str) -> list[list[Any]]:
    """The rows of `facts.speed.OperatorTime` for the least disturbed run of a profile, other than the first.

    It is read line by line, since that of a model with loops can take hundreds of megabytes.
    """
    runs = []
    sums: dict[tuple[str, str, bool], list[Any]] = {}
    with open(path, encoding="utf-8", errors="replace") as file:
        for line in file:
            try:
                event = json.loads(line.rstrip(",\n"), strict=False)
                if event["name"] == "model_run":
                    runs.append((event["dur"], [[*kind, *amounts[:-1]] for kind, amounts in sums.items()]))
                    sums = {}
                elif reporting.profiled_node(event):
                    _add_node(sums, event)
            except (ValueError, LookupError, TypeError):  # The brackets, or a name that ORT has not escaped.
                continue
    return min(runs[1:], key=lambda run: run[0], default=(0, []))[1]


def _add_node(sums: dict[tuple[str, str, bool], list[Any]], event: dict[str, Any]) -> None:
    facts, seconds = event["args"], event["dur"] / 1e6
    if facts["op_name"] in _HOLD_OTHER_NODES:
        return
    kind = facts["op_name"], facts["provider"], _is_on_shapes(facts)
    calls, total, size, slowest, longest = sums.get(kind, (0, 0.0, 0, "", -1.0))
    if seconds > longest:
        slowest, longest = reporting.profiled_node(event), seconds
    sums[kind] = [calls + 1, total + seconds, size + int(facts.get("output_size", 0)), slowest, longest]


def _is_on_shapes(facts: dict[str, Any]) -> bool:
    ports = facts.get("input_type_shape", []) + facts.get("output_type_shape", [])
    shapes = [shape for port in ports for shape in port.values()]
    return all(len(shape) <= 2 and max(shape, default=1) ** len(shape) <= _LARGEST_SHAPE for shape in shapes)
