"""Says whether a float16 model leaves the type's range, and where."""

from __future__ import annotations

from collections.abc import Mapping

from onnx import NodeProto

from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.facts.model_faults import Float16Overflow
from ortdoctor.findings import Cause, Finding, Severity, error, info, warning
from ortdoctor.models.bench import Bench, Values
from ortdoctor.models.differences import HALF
from ortdoctor.models.float16.divisions import Division
from ortdoctor.models.float16.probes import LARGEST
from ortdoctor.models.float16.twin import Twin, departure, has_nan
from ortdoctor.models.float16.underflow import TOO_SMALL, lost_epsilons, underflow_of, vanishes
from ortdoctor.models.float16.weights import infinite_weight
from ortdoctor.models.graphs import named, opsets
from ortdoctor.models.runner import Feed, ModelRunner
from ortdoctor.words import few

_VARIANCE = ["Add", "ReduceMean", "Pow", "Sub"]  # From its end.
_FIRST_OPSET = 9  # The gauges need its Where.
MADE_UP = "the inputs were made up, and real ones may give other sizes"
_CPU_HIDES_IT = "this was measured in float32; the CPU computes most float16 nodes that way, and can hide it"
_PACK_IS_RIGHT = "this pack gets the right results all the same, as it may where it fuses those nodes; another may not"
_USUALLY_FUSED = (
    "it is inside a layer normalisation, which ORT usually fuses into one safe node; not every provider does"
)


def measured(bench: Bench, inputs: Values, cpu: ModelRunner) -> Twin:
    """Raises FindingError, with a note that the range was not checked."""
    if (opset := opsets(bench.original.proto).get("", _FIRST_OPSET)) < _FIRST_OPSET:
        summary = f"The range of the model's float16 tensors was not checked, since its opset is {opset}."
        raise FindingError(info(Cause.NOT_CHECKED, summary, remedy=f"Export it with opset {_FIRST_OPSET} or later."))
    cpu.progress.step("float16", "Measuring the float16 tensors")
    try:
        return Twin(bench, bench.model, bench.types, inputs, cpu)
    except FindingError as failure:
        summary = "The range of the model's float16 tensors was not checked, since it did not run in float32."
        cause = failure.finding
        raise FindingError(info(Cause.NOT_CHECKED, summary, cause.summary, *cause.evidence[:1])) from failure


def overflow_of(twin: Twin, harm: str) -> Float16Overflow:
    return Float16Overflow(harm, named(twin.makers[harm]), twin.ranges[harm].size)


def reaches(twin: Twin, tensor: str) -> str:
    size = twin.ranges[tensor].size
    return f"'{tensor}' reaches {size:{'.0f' if abs(size) < 1e9 else '.3g'}}"


def range_findings(
    bench: Bench, inputs: Values, cpu: ModelRunner, on_device: Feed | None, *, made_up: bool, inputs_file: str | None
) -> tuple[Float16Overflow | None, list[Finding]]:
    """`on_device` has the results of a provider other than the CPU, if one gave any."""
    action = Action(Command.MODEL_REPAIR, inputs=inputs_file, purpose="To write a copy that keeps that part in float32")
    try:
        twin = measured(bench, inputs, cpu)
        if lost := infinite_weight(twin):
            return lost[0], [lost[1]]
        if division := twin.by_zero:
            finding = _by_zero(twin, division, on_device).with_evidence(*[MADE_UP] * made_up)
            return underflow_of(division), [finding.advising("", action)]
        spared = _spared(twin, on_device) if twin.spoiler else ""
    except FindingError as failure:
        return None, [failure.finding]
    if (harm := twin.spoiler) is None:
        return None, [in_range(twin).with_evidence(*[MADE_UP] * made_up)] if twin.ranges else []
    summary, maker = f"{reaches(twin, harm)}, and float16 holds no more than {LARGEST}.", bench.name(twin.makers[harm])
    evidence = [f"it is made by {maker}, and is the first tensor whose overflow changes the results"]
    evidence.append(f"with float16's range, {twin.effect_of(twin.overflowing)}")
    if later := twin.overflowing[twin.overflowing.index(harm) + 1 :]:
        evidence.append(f"after it, {few([repr(name) for name in later], 2)} leave{'s' * (len(later) == 1)} the range")
    evidence.append(_CPU_HIDES_IT)
    finding = error(Cause.FLOAT16_OVERFLOW, summary, *evidence, *[MADE_UP] * made_up, action=action)
    if spared:
        finding = finding.at_most(Severity.WARNING).with_evidence(spared)
    return overflow_of(twin, harm), [finding]


