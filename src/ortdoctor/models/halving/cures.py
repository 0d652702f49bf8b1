"""Ways around the nodes that a provider gets wrong. One is advised only once the whole model has run right with it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from onnx import GraphProto, NodeProto

from ortdoctor.facts.model_faults import Culprit
from ortdoctor.models.bench import RunSettings
from ortdoctor.models.graphs import nodes_within
from ortdoctor.models.halving.search import Traced
from ortdoctor.models.halving.stretches import Stretches
from ortdoctor.models.halving.trials import OutOfTime, Trials
from ortdoctor.providers import provider_named
from ortdoctor.providers.code_lines import provider_lines, session_lines

# Newer releases of ORT place nodes by a part of their names, and somewhat older ones by a note on each node.
_BY_NAME, _BY_NOTE = "session.name_based_layer_assignment", "session.layer_assignment_settings"
_NOTE_KEY, _NOTE = "layer_ann", "on_cpu"
_FITS_A_RULE = re.compile(r"[^\s,;()=][^,;()]*")
_MOST_NAMES = 12


@dataclass(frozen=True)
class _Cure:
    advice: str
    settings: RunSettings
    noted: frozenset[str] = frozenset()  # The first outputs of the nodes that get the note.


def cure_for(found: Traced, trials: Trials) -> str | None:
    """The advice, with its lines of code. It is empty if nothing helps, and None if the time ran out."""
    rig = trials.rig
    try:
        for cure in _candidates(found, trials):
            rig.subject.progress.step("cure", "Trying a way around it")
            shown = trials.whole_with(cure.settings, _noted(trials.stretches, cure.noted) if cure.noted else None)
            if not shown.obstacle and shown.size <= rig.rounding.tolerance:
                lines = session_lines(cure.settings.session)
                if cure.settings.provider:
                    plugin = bool(rig.subject.pack.plugin)
                    lines = provider_lines(rig.subject.provider, cure.settings.provider, plugin=plugin)
                return f"{cure.advice}\n{lines.text()}"
    except OutOfTime:
        return None
    return ""


def _candidates(found: Traced, trials: Trials) -> Iterator[_Cure]:
    """Those that are likeliest to work come first."""
    provider = provider_named(trials.rig.subject.provider)
    if found.blame is Culprit.FUSION:
        for level in ("ORT_ENABLE_BASIC", "ORT_DISABLE_ALL"):
            advice = "Lower the optimisation level, so that they are not fused. The whole model then ran right."
            yield _Cure(advice, RunSettings({"graph_optimization_level": level}))
    if provider.on_cpu:
        return
    if found.blame is not Culprit.ROUNDING:
        yield from _on_the_cpu(found, trials)
    used = {node.op_type for node in nodes_within(found.nodes)}
    for knob in provider.knobs:
        if knob.cures and (not knob.operators or used.intersection(knob.operators)):
            settings = RunSettings(knob.options) if knob.of_session else RunSettings(provider=knob.options)
            yield _Cure(f"Set this option ({knob.title}). The whole model then ran right.", settings)


def _on_the_cpu(found: Traced, trials: Trials) -> Iterator[_Cure]:
    """The nodes themselves, and then all of that operator, which a provider seldom gets wrong only once."""
    original = trials.rig.bench.original
    everything = list(nodes_within(trials.stretches.nodes))
    groups = [("these nodes" if found.nodes[1:] else "this node", list(found.nodes), "")]
    operator = found.nodes[-1].op_type
    alike = [node for node in everything if node.op_type == operator]
    if found.blame is Culprit.NODE and len(alike) > 1:
        groups.append((f"all {len(alike)} {operator} nodes", alike, operator))
    in_the_file = {node.output[0] for node in original.proto.graph.node if node.output}
    for which, nodes, shared in groups:
        advice = f"Keep {which} on the CPU. The whole model then ran right."
        names = [shared] if shared and all(shared in node.name for node in nodes) else [node.name for node in nodes]
        if len(names) <= _MOST_NAMES and all(map(_FITS_A_RULE.fullmatch, names)):
            yield _Cure(advice, RunSettings({_BY_NAME: f"cpu({', '.join(names)})"}))
        noted = list(found.within[:1]) if found.within and not shared else nodes
        outputs = frozenset(node.output[0] for node in noted)
        if outputs <= in_the_file:
            steps = f"Save a marked copy of the model with this Python:\n{_marking(str(original.path), noted, shared)}"
            settings = RunSettings({_BY_NOTE: f"cpu({_NOTE})"})
            yield _Cure(f"{advice} {steps}\nThen open the copy with this option:", settings, outputs)


def _marking(path: str, nodes: list[NodeProto], operator: str) -> str:
    outputs = [node.output[0] for node in nodes]
    chosen = f"node.op_type == {json.dumps(operator)}" if operator else f"node.output[0] in {json.dumps(outputs)}"
    return (
        f"import onnx; model = onnx.load({path!r}, load_external_data=False)\n"
        f'[node.metadata_props.add(key="{_NOTE_KEY}", value="{_NOTE}") for node in model.graph.node if {chosen}]\n'
        f"onnx.save(model, {os.path.splitext(path)[0] + '-marked.onnx'!r})"
    )


def _noted(stretches: Stretches, outputs: frozenset[str]) -> Stretches:
    graph = GraphProto()
    graph.CopyFrom(stretches.graph)
    for node in graph.node:
        if node.output and node.output[0] in outputs:
            node.metadata_props.add(key=_NOTE_KEY, value=_NOTE)
    return Stretches(graph, stretches.types, stretches.wanted, same_draws=stretches.same_draws)
