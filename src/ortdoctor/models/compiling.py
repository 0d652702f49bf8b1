"""Gives a model to the parser and the builder of a pack that compiles whole graphs, and says what they refuse."""

from __future__ import annotations

import pickle
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from onnx import NodeProto

from ortdoctor.actions import Action, Command
from ortdoctor.children import HelperRun
from ortdoctor.facts.models import Compilation, LeftOutNode, shape_text
from ortdoctor.findings import Cause, Finding, Severity, error, info, warning
from ortdoctor.models.empty_tensors import Namer
from ortdoctor.models.parts import Parts
from ortdoctor.models.runner import ModelRunner, scratch_folder
from ortdoctor.providers.code_lines import provider_lines
from ortdoctor.providers.provider import Compiler
from ortdoctor.standalone.model_parts import BUILDER, NEEDS_GPU, PARSER, UNKNOWN_INPUT
from ortdoctor.words import few

_LONGEST_REASON = 400
_MARK = re.compile(r"ortdoctor#(\d+)#(?:_\d+)?")  # As `Parts` names a node, and a compiler its layer.
_ANOTHER_PACK = Action(Command.PACKS_LIST, purpose="To look for another pack instead")


class CompilerTrial:
    def __init__(self, compiler: Compiler, parts: Parts, name: Namer) -> None:
        self._compiler, self._parts, self._name = compiler, parts, name

    def run(
        self, path: Path, runner: ModelRunner, sizes: Mapping[str, Sequence[int]], capability: str | None
    ) -> tuple[list[Finding], Compilation | None]:
        """`sizes` are for the inputs that have free axes, and `capability` is that of the GPU to build for."""
        with scratch_folder() as folder:
            stored = folder / "parts"
            with stored.open("wb") as file:
                pickle.dump((self._parts.header, self._parts.main), file)
            request = {"model": str(path), "parts": str(stored), "sizes": dict(sizes), "capability": capability}
            run = runner.call(self._compiler.helper, request)
        said, fault = run.last("compiler"), runner.failure(run)
        if said is None:
            summary = f"{self._compiler.title} could not be started, so the model was not given to it."
            evidence = (fault.summary, *fault.evidence) if fault else ()
            action = Action(Command.PACKS_VERIFY, runner.pack.id, purpose="To look for damage in the pack")
            return [warning(Cause.NOT_CHECKED, summary, *evidence, action=action)], None
        left_out = sorted((event for event in run.events if event["event"] == "left_out"), key=lambda one: one["node"])
        nodes = [self._left_out(self._parts.nodes[one["node"]], one["stage"], one["reason"]) for one in left_out]
        result = Compilation(self._compiler.title, said["version"], said["capability"], _builds(run), tuple(nodes))
        findings = [*self._refusals(result), *self._unjudged(result), *self._sizes(run, sizes, runner.provider)]
        return [*findings, *self._ending(run, result, fault)], result

    def _left_out(self, node: NodeProto, stage: str, reason: str) -> LeftOutNode:
        is_named = bool(_MARK.search(reason))
        return LeftOutNode(node.name, node.op_type, self._name(node), stage, self._with_names(reason), is_named)

    def _with_names(self, reason: str) -> str:
        def real(match: re.Match[str]) -> str:
            node = self._parts.nodes[int(match[1])]
            return str(node.name or node.op_type)

        return _MARK.sub(real, reason)[:_LONGEST_REASON]

    def _refusals(self, result: Compilation) -> Iterator[Finding]:
        title = self._compiler.title
        if failing := result.at(BUILDER):
            yield self._unbuilt(f"{title} parses {_some(failing)}, but cannot build that.", _lines(failing), result)
        if refused := result.at(PARSER):
            summary = f"The parser of {title} refuses {_some(refused)}."
            remedy = (
                "ONNX Runtime gives such a node to the CPU if that has it, at a cost in time. "
                "For one whole engine, export the model without it."
            )
            yield warning(Cause.MODEL_UNSUPPORTED, summary, *_lines(refused), remedy=remedy, action=_ANOTHER_PACK)

    def _unbuilt(self, summary: str, evidence: list[str], result: Compilation) -> Finding:
        """It is certain if the builder was given the model as it is, or has named the node itself."""
        remedy = "Export the model without that part, and do its work in the program."
        finding = error(Cause.MODEL_UNSUPPORTED, summary, *evidence, remedy=remedy, action=_ANOTHER_PACK)
        failing = result.at(BUILDER)
        if len(failing) == len(result.left_out) or any(node.is_named for node in failing):
            return finding.with_evidence("a session then fails, and does not give the node to the CPU")
        doubt = "this was in what remains without the other nodes named here, which a session may divide differently"
        return finding.at_most(Severity.WARNING).with_evidence(doubt)

    def _unjudged(self, result: Compilation) -> Iterator[Finding]:
        title, action = self._compiler.title, Action(Command.MODEL_RUN, purpose="To try it where the pack is proven")
        if waiting := result.at(NEEDS_GPU):
            summary = f"{title} has only a plugin for {_some(waiting)}. A plugin needs a GPU, so it was not tried."
            yield info(Cause.NOT_CHECKED, summary, few([node.title for node in waiting]), action=action)
        if unfed := result.at(UNKNOWN_INPUT):
            summary = f"{title} was not given {_some(unfed)}, since the type or the rank of an input is not known."
            yield info(Cause.NOT_CHECKED, summary, few([node.title for node in unfed]))

    def _sizes(self, run: HelperRun, sizes: Mapping[str, Sequence[int]], provider: str) -> Iterator[Finding]:
        if said := run.last("needs_sizes"):
            tried = few([f"'{name}' {shape_text(shape)}" for name, shape in sizes.items()])
            summary = f"{self._compiler.title} builds the model only when it is told the sizes of the inputs."
            evidence = (f"without them: {self._with_names(said['reason'])}", f"it builds for {tried}")
            shapes = ",".join(f"{name}:{'x'.join(map(str, shape))}" for name, shape in sizes.items())
            lines = provider_lines(provider, dict.fromkeys(self._compiler.size_options, shapes), plugin=True)
            remedy = f"Export it with fixed sizes, or give the provider the sizes that you use:\n{lines.text()}"
            yield warning(Cause.MODEL_UNSUPPORTED, summary, *evidence, remedy=remedy)

    def _ending(self, run: HelperRun, result: Compilation, fault: Finding | None) -> Iterator[Finding]:
        title, unbuilt, stopped = self._compiler.title, run.last("unbuilt"), run.last("stopped")
        if unbuilt and (fault or stopped) and not result.at(BUILDER):
            evidence = [self._with_names(unbuilt["reason"])]
            if suspects := run.last("suspects"):
                first, last = (self._name(self._parts.nodes[suspects[end]]) for end in ("first", "last"))
                evidence.append(f"it lies between {first} and {last}")
            summary = f"{title} cannot build the model, and the search for the node at fault did not finish."
            yield self._unbuilt(summary, evidence, result)
        elif stopped:
            yield info(Cause.NOT_CHECKED, f"The search was ended to save time, so {title} may fail on more nodes.")
        elif fault:
            summary = f"The {'builder' if run.last('parsed') else 'parser'} of {title} did not finish."
            yield warning(Cause.NOT_CHECKED, summary, fault.summary, *fault.evidence)


def _builds(run: HelperRun) -> bool | None:
    built = run.last("built")
    if any(event.get("stage") == BUILDER for event in run.events) or (run.last("unbuilt") and not built):
        return False
    return True if built and built["anything"] else None


def _some(nodes: Sequence[LeftOutNode]) -> str:
    return nodes[0].title if len(nodes) == 1 else f"{len(nodes)} nodes"


def _lines(nodes: Sequence[LeftOutNode]) -> list[str]:
    """One for each reason. The JSON has every node."""
    by_reason: dict[str, list[str]] = {}
    for node in nodes:
        by_reason.setdefault(node.reason, []).append(node.title)
    return [f"{few(titles, 40)}: {reason}" for reason, titles in by_reason.items()]