def _by_zero(twin: Twin, division: Division, on_device: Feed | None) -> Finding:
    lost = lost_epsilons(twin, division)
    summary = f"{vanishes(twin, division)}, so results are NaN or infinite."
    finding = error(Cause.FLOAT16_OVERFLOW, summary, TOO_SMALL, *lost, _CPU_HIDES_IT)
    is_right = _is_right(twin, on_device)
    # A fused node takes over an epsilon of zero.
    is_fused = not lost and any(_in_a_layer_norm(name, twin.makers) for name in division.tensors)
    if is_right or (is_right is None and is_fused):
        return finding.at_most(Severity.WARNING).with_evidence(_PACK_IS_RIGHT if is_right else _USUALLY_FUSED)
    return finding


def _is_right(twin: Twin, on_device: Feed | None) -> bool | None:
    """None if the device has not given every output."""
    if on_device is None or not on_device.keys() >= twin.outputs.keys():
        return None
    return not departure(twin.bench.store(on_device), twin.outputs, HALF)


def _spared(twin: Twin, on_device: Feed | None) -> str:
    """Why the overflow need not happen, if there is a reason: a fused kernel may keep its inner values in float32."""
    if (is_right := _is_right(twin, on_device)) is not None:
        return _PACK_IS_RIGHT if is_right else ""
    outside = [name for name in twin.overflowing if not _in_a_layer_norm(name, twin.makers)]
    if len(outside) == len(twin.overflowing) or twin.effect_of(outside):
        return ""
    return _USUALLY_FUSED


def _in_a_layer_norm(name: str, makers: Mapping[str, NodeProto]) -> bool:
    """Whether it is the square of a value less its mean, or the variance that is made of that."""
    chain: list[str] = []
    while name in makers and makers[name].input and len(chain) < len(_VARIANCE):
        chain.append(makers[name].op_type)
        name = makers[name].input[0]
    return any(chain[: len(_VARIANCE) - skipped] == _VARIANCE[skipped:] for skipped in range(3))


def in_range(twin: Twin) -> Finding:
    if spoilt := [repr(name) for name, path in twin.outputs.items() if has_nan(path)]:
        summary = f"The model gives NaN in {few(spoilt)} even in float32, so its range could not be judged."
        remedy = (
            "Check that the inputs suit it. If its float32 form gives no NaN, the conversion may have made a small "
            "constant zero: convert it again, with the normalisations left out."
        )
        return warning(Cause.NOT_CHECKED, summary, remedy=remedy)
    evidence = []
    if fitting := {name: abs(each.size) for name, each in twin.ranges.items() if abs(each.size) < LARGEST}:
        largest = max(fitting, key=fitting.__getitem__)
        evidence.append(
            f"the largest value that fits is {fitting[largest]:.5g}, in '{largest}'; the limit is {LARGEST}"
        )
    if idle := [name for name in twin.overflowing if not twin.ranges[name].is_mask]:
        evidence.append(f"{reaches(twin, idle[0])} and becomes infinite, but the results are the same for that")
    if guards := [twin.bench.name(node) for node in twin.unguarded.values()]:
        evidence.append(f"the epsilon of {few(guards, 2)} is 0, so other inputs, such as all zeros, may give NaN")
    return info(Cause.HARMLESS, "On these inputs, no float16 tensor overflows so as to change the results.", *evidence)
