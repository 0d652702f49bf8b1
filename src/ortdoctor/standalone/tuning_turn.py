"""One turn of one set-up in `model tune`: loads the model, saves its first results, and times further runs."""

from __future__ import annotations

import os
import statistics
import time
from typing import Any

from . import reporting
from .channel import Channel
from .installed import CPU_PROVIDER
from .pack_runtime import PackRuntime, time_runs
from .sessions import configure
from .tunings import as_settings

_MOST_RUNS = 5000


@reporting.reported
def main(request: dict[str, Any], channel: Channel) -> None:
    runtime, provider, folder = PackRuntime(request, channel), request["provider"], request["folder"]
    ort, feed = runtime.ort, runtime.load_feed(request["feed"])

    channel.send("stage", name="session")
    ort.set_seed(0)  # A model that draws random numbers then draws the same on every turn on the CPU.
    options = configure(ort.SessionOptions(), as_settings(request["session_options"]))
    if provider != CPU_PROVIDER:
        reporting.ask_for_placement(ort, options, os.path.join(folder, "profile"))
    began = time.perf_counter()
    session = runtime.open(request["model"], provider, options, request["provider_options"])
    loading = time.perf_counter() - began

    channel.send("stage", name="run")
    with runtime.quiet_runs() as quietly:
        began = time.perf_counter()
        outputs = session.run(None, feed, quietly)
        first = time.perf_counter() - began
    file = runtime.save_outputs(os.path.join(folder, "out.npz"), session, outputs)
    del outputs
    # This also ends the profile of a release that needs one, so that the timed runs are not slowed by it.
    takers = [CPU_PROVIDER] if provider == CPU_PROVIDER else [node[2] for node in reporting.placement(ort, session)]

    # The CPU's first run is much like any other, so a very long one is not repeated.
    is_enough = provider == CPU_PROVIDER and first > request["long_run"]
    seconds = first if is_enough else _typical_run(session, feed, request["seconds"])
    channel.send("timed", file=file, first=loading + first, seconds=seconds, took_part=provider in takers)


def _typical_run(session: Any, feed: dict[str, Any], allowed: float) -> float:
    """The first third of the runs is left out: clocks rise and memory is laid out in that time."""
    seconds = time_runs(session, feed, allowed, _MOST_RUNS)
    return statistics.median_low(seconds[len(seconds) // 3 :])
