"""Runs the original and the repaired model side by side, and reads from ORT's profile what each node got."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from onnx import ModelProto, NodeProto

from ortdoctor.children import HelperEvent
from ortdoctor.facts.models import shape_text
from ortdoctor.findings import Finding
from ortdoctor.models import contract
from ortdoctor.models.differences import difference
from ortdoctor.models.empty_tensors import Hazard
from ortdoctor.models.external_data import extent, locations
from ortdoctor.models.feeds import made_up_feeds
from ortdoctor.models.flow.amounts import Scenario
from ortdoctor.models.graphs import all_nodes, random_nodes, seeded
from ortdoctor.models.reading import Model
from ortdoctor.models.repair.builder import Builder
from ortdoctor.models.repair.rewrite import Rewrite, Trace
from ortdoctor.models.runner import Feed, ModelRunner, save_arrays, scratch_folder, take_arrays
from ortdoctor.proof.prover import outcome_of
from ortdoctor.standalone.installed import CPU_PROVIDER

_MOST_TRIALS, _FEWEST_TRIALS, _TRIAL_BYTES = 32, 8, 64 << 20
_EXHAUSTED = re.compile("terminate flag|Available memory of|Failed to allocate|bad.alloc")
_OPTIMIZED_TOLERANCE = 1e-4  # The optimizer may fuse the two graphs differently.


@dataclass
class Verification:
    """`some` and `none` count the runs that reached each case. `unreached` has the hazards that lack one."""

    some: int = 0
    none: int = 0
    unreached: dict[str, list[Hazard]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    not_run: Finding | None = None
    refusal: str = ""  # What ORT said to inputs on which both models failed.


@dataclass
class _Trial:
    """One set of inputs. `changed` says how the outputs differ from the original's, where that one ran."""

    original_error: str
    error: str
    changed: dict[str, str]
    malformed: str
    sizes: dict[str, int]


def _label(node: NodeProto) -> str:
    return node.name or f"{node.op_type}:{node.output[0]}"


def _instrumented(model: ModelProto, change: Rewrite) -> tuple[ModelProto, dict[str, Scenario]]:
    """A copy in which each `found` flag passes through a tensor that is empty when it is false."""
    copy, probes = seeded(model), {}
    build = Builder(copy)
    flags = {name: scenario for scenario, names in change.flags.items() for name in names}
    for node in build.after_each_node():
        if node.output and (flag := node.output[0]) in flags:
            node.output[0] = build.fresh("flag")
            count = build.op("Size", build.op("NonZero", build.op("Reshape", node.output[0], build.constant([1]))))
            probes[build.nodes[-1].name] = flags[flag]
            build.op("Greater", count, build.constant(0), output=flag)
    watched = {_label(hazard.step.node) for hazard in change.hazards}
    for node in all_nodes(copy):
        if not node.name and node.output and _label(node) in watched:
            node.name = _label(node)
    return copy, probes


def verify(
    original: Model,
    repaired: Model,
    change: Rewrite,
    given: Feed | None,
    runner: ModelRunner,
    stage: Callable[[ModelProto], Path],
) -> Verification:
    """`repaired.path` has been written. `stage` writes a model beside it, where its external data is found."""
    probe, probes = _instrumented(repaired.proto, change)
    victims = {_label(hazard.step.node): hazard for hazard in change.hazards}
    random = bool(random_nodes(original.proto))
    plain = stage(seeded(original.proto)) if random else original.path
    before, after = _job(plain, optimize=False), _job(stage(probe), optimize=False) | {"watch": [*probes, *victims]}
    before_on, after_on = _job(original.path, optimize=True), _job(repaired.path, optimize=True)
    jobs = [before, after, before_on, after_on]
    # A 0 that copies the wrong axis gives the original an empty result of the wrong shape.
    lenient = any(hazard.step.op == "Reshape" for hazard in change.hazards)
    trials: list[_Trial | None] = []

    def keep_trial(event: HelperEvent) -> None:
        if event["event"] == "ran":
            trials[event["feed"] :] = [_trial(repaired, event["results"], random, lenient)]

    with scratch_folder() as folder:
        request = {"folder": str(folder), "feeds": _saved_feeds(original, given, folder), "memory": _memory(original)}
        run = runner.call("model_runs", request | {"sessions": jobs}, keep_trial)
        if not run.last("finished") and (run.last("stage") or {}).get("name") in ("session", "run"):
            alone = runner.call("model_runs", request | {"sessions": [after, after_on]})
            if watched := alone.last("watched"):
                # It is the original that dies, as it may on an empty tensor. Spare it those inputs.
                skip = [number for number, seen in enumerate(watched["runs"]) if _empty(seen, probes)]
                before["skip"] = before_on["skip"] = skip
                run = runner.call("model_runs", request | {"sessions": jobs}, keep_trial)
            elif runner.call("model_runs", request | {"sessions": [before, before_on], "feeds": []}).last("finished"):
                cause = runner.cause(outcome_of(alone, CPU_PROVIDER, runner.timeout))
                return Verification(faults=[f"ORT does not run the copy: {cause.summary}", *cause.evidence])
    if failure := runner.failure(run):
        return Verification(not_run=failure)
    return _verdict(change, trials, (run.last("watched") or {})["runs"], probes, victims)


