"""Runs users' models on a pack: each set of inputs through each session, with the outputs saved for the supervisor."""

from __future__ import annotations

import os
import threading
import time
from typing import Any

from . import reporting
from .channel import Channel
from .pack_runtime import PackRuntime, time_runs
from .sessions import error_text

_LEAST_PATIENCE = 5.0


@reporting.reported
def main(request: dict[str, Any], channel: Channel) -> None:
    runtime = PackRuntime(request, channel)
    ort, folder = runtime.ort, request["folder"]

    channel.send("stage", name="session")
    jobs = request["sessions"]
    if request.get("memory"):
        cpu = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
        ort.create_and_register_allocator(cpu, ort.OrtArenaCfg({"max_mem": request["memory"]}))
    sessions = [_open(runtime, job, os.path.join(folder, f"profile{index}")) for index, job in enumerate(jobs)]

    channel.send("stage", name="run")
    patience, start = threading.TIMEOUT_MAX, time.perf_counter()
    for number, path in enumerate(request["feeds"]):
        feed = runtime.load_feed(path)
        results = []
        for index, session in enumerate(sessions):
            if number in jobs[index].get("skip", ()):
                results.append({"error": "it ends the process"})
                continue
            try:
                with runtime.quiet_runs(patience) as quietly:
                    outputs = session.run(None, feed, quietly)
            except Exception as failure:  # noqa: BLE001 - ORT's exceptions have no common base
                results.append({"error": error_text(failure)})
                continue
            file = runtime.save_outputs(os.path.join(folder, f"out{number}-{index}.npz"), session, outputs)
            results.append({"file": file})
        channel.send("ran", feed=number, results=results)
        if not number:  # The later inputs are made up, and one may send a loop round for ever.
            patience = max(_LEAST_PATIENCE, 10 * (time.perf_counter() - start))

    for job, session in zip(jobs, sessions):
        if job.get("watch"):
            channel.send("watched", runs=_watched(reporting.read_profile(session.end_profiling()), set(job["watch"])))
        if job.get("placement"):
            channel.send("placed", nodes=reporting.placement(ort, session))
        if job.get("seconds") and "file" in results[0]:
            channel.send("timed", seconds=time_runs(session, feed, job["seconds"]))


def _open(runtime: PackRuntime, job: dict[str, Any], profile: str) -> Any:
    ort = runtime.ort
    options = ort.SessionOptions()
    options.add_session_config_entry("session.use_env_allocators", "1")  # The limited one, if there is a limit.
    if not job["optimize"]:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    if job.get("threads"):
        options.intra_op_num_threads = job["threads"]
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if job.get("placement"):
        reporting.ask_for_placement(ort, options, profile)
    if job.get("watch"):
        options.enable_profiling, options.profile_file_prefix = True, profile
    return runtime.open(job["model"], job["provider"], options)


def _watched(events: list[dict[str, Any]], names: set[str]) -> list[dict[str, list[int]]]:
    """For each run and each watched node that ran: how many of its inputs were empty, for each different count."""
    runs: list[dict[str, list[int]]] = [{}]
    for event in events:
        if event["name"] == "model_run":
            runs.append({})
        elif reporting.profiled_node(event) in names:
            empty = sum(0 in shape for entry in event["args"]["input_type_shape"] for shape in entry.values())
            counts = runs[-1].setdefault(reporting.profiled_node(event), [])
            if empty not in counts:
                counts.append(empty)
    return runs[:-1]
