"""Whether a model's results on a pack are those of the CPU, but for rounding."""

from __future__ import annotations

import math
from typing import NamedTuple

from onnx import TensorProto

from ortdoctor.actions import Action, Command
from ortdoctor.findings import Cause, Finding, Severity, warning
from ortdoctor.models.differences import BRAIN_FLOAT, HALF, SINGLE, Difference, Rounding, difference
from ortdoctor.models.flow.selections import SELECTORS
from ortdoctor.models.graphs import nodes_behind, random_nodes
from ortdoctor.models.reading import Model
from ortdoctor.models.runner import Feed
from ortdoctor.models.tensor_types import element_types
from ortdoctor.words import few

# After these, a difference in the last digit can pick another row or cross a step.
DECISIONS = {*SELECTORS, "ArgMax", "ArgMin", "TopK", "Round", "QuantizeLinear", "DynamicQuantizeLinear"}
_MOST_SHOWN = 8


class Comparison(NamedTuple):
    largest: dict[str, float | None]  # The difference of each output.
    wrong: set[str]  # The graph's outputs for which rounding does not explain that.
    finding: Finding | None


def compare(model: Model, results: Feed, references: Feed, pack: str) -> Comparison:
    rounding = rounding_of(model)
    gaps = {name: difference(results.get(name), references.get(name), rounding) for name in results | references}
    wrong = {name: gap for name, gap in gaps.items() if not gap.within(rounding.tolerance)}
    return Comparison(
        {name: gap.largest for name, gap in gaps.items()},
        {output for name in wrong for output in _declared_as(model, name)},
        _finding(model, wrong, references, rounding, pack) if wrong else None,
    )


def without_numbers(arrays: Feed) -> list[str]:
    """Those that hold NaN or infinity, in quotes. Minus infinity may be a mask."""
    return [repr(name) for name, array in arrays.items() if array.dtype.kind == "f" and not (array < math.inf).all()]


def _finding(model: Model, gaps: dict[str, Difference], references: Feed, rounding: Rounding, pack: str) -> Finding:
    broken = any(gap.not_finite for gap in gaps.values())
    if not broken and (random := random_nodes(model.proto)):
        summary = "The model draws random numbers, so its results cannot be compared."
        return warning(Cause.NOT_CHECKED, summary, f"it uses {few(sorted({node.op_type for node in random}))}")

    wrong = sorted(gaps, key=lambda name: gaps[name].relative, reverse=True)
    evidence = [f"'{name}' {gaps[name]}" for name in wrong[:_MOST_SHOWN]]
    evidence.append(
        f"up to {rounding.tolerance:.0%} of a value's scale counts as rounding; whole numbers must be equal"
    )
    decisions = [_decisions(model, name, gaps[name], references) for name in wrong]
    severity = Severity.WARNING if all(decisions) and not broken else Severity.ERROR
    if severity is Severity.WARNING:
        used = few(sorted(set[str]().union(*decisions)))
        evidence.append(f"the model uses {used}, where rounding alone can tip a close decision")
    summary = f"The model gives other results on {pack} than on the CPU."
    finding = Finding(Cause.WRONG_RESULT, severity, summary, tuple(evidence), at_terminal="Try real --inputs too.")
    remedy = "If the pack passes its proof, this model is at issue."
    return finding.advising(remedy, Action(Command.VALIDATE, purpose="For that proof"))


def _declared_as(model: Model, name: str) -> list[str]:
    """The output of that name, or of which that is an item."""
    declared = (value.name for value in model.proto.graph.output)
    return [output for output in declared if name == output or name.startswith(f"{output}[")]


def rounding_of(model: Model) -> Rounding:
    types = element_types(model.proto)
    if TensorProto.BFLOAT16 in types:
        return BRAIN_FLOAT
    return HALF if TensorProto.FLOAT16 in types else SINGLE


def _decisions(model: Model, name: str, gap: Difference, references: Feed) -> set[str]:
    """The operators on the way to this output that can turn rounding into a step."""
    operators = {node.op_type for node in nodes_behind(model.proto, _declared_as(model, name))}
    one_shade_off = gap.largest == 1 and references[name].dtype == "uint8"
    return operators & (DECISIONS | {"Cast"} if one_shade_off else DECISIONS)