def _job(model: Path, *, optimize: bool) -> dict[str, Any]:
    return {"model": str(model), "provider": CPU_PROVIDER, "optimize": optimize, "threads": 2}


def _saved_feeds(model: Model, given: Feed | None, folder: Path) -> list[str]:
    paths, size = list[str](), 0
    for feed in itertools.chain([given] if given else [], made_up_feeds(model, given)):
        paths.append(save_arrays(folder / f"in{len(paths)}.npz", feed))
        size += sum(array.nbytes for array in feed.values())
        if len(paths) >= (_FEWEST_TRIALS if size > _TRIAL_BYTES else _MOST_TRIALS):
            break
    return paths


def _memory(model: Model) -> int:
    """What the four sessions may use. Where sizes follow the data, a made-up input can ask for all that there is."""
    stored = sum(extent(tensor).length for tensors in locations(model.proto).values() for tensor in tensors)
    return 8 * (stored + model.path.stat().st_size) + max(1 << 30, int(psutil.virtual_memory().available) // 5)


def _empty(seen: dict[str, list[int]], probes: dict[str, Scenario]) -> set[Scenario]:
    return {scenario for name, scenario in probes.items() if 1 in seen.get(name, ())}


def _changes(old: Feed | None, new: Feed | None, tolerance: float, lenient: bool) -> dict[str, str]:
    if old is None or new is None:
        return {}
    gaps = {name: difference(new.get(name), old.get(name)) for name in old | new}
    excused = {name for name in old.keys() & new.keys() if lenient and old[name].size == new[name].size == 0}
    return {name: str(gap) for name, gap in gaps.items() if not gap.within(tolerance) and name not in excused}


def _malformed(model: Model, outputs: Feed) -> str:
    for port in contract.outputs(model):
        if (array := outputs.get(port.name)) is None:
            continue
        if port.shape and array.ndim != len(port.shape):
            return f"'{port.name}' is {shape_text(array.shape)}, not {shape_text(port.shape)}"
        if array.dtype.kind == "f" and np.isnan(array).any():
            return f"'{port.name}' holds NaN"
    return ""


def _trial(repaired: Model, results: list[dict[str, str]], random: bool, lenient: bool) -> _Trial | None:
    """None if the input took too much time or memory, which says nothing about the repair."""
    before, after, before_on, after_on = (take_arrays(each["file"]) if "file" in each else None for each in results)
    if any(_EXHAUSTED.search(each.get("error", "")) for each in results):
        return None
    changed = _changes(before, after, 0, lenient)
    error = results[1].get("error", "")
    if not random:  # Only the instrumented pair is seeded.
        changed = _changes(before_on, after_on, _OPTIMIZED_TOLERANCE, lenient) | changed
        if before_on is not None or before is None:
            error = error or results[3].get("error", "")
    malformed = _malformed(repaired, after) if before is None and after else ""
    sizes = {name: array.size for name, array in (after or {}).items()}
    return _Trial(results[0].get("error", ""), error, changed, malformed, sizes)


def _verdict(
    change: Rewrite,
    trials: list[_Trial | None],
    runs: list[dict[str, list[int]]],
    probes: dict[str, Scenario],
    victims: dict[str, Hazard],
) -> Verification:
    verdict, reached = Verification(), {"some": set[str](), "none": set[str]()}
    for trial, seen in zip(trials, runs, strict=True):
        if trial is None:
            continue
        empty = _empty(seen, probes)
        case = "with no detections" if empty else "with detections"
        if trial.error:
            stuck = [name for name, hazard in victims.items() if any(d.scenario in empty for d in hazard.dangers)]
            if not trial.original_error or any(f"Name:'{name}'" in trial.error for name in stuck):
                verdict.faults.append(f"{case} the copy fails: {trial.error}")
            verdict.refusal = verdict.refusal or trial.original_error
            continue
        verdict.faults += [f"{case} '{name}' {how}" for name, how in trial.changed.items()]
        if empty and trial.malformed:
            verdict.faults.append(f"{case} {trial.malformed}")
        for name, traces in change.outputs.items():
            if trial.sizes.get(name) and any(traces.get(scenario) is Trace.ROWS for scenario in empty):
                verdict.faults.append(f"{case} '{name}' still has rows")
        cases = set()
        for name in victims.keys() & seen.keys():
            hazard = victims[name]
            if max(seen[name]) > sum(0 in (tensor.fixed_shape() or ()) for tensor in hazard.step.given()):
                verdict.faults.append(f"{case} an empty tensor still reaches '{name}'")
            if any(danger.scenario in empty for danger in hazard.dangers):
                cases.add("none")
                reached["none"].add(name)
            elif not trial.original_error:
                cases.add("some")
                reached["some"].add(name)
        verdict.some += "some" in cases
        verdict.none += "none" in cases
    for case, names in reached.items():
        if missed := [hazard for name, hazard in victims.items() if name not in names]:
            verdict.unreached[case] = missed
    verdict.faults = list(dict.fromkeys(verdict.faults))
    return verdict
