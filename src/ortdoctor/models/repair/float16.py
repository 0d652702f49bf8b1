"""Writes a copy of a float16 model in which the stretches that leave its range are float32, and verifies it."""

from __future__ import annotations

import itertools
from collections import defaultdict
from copy import deepcopy
from pathlib import Path

from onnx import ModelProto, NodeProto

from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.facts.model_faults import Float16Overflow, Float16Repair
from ortdoctor.facts.models import ModelRepair
from ortdoctor.findings import Cause, Finding, error, info, warning
from ortdoctor.models.bench import DEFAULTS, UNOPTIMIZED, Ran, RunSettings, Values, bench_for
from ortdoctor.models.differences import HALF
from ortdoctor.models.feeds import made_up_feeds
from ortdoctor.models.float16.divisions import EPSILON, restore_epsilons
from ortdoctor.models.float16.overflow import MADE_UP, in_range, measured, overflow_of, reaches
from ortdoctor.models.float16.probes import LARGEST
from ortdoctor.models.float16.twin import Twin, departure, has_nan
from ortdoctor.models.float16.underflow import underflow_of, vanishes
from ortdoctor.models.float16.weights import infinite_weight
from ortdoctor.models.float16.widening import widen
from ortdoctor.models.functions import inlined
from ortdoctor.models.graphs import all_nodes, random_nodes, reachable
from ortdoctor.models.reading import Model
from ortdoctor.models.repair.staging import Staging
from ortdoctor.models.runner import Feed, ModelRunner
from ortdoctor.models.tensor_types import tensor_types
from ortdoctor.words import few

_NEARLY = LARGEST / 4  # A neighbour as large as this would overflow on slightly other inputs.
_FURTHER_INPUTS = 2
_BY_HAND = "Use the model's float32 form, or convert that again with those nodes on the converter's block list."


def repair_range(original: Model, given: Feed | None, cpu: ModelRunner, staging: Staging) -> ModelRepair:
    """With no `float16` in the result, all is in range and unchanged. Otherwise `original.proto` may be the copy."""
    with bench_for(original) as bench:
        feeds = made_up_feeds(original, given)
        inputs = bench.store(given if given is not None else next(feeds))
        made_up = [MADE_UP] * (given is None)
        try:
            twin = measured(bench, inputs, cpu)
        except FindingError as failure:
            return ModelRepair((failure.finding,))
        if lost := infinite_weight(twin):
            refused = lost[1].with_evidence("nothing was written")
            return ModelRepair((refused,), float16=Float16Repair(lost[0], verified=False))
        if (fault := _first_fault(twin)) is None:
            return ModelRepair((in_range(twin).with_evidence(*made_up),) if twin.ranges else ())
        overflow, harm = fault

        cpu.progress.step("repair", "Rewriting the graph")
        wide = _stretches(twin) | _divisors(twin)
        light = deepcopy(bench.model)
        nodes = _rewrite(light, twin, wide)
        copy = inlined(original).proto  # Most often the original's own, which spares a second set of weights.
        _rewrite(copy, twin, wide)

        cpu.progress.step("verify", "Running the original and the copy on the CPU")
        check = _CopyCheck(twin, staging.write(copy))
        check.ranges(light, inputs)
        check.results(inputs)
        for feed in itertools.islice(feeds, _FURTHER_INPUTS):
            check.no_worse(bench.store(feed))
        if check.faults:
            summary = "The model cannot be repaired: the copy failed its verification, and was not written."
            refused = error(Cause.FLOAT16_OVERFLOW, summary, harm, *check.faults[:4], remedy=_BY_HAND)
            return ModelRepair((refused,), float16=Float16Repair(overflow, verified=False))
        cpu.progress.check()
        staging.publish(copy)
        changes = _changes(twin, harm, nodes, staging).with_evidence(*made_up)
        findings = (changes, *_new_types(copy, wide), check.finding(), _only_a_gpu_can_tell(staging.output))
        repaired = tuple(map(bench.name, nodes))
        return ModelRepair(findings, staging.output, repaired, float16=Float16Repair(overflow, not check.doubts))


def _first_fault(twin: Twin) -> tuple[Float16Overflow, str] | None:
    if twin.by_zero:
        return underflow_of(twin.by_zero), vanishes(twin, twin.by_zero)
    if twin.spoiler:
        return overflow_of(twin, twin.spoiler), f"{reaches(twin, twin.spoiler)}, past float16's {LARGEST}"
    return None


def _rewrite(model: ModelProto, twin: Twin, wide: set[str]) -> list[NodeProto]:
    """In place. Returns those of the original's nodes that now compute in float32."""
    own = {name for node in all_nodes(model) for name in node.output}
    types = restore_epsilons(model, twin.bench.types)[0] if twin.by_zero else twin.bench.types
    return [node for node in widen(model, types, wide) if not own.isdisjoint(node.output)]


def _divisors(twin: Twin) -> set[str]:
    """If one is too small, all: other inputs would reach the others. An output keeps its type unless it is at fault."""
    if not twin.by_zero:
        return set()
    every = {name for division in twin.divisions for name in division.tensors}
    return (every - twin.outputs.keys()) | twin.by_zero.tensors


