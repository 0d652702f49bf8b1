"""Searches for the node behind a finding, and puts what was found into that finding."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.helpers import MORE_TIME, OF_THE_MODEL, UNRECOGNISED
from ortdoctor.errors import FindingError
from ortdoctor.facts.model_faults import Culprit, NodeSearch
from ortdoctor.facts.models import shape_text
from ortdoctor.findings import Cause, Component, Finding, Severity, info
from ortdoctor.models.bench import Values, opened
from ortdoctor.models.comparison import DECISIONS
from ortdoctor.models.graphs import draws_random, named, subgraphs
from ortdoctor.models.halving.cures import cure_for
from ortdoctor.models.halving.search import Traced, locate
from ortdoctor.models.halving.stretches import Stretches
from ortdoctor.models.halving.trials import Rig, Trials
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.words import few

_OF_NO_NODE = (Component.DRIVER, Component.RUNTIME, Component.STORE)
_NO_NODE_CAUSES = (Cause.LIBRARY_MISSING, Cause.LIBRARY_CONFLICT, Cause.DISK_FULL, Cause.FILE_ACCESS)
# The advice of any other cause is about the pack or the GPU, and may be the better cure.
_OF_A_NODE = (*OF_THE_MODEL, *UNRECOGNISED, Cause.WRONG_RESULT, Cause.PROCESS_CRASH, Cause.HANG)
_WITH_CURES = (Culprit.NODE, Culprit.FUSION, Culprit.TOGETHER, Culprit.ROUNDING)
_VERBS = {None: "goes wrong", Cause.HANG: "hangs", Cause.PROCESS_CRASH: "crashes"}


def with_its_node(
    finding: Finding, rig: Rig, inputs: Values, wrong: Collection[str] = ()
) -> tuple[Finding, NodeSearch | None]:
    """`wrong` has the outputs that differ, if it is not a failure that is sought."""
    # To lose the device or its memory a dozen times more would tell nothing, and can bring the computer down.
    if finding.component in _OF_NO_NODE or finding.cause in _NO_NODE_CAUSES or finding.cause.passing:
        return finding.with_evidence("a fault of this kind belongs to no one node, so none was looked for"), None
    try:
        graph = rig.bench.model.graph
    except FindingError as failure:
        reason = few(failure.finding.evidence) or failure.finding.summary
        return finding.with_evidence(f"no node was looked for: {reason}"), None
    wanted = wrong or [value.name for value in graph.output]
    trials = Trials(rig, Stretches(graph, rig.bench.types, wanted, same_draws=not rig.failure), inputs)
    found = locate(trials)
    if rig.failure is Cause.HANG and found.blame is Culprit.TOGETHER:
        slow = f"no single node takes {rig.patience:.0f} seconds, so the model may simply need longer"
        search = NodeSearch(Culprit.UNKNOWN, None, (), rig.trials, trials.count)
        return finding.with_evidence(slow).with_terminal_way(MORE_TIME), search
    node = named(found.node) if found.node and found.blame in _WITH_CURES else None
    search = NodeSearch(found.blame, node, tuple(map(named, found.nodes)), rig.trials, trials.count)
    among = f" among {trials.count} nodes" if trials.count > 1 and not found.within else ""  # Inner ones are uncounted.
    count = f"the search took {rig.trials} trial{'s' * (rig.trials != 1)}{among}"
    if finding.cause is Cause.NOT_CHECKED and found.blame not in (Culprit.NODE, Culprit.FUSION, Culprit.NO_NODE):
        return _of_random_numbers(finding, found, trials), search
    if finding.cause is Cause.NOT_CHECKED:
        summary = (
            f"The model gives other results on {rig.subject.pack.id} than on the CPU, from the same random numbers."
        )
        finding = Finding(Cause.WRONG_RESULT, Severity.ERROR, summary, finding.evidence)
    if not node:
        return _without_a_node(finding, found, rig).with_evidence(count), search
    before = (finding.summary, *finding.evidence) if rig.failure else finding.evidence
    evidence = (*before, *_evidence(found, trials), count)
    placed = replace(finding, summary=_summary(found, rig), evidence=evidence, severity=_severity(finding, found))
    return _advised(placed, found, trials), search


def _of_random_numbers(finding: Finding, found: Traced, trials: Trials) -> Finding:
    if any(subgraphs(node) and draws_random(node) for node in trials.stretches.nodes):
        return finding.with_evidence("it draws them in a branch or a loop, which could not be compared")
    if found.blame is Culprit.NOT_REPEATED:
        summary = "The model draws random numbers. With the same ones on both sides, its results are the CPU's."
        return info(Cause.HARMLESS, summary, *finding.evidence)
    return finding.with_evidence("with the same random numbers on both sides, no node was found to be wrong")


def _without_a_node(finding: Finding, found: Traced, rig: Rig) -> Finding:
    name = rig.bench.name
    if found.blame is Culprit.NO_NODE:
        first = f"; in this model it first shows at {name(found.node)}" if found.node else ""
        finding = finding.with_evidence(f"the fault belongs to no node: one plain sum or product shows it too{first}")
        if rig.failure:
            return finding
        advice = "The pack, the driver or the GPU is at fault, and not this model."
        return replace(finding, at_terminal="").advising(advice, Action(Command.VALIDATE, purpose="To test the pack"))
    if found.blame is Culprit.NOT_REPEATED:
        said = "the fault did not show again in a single run, so it comes and goes, and no node could be named"
        if not rig.failure:
            said += "; or it is the CPU's optimizer that changes the results, which was off in that run"
        return finding.with_evidence(said)
    span = "the node was not found"
    if found.nodes:
        span = (
            f"the fault lies among the {len(found.nodes)} nodes from {name(found.nodes[0])} to {name(found.nodes[-1])}"
        )
    if found.obstacle:
        return finding.with_evidence(f"{span}; a part of the model could not be run alone: {found.obstacle.summary}")
    return finding.with_evidence(f"{span}: the time for the search ran out").with_terminal_way(MORE_TIME)


def _summary(found: Traced, rig: Rig) -> str:
    assert found.node
    name = rig.bench.name
    where = "the CPU" if rig.subject.provider == CPU_PROVIDER else rig.subject.pack.id
    node = name(found.node) + "".join(f" inside {name(outer)}" for outer in reversed(found.within))
    if found.blame is Culprit.ROUNDING:
        return f"Rounding on {where} adds up until the results part from the CPU's, at {node}."
    verb = _VERBS.get(rig.failure, "fails")
    if found.blame is not Culprit.NODE:
        how = "is fused with" if found.blame is Culprit.FUSION else "follows"
        return f"The model {verb} on {where} where {node} {how} {few([name(each) for each in found.nodes[:-1]])}."
    if rig.failure:
        return f"The model {verb} on {where} at {node}."
    return f"The model's results on {where} first part from the CPU's at {node}."


def _evidence(found: Traced, trials: Trials) -> Iterator[str]:
    assert found.node
    rig, name = trials.rig, trials.rig.bench.name
    if found.blame is Culprit.NODE:
        yield f"run alone on the CPU's inputs, {found.seen}" if found.seen else "that node does so when it is run alone"
        given = (opened(trials.values[each]) for each in found.node.input if each in trials.values)
        if not found.within and (shapes := [f"{array.dtype.name} {shape_text(array.shape)}" for array in given]):
            yield f"it gets {few(shapes)}"
        if subgraphs(found.node):
            yield "no node inside it shows the fault, in the branch that is taken or in a loop's first turn"
    else:
        yield "no node shows the fault alone"
        if found.seen:
            yield f"over the {len(found.nodes)} nodes from {name(found.nodes[0])}, {found.seen}"
    if found.masked:
        yield f"before it, {few([name(node) for node in found.masked])} differs too, but that changes no output"
    if rig.failure is Cause.HANG:
        yield f"a trial counted as hung after {rig.patience:.0f} seconds"


def _severity(finding: Finding, found: Traced) -> Severity:
    """A decision further on excuses rounding, and not a node that is wrong. One may break a tie its own way."""
    excused = found.blame is Culprit.ROUNDING or (found.node and found.node.op_type in DECISIONS)
    return finding.severity if excused else Severity.ERROR


def _advised(finding: Finding, found: Traced, trials: Trials) -> Finding:
    rig = trials.rig
    cure = cure_for(found, trials)
    if finding.cause not in _OF_A_NODE:
        first = f"{cure}\nIf other models fail too: " if cure else ""
        return finding.advising(f"{first}{finding.advice}", *finding.actions)
    if cure:
        return replace(finding, at_terminal="", page=None).advising(cure)
    if rig.subject.provider == CPU_PROVIDER:
        return finding  # The model or its inputs are at fault, and the finding says how.
    advice = "Run this model on the CPU, or export it again with that part written another way."
    if found.blame is Culprit.ROUNDING:
        advice = "No node is wrong. If the difference matters, run the model on the CPU, or use its float32 form."
    if cure is None:
        untried = finding.with_evidence("the time ran out before every way around it was tried")
        return replace(untried, at_terminal=MORE_TIME, page=None).advising(advice)
    return replace(finding, at_terminal="", page=None).advising(advice).with_evidence("no option cured it")
