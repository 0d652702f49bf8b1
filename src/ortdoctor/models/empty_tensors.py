"""Turns the dangers that the interpreter saw into findings, each with the path from its source to its victim."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from onnx import NodeProto

from ortdoctor.actions import Action
from ortdoctor.findings import Cause, Finding, Severity, info, warning
from ortdoctor.models.flow.interpreter import Flow
from ortdoctor.models.flow.tensors import Danger, Harm, NodeStep, Tensor
from ortdoctor.models.graphs import reachable
from ortdoctor.words import few

Namer = Callable[[NodeProto], str]
_MOST_FINDINGS, _MOST_SUSPICIONS, _MOST_SOURCES, _MOST_LISTED, _PATH_ENDS = 40, 4, 4, 12, 6
_SUSPICION = (
    "this is valid ONNX and runs on the CPU, but such graphs are reported to fail in TensorRT 8.6 (Myelin: "
    "Division by 0 detected in the shape graph) and in cuDNN; which of these nodes is to blame is not known"
)


@dataclass(frozen=True)
class Hazard:
    """A node, and every way in which an empty selection reaches it."""

    step: NodeStep
    dangers: tuple[Danger, ...]

    @property
    def worst(self) -> Danger:
        return next((danger for danger in self.dangers if danger.harm is not Harm.SUSPECT), self.dangers[0])


def hazards(flow: Flow) -> list[Hazard]:
    unproven = flow.selections.counted_only
    found = (
        Hazard(step, tuple(danger for danger in step.dangers if unproven.isdisjoint(danger.scenario)))
        for step in flow.steps()
        if step.dangers
    )
    return [hazard for hazard in found if hazard.dangers]


def _ancestry(flow: Flow, selections: Iterable[int]) -> set[int]:
    return reachable(selections, lambda number: flow.selections.inherited.get(number, ()))


def sources(flow: Flow, selections: Iterable[int]) -> list[NodeStep]:
    """The nodes that make these selections, looking through branches and loops."""
    origins, inherited = flow.selections.origins, flow.selections.inherited
    return [origins[number] for number in sorted(_ancestry(flow, selections) - inherited.keys()) if number in origins]


def _path(flow: Flow, hazard: Hazard) -> list[NodeStep]:
    wanted = _ancestry(flow, hazard.worst.scenario)

    def follows(tensor: Tensor) -> bool:
        return any(not wanted.isdisjoint(scenario) for amount in tensor.amounts() for scenario in amount.when)

    path = [hazard.step]
    tensor: Tensor | None = hazard.worst.tensor
    while tensor is not None:
        if (step := tensor.step) is None:
            tensor = tensor.outer
            continue
        if step is not hazard.step:
            path.append(step)
        if step.selection in wanted:
            break
        before = [each for each in (*(x for body in step.bodies for x in body.outputs), *step.given()) if follows(each)]
        tensor = next((each for each in before if each.gaps), before[0] if before else None)
    return path[::-1]


def _path_text(flow: Flow, hazard: Hazard, name: Namer) -> str:
    path = _path(flow, hazard)
    if len(path) <= 2 * _PATH_ENDS + 1:
        return "path: " + " -> ".join(name(step.node) for step in path)
    first, last = ([name(step.node) for step in part] for part in (path[:_PATH_ENDS], path[-_PATH_ENDS:]))
    return "path: " + " -> ".join([*first, f"({len(path) - 2 * _PATH_ENDS} more nodes)", *last])


def _finding(flow: Flow, group: list[Hazard], name: Namer) -> Finding:
    first, certain = group[0], group[0].worst.harm is not Harm.SUSPECT
    origins = sources(flow, {number for hazard in group for danger in hazard.dangers for number in danger.scenario})
    source = few([name(step.node) for step in origins], _MOST_SOURCES) or "A selection"
    summary = f"{source[0].upper()}{source[1:]} can select nothing, and "
    if certain:
        summary += f"{name(first.step.node)} then fails."
        evidence = [f"{name(hazard.step.node)}: {hazard.worst.reason}" for hazard in group[:_MOST_LISTED]]
        if group[_MOST_LISTED:]:
            evidence.append(f"so do {few([name(hazard.step.node) for hazard in group[_MOST_LISTED:]])}")
    else:
        summary += "the empty tensor then reaches operators that may fail on a GPU."
        evidence = [f"it reaches {few([name(hazard.step.node) for hazard in group])}", _SUSPICION]
    evidence.insert(1, _path_text(flow, first, name))
    severity = Severity.ERROR if certain else Severity.WARNING
    return Finding(Cause.EMPTY_TENSOR, severity, summary, tuple(evidence))


def hazard_findings(flow: Flow, name: Namer, advice: str, *actions: Action) -> list[Finding]:
    """One finding for each source and degree of certainty, since one cause usually has several victims."""
    groups: dict[object, list[Hazard]] = {}
    for hazard in hazards(flow):
        scenarios = frozenset(danger.scenario for danger in hazard.dangers)
        groups.setdefault((hazard.worst.harm is Harm.SUSPECT, scenarios), []).append(hazard)
    ordered = [group for group in groups.values() if group[0].worst.harm is not Harm.SUSPECT]
    suspected = [group for group in groups.values() if group[0].worst.harm is Harm.SUSPECT]
    # PyTorch writes every `x[mask] = y` as a NonZero and a ScatterND, so some models have dozens.
    ordered += [list(itertools.chain(*suspected))] if len(suspected) > _MOST_SUSPICIONS else suspected
    findings = [_finding(flow, group, name) for group in ordered[:_MOST_FINDINGS]]
    if rest := [name(hazard.step.node) for group in ordered[_MOST_FINDINGS:] for hazard in group]:
        summary = f"Empty tensors can reach {len(rest)} more nodes."
        findings.append(warning(Cause.EMPTY_TENSOR, summary, few(rest)))
    findings = [finding.advising(advice, *actions) for finding in findings]
    if lost := list(dict.fromkeys(name(step.node) for step in flow.lost)):
        summary = "A tensor that can be empty was not followed beyond operators whose output shape is unknown."
        findings.append(info(Cause.NOT_CHECKED, summary, few(lost)))
    return findings