def _stretches(twin: Twin) -> set[str]:
    """What overflows, but for masks that do no harm, and what adjoins that and nearly does."""
    masks = [name for name in twin.overflowing if twin.ranges[name].is_mask]
    spared = set() if twin.effect_of(masks) else {name for name, each in twin.ranges.items() if each.is_mask}
    large = {name for name, each in twin.ranges.items() if abs(each.size) >= _NEARLY} - spared
    neighbours = defaultdict[str, set[str]](set)
    for node in all_nodes(twin.bench.model):
        ends = large.intersection([*node.input, *node.output])
        for name in ends:
            neighbours[name] |= ends
    return reachable(set(twin.overflowing) - spared, neighbours.__getitem__)


class _CopyCheck:
    """A `fault` keeps the copy from being written. A `doubt` is something that could not be shown."""

    def __init__(self, twin: Twin, staged: Path) -> None:
        self._bench, self._twin, self._staged = twin.bench, twin, staged
        self._comparable = not random_nodes(twin.bench.model)  # Only the twins are seeded.
        self.faults: list[str] = []
        self.doubts: list[str] = []
        self._tried = 1

    def _run(self, model: ModelProto | Path, inputs: Values, settings: RunSettings = DEFAULTS) -> Ran:
        return self._bench.run(model, inputs, self._twin.outputs, self._twin.cpu, settings)

    def ranges(self, copy: ModelProto, inputs: Values) -> None:
        """The copy has to pass the check that found the overflow, which knows nothing of how it was made."""
        try:
            again = Twin(self._bench, copy, tensor_types(copy), inputs, self._twin.cpu)
        except FindingError as failure:
            self.faults.append(f"the copy does not run in float32: {failure.finding.summary}")
            return
        if fault := _first_fault(again):
            self.faults.append(f"in the copy, {fault[1]}")
        if changed := departure(again.outputs, self._twin.outputs, HALF):
            self.faults.append(f"the copy computes something else: {changed}")

    def results(self, inputs: Values) -> None:
        true = self._twin.outputs
        for settings in (DEFAULTS, UNOPTIMIZED):
            ran = self._run(self._staged, inputs, settings)
            if ran.failure and self._run(self._bench.model, inputs, settings).failure:
                self.doubts.append(f"the CPU runs neither the original nor the copy as it is: {ran.failure.summary}")
            elif ran.failure:
                self.faults += [f"ORT does not run the copy: {ran.failure.summary}", *ran.failure.evidence[:1]]
            elif broken := [name for name in true if has_nan(ran.values[name]) and not has_nan(true[name])]:
                self.faults.append(f"the copy still has NaN in '{broken[0]}'")
            elif self._comparable and (changed := departure(ran.values, true, HALF)):
                self.doubts.append(f"the rest of the model rounds too much to be compared with float32: {changed}")

    def no_worse(self, inputs: Values) -> None:
        """Where the original is right, the copy has to be."""
        if not self._comparable:
            return
        true, before = self._twin.run_on(inputs), self._run(self._bench.model, inputs)
        if true.failure or before.failure or departure(before.values, true.values, HALF):
            return
        after = self._run(self._staged, inputs)
        self._tried += 1
        if after.failure:
            self.faults.append(f"on other inputs the copy fails: {after.failure.summary}")
        elif changed := departure(after.values, true.values, HALF):
            self.doubts.append(f"on other inputs, {changed}")

    def finding(self) -> Finding:
        proven = ["no tensor of the copy leaves float16's range so as to change the results"]
        if doubts := dict.fromkeys(self.doubts):
            summary = "The copy was partly verified on the CPU pack."
            return warning(Cause.NOT_CHECKED, summary, *proven, *doubts, remedy="Try it in your app.")
        if self._comparable:
            within = f"within {HALF.tolerance:.0%} of those of the original in float32"
            proven.append(f"its results are {within} (inputs tried: {self._tried})")
        return info(Cause.HARMLESS, "The copy was verified on the CPU pack.", *proven)


def _changes(twin: Twin, harm: str, nodes: list[NodeProto], staging: Staging) -> Finding:
    total = sum(node.op_type != "Constant" for node in all_nodes(twin.bench.model))
    evidence = [harm, f"now in float32: {few([twin.bench.name(node) for node in nodes], 4)}"]
    if twin.by_zero and twin.unguarded:
        guards = few([twin.bench.name(node) for node in twin.unguarded.values()], 2)
        evidence.append(f"the epsilon of {guards} was 0 and is now {EPSILON}, since its true value is not in the file")
        evidence.append("that guess was used in the verification too, and decides such results as a logarithm of 0")
    evidence.append("casts were added around them; the weights, inputs, names and metadata are unchanged")
    summary = f"Wrote {staging.output.name}, in which {len(nodes)} of {total} nodes compute in float32."
    return info(Cause.FLOAT16_OVERFLOW, summary, *evidence, *staging.notes)


def _new_types(copy: ModelProto, wide: set[str]) -> list[Finding]:
    if not (outputs := [repr(value.name) for value in copy.graph.output if value.name in wide]):
        return []
    summary = f"The copy gives {few(outputs)} as float32, since float16 cannot safely hold the values."
    return [warning(Cause.FLOAT16_OVERFLOW, summary, remedy="Have your program read float32 there.")]


def _only_a_gpu_can_tell(output: Path) -> Finding:
    return info(
        Cause.NOT_CHECKED,
        "Only a run on the GPU can confirm that the copy is right there.",
        "other inputs may make other tensors overflow, and a kernel may overflow in a sum of its own",
        action=Action(Command.MODEL_RUN, str(output), purpose="To try it on the active pack"),
    )
