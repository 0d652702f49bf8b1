"""Whether a pack can run a model: its IR version, its opsets, and a kernel for each of its operators.

ORT's own list of kernels cannot be had from a CUDA build without TensorRT, so the pack is offered one node of each
kind instead, with no weights.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.children import HelperEvent
from ortdoctor.facts.models import PackAnswer
from ortdoctor.findings import Cause, Finding, error, errors_among, info, warning
from ortdoctor.models.flow.interpreter import Flow
from ortdoctor.models.flow.tensors import NodeStep
from ortdoctor.models.graphs import domain_of, operator_name, opsets
from ortdoctor.models.loading import ended_while_loading, loading
from ortdoctor.models.parts import declared_input, header_of
from ortdoctor.models.reading import Model
from ortdoctor.models.runner import ModelRunner
from ortdoctor.providers import provider_named
from ortdoctor.standalone.installed import InstalledPack

_IR, _OPSET, _ML_OPSET = "IR version", "opset", "ai.onnx.ml opset"
_DOMAINS = {_OPSET: "", _ML_OPSET: "ai.onnx.ml"}
_OLDEST_OPSET = 7
_NEED_NO_KERNEL = {"Constant", "EPContext"}


@dataclass
class Use:
    """An operator with certain input types: the first such node, and how many there are."""

    step: NodeStep
    count: int = 0

    @property
    def key(self) -> tuple[str, str]:
        return domain_of(self.step.node.domain), self.step.node.op_type

    def __str__(self) -> str:
        types = (TensorProto.DataType.Name(tensor.dtype).lower() for tensor in self.step.given()[:3])
        return f"{operator_name(self.step.node)} on {words.listing(dict.fromkeys(types))}".removesuffix(" on ")


def _uses(model: Model, flow: Flow) -> list[Use]:
    own = {(function.domain, function.name) for function in model.proto.functions}
    found: dict[object, Use] = {}
    for step in flow.steps():
        kind = step.node.domain, step.node.op_type
        if kind not in own and step.op not in _NEED_NO_KERNEL:
            key = kind, *(tensor.dtype for tensor in step.given()[:3])
            found.setdefault(key, Use(step)).count += 1
    return list(found.values())


def _sample(step: NodeStep, prefix: str) -> str | None:
    """The node alone, as part of a model: protobuf joins such parts when their bytes are joined."""
    known = TensorProto.DataType.values()
    if step.bodies or not all(tensor.dtype and tensor.dtype in known for tensor in step.given()):
        return None
    graph = GraphProto(node=[step.node])
    node = graph.node[0]
    node.name = prefix
    for index, tensor in enumerate(step.inputs):
        if tensor is not None:
            name = node.input[index] = f"{prefix}in{index}"
            if index and tensor.array is not None and tensor.values is not None:  # Some providers need these fixed.
                graph.initializer.append(numpy_helper.from_array(tensor.array, name))
            else:
                graph.input.append(declared_input(tensor, name))
    for index, name in enumerate(step.node.output):
        if name:
            node.output[index] = graph.output.add(name=f"{prefix}out{index}").name
    return bytes(ModelProto(graph=graph).SerializeToString()).hex()


def _versions(model: Model) -> dict[str, int]:
    imported = opsets(model.proto)
    return {_IR: model.proto.ir_version} | {name: imported[key] for name, key in _DOMAINS.items() if key in imported}


def _known_to_onnx() -> dict[str, int]:
    return {_IR: onnx.IR_VERSION, _OPSET: onnx.defs.onnx_opset_version(), _ML_OPSET: onnx.defs.onnx_ml_opset_version()}


def _offer(name: str, version: int) -> str:
    x, y = (helper.make_tensor_value_info(label, TensorProto.FLOAT, [1]) for label in "xy")
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "offer", [x], [y])
    imports = {"": 11} | ({_DOMAINS[name]: version} if name in _DOMAINS else {})
    listed = [helper.make_opsetid(*entry) for entry in imports.items()]
    model = helper.make_model(graph, ir_version=version if name == _IR else 6, opset_imports=listed)
    return bytes(model.SerializeToString()).hex()


def without_pack(model: Model) -> list[Finding]:
    newest = _known_to_onnx()
    return [
        error(
            Cause.MODEL_UNSUPPORTED,
            f"The model has {name} {version}, which ONNX {onnx.__version__} does not define.",
            f"its newest {name} is {newest[name]}, and ONNX Runtime follows ONNX",
            remedy="Export the model again with an older opset and IR version.",
        )
        for name, version in _versions(model).items()
        if version > newest[name]
    ]


def _questions(model: Model, used: list[Use]) -> dict[str, Any]:
    newest, offers = _known_to_onnx(), {}
    for name, version in _versions(model).items():
        tried = sorted({max(version, 1), *range(1, newest[name] + 3)}, reverse=True)
        offers[name] = [(number, _offer(name, number)) for number in tried]
    return {
        "offers": offers,
        "simplest": _offer(_OPSET, 11),
        "operators": sorted({use.key for use in used}),
        "header": header_of(model).hex(),
        "samples": [_sample(use.step, f"n{index}") for index, use in enumerate(used)],
    }


def with_pack(model: Model, flow: Flow, runner: ModelRunner, *, load: bool) -> tuple[list[Finding], PackAnswer]:
    """`load` has the pack load the whole file too, which must be safe to give it."""
    pack, used = runner.pack, _uses(model, flow)
    # What a compiler of whole graphs says of one node alone does not carry over.
    ask_provider = not provider_named(pack.provider).compiles_whole_graphs
    request = {"model": str(model.path) if load else None, "ask_provider": ask_provider}
    run = runner.call("model_support", request | _questions(model, used))
    said = run.last("limits")
    findings = _too_new(model, said, pack) if said else without_pack(model)
    if said and not findings:
        findings += _unknown_operators(used, said, pack)
        if kernels := run.last("kernels"):
            findings += _missing_kernels(used, kernels, pack)
    loads, refusals = loading(run, runner)
    if not errors_among(findings):  # Those tell more exactly why.
        findings += refusals
    if not ended_while_loading(run) and (fault := runner.failure(run)):
        summary = f"The pack {pack.id} could not be asked which {'operators' if said else 'models'} it runs."
        findings.append(warning(Cause.NOT_CHECKED, summary, fault.summary, action=Action(Command.VALIDATE)))
    elif not (ask_provider or provider_named(pack.provider).compiler):
        summary = f"{pack.provider} has no fixed set of operators, so they were not checked against it."
        action = Action(Command.MODEL_RUN, purpose="To see which nodes it takes")
        findings.append(info(Cause.NOT_CHECKED, summary, action=action))
    limits = said["limits"] if said else {}
    return findings, PackAnswer(pack, limits.get(_IR), limits.get(_OPSET), loads)


def _too_new(model: Model, said: HelperEvent, pack: InstalledPack) -> list[Finding]:
    findings, asked = [], f"ORT {said['version']} was asked"
    action = Action(Command.PACKS_LIST, purpose="To look for a newer pack instead")
    for name, version in _versions(model).items():
        if (limit := said["limits"][name]) is not None and version > limit:
            summary = f"The model has {name} {version}, and the pack {pack.id} loads up to {limit}."
            remedy = f"Export it again with {name} {limit} or lower."
            findings.append(error(Cause.MODEL_UNSUPPORTED, summary, asked, remedy=remedy, action=action))
    return findings


def _unknown_operators(used: list[Use], said: HelperEvent, pack: InstalledPack) -> list[Finding]:
    revisions = defaultdict(list)
    for domain, op, since in said["schemas"]:
        revisions[domain, op].append(since)
    unknown = [use.step.node for use in used if not any(since <= use.step.opset for since in revisions[use.key])]
    if not unknown:
        return []
    summary = f"The pack {pack.id} does not know the operator {words.few(dict.fromkeys(map(operator_name, unknown)))}."
    remedy = "Export it without custom operators or TensorRT plugins, or have the app register their library."
    return [error(Cause.MODEL_UNSUPPORTED, summary, f"ORT {said['version']} was asked", remedy=remedy)]


def _missing_kernels(used: list[Use], kernels: HelperEvent, pack: InstalledPack) -> list[Finding]:
    def listing(indices: list[int]) -> str:
        counts = Counter[str]()
        for index in indices:
            counts[str(used[index])] += used[index].count
        return words.few([name if count == 1 else f"{name} (×{count})" for name, count in counts.most_common()])

    findings = []
    if nowhere := kernels["nowhere"]:
        summary = f"The pack {pack.id} has no kernel for {listing(nowhere)}."
        old = any(use.step.op and use.step.opset < _OLDEST_OPSET for use in used)
        evidence = [f"ORT supports opset {_OLDEST_OPSET} and later"] if old else []
        remedy = "Export the model with another opset or type, or try another pack."
        findings.append(error(Cause.MODEL_UNSUPPORTED, summary, *evidence, remedy=remedy))
    if on_cpu := kernels["on_cpu"]:
        summary = f"{pack.provider} lacks some of the model's operators, which will run on the CPU."
        remedy, action = "That costs time and no accuracy.", Action(Command.MODEL_RUN, purpose="To measure how much")
        findings.append(warning(Cause.MODEL_UNSUPPORTED, summary, listing(on_cpu), remedy=remedy, action=action))
    return findings
