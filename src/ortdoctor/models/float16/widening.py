"""Rewrites a graph so that some float16 tensors are float32, with the nodes that make and read them."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, numpy_helper

from ortdoctor.models.graphs import all_graphs, all_nodes, replace_nodes, subgraphs
from ortdoctor.models.repair.builder import Builder
from ortdoctor.models.tensor_types import TYPE_ATTRIBUTES, Types, element, is_tensor


def computed_halves(model: ModelProto, types: Types) -> dict[str, NodeProto]:
    """The float16 tensors that are not stored or given, each with its node, in running order."""
    found = {}

    def add(nodes: Iterable[NodeProto]) -> None:
        for node in nodes:
            for graph in subgraphs(node):
                add(graph.node)
            if node.op_type != "Constant":
                found.update({name: node for name in node.output if _is_half(name, types)})

    add(model.graph.node)
    return found


def stored_halves(model: ModelProto) -> list[tuple[str, TensorProto]]:
    """The float16 weights and constants, each with the name by which it is read."""
    stored = [(tensor.name, tensor) for graph in all_graphs(model) for tensor in graph.initializer]
    constants = (node for node in all_nodes(model) if node.op_type == "Constant")
    stored += ((name, attribute.t) for node in constants for name in node.output for attribute in node.attribute)
    return [(name, tensor) for name, tensor in stored if tensor.data_type == TensorProto.FLOAT16]


def _is_half(name: str, types: Types) -> bool:
    return element(types.get(name)) == TensorProto.FLOAT16


def widen(model: ModelProto, types: Types, tensors: Collection[str]) -> list[NodeProto]:
    """Change the model in place, and return the nodes that now compute in float32. Its weights stay as they are."""
    wide = _with_those_that_follow(model, types, set(tensors))
    widened: list[NodeProto] = []
    _widen_graph(model.graph, types, wide, Builder(model), widened, outputs_too=False)
    return widened


def _ends(node: NodeProto) -> list[str]:
    inner = (value.name for graph in subgraphs(node) for value in (*graph.input, *graph.output))
    return [*node.input, *node.output, *inner]


def _with_those_that_follow(model: ModelProto, types: Types, wide: set[str]) -> set[str]:
    """A sequence cannot be cast, and a subgraph's input has the type of what is passed to it."""
    bound = []
    for node in all_nodes(model):
        passed = [value.name for graph in subgraphs(node) for value in graph.input]
        sequences = [name for name in _ends(node) if not is_tensor(types.get(name))]
        if following := {name for name in (*passed, *sequences) if _is_half(name, types)}:
            bound.append((_ends(node), following))
    while more := {name for ends, following in bound if not wide.isdisjoint(ends) for name in following - wide}:
        wide |= more
    return wide


def _widen_graph(
    graph: GraphProto, types: Types, wide: set[str], build: Builder, widened: list[NodeProto], *, outputs_too: bool
) -> None:
    nodes: list[NodeProto] = []
    raised: dict[str, str] = {}

    def cast(source: str, to: int, output: str = "") -> str:
        made = build.op("Cast", source, to=to, output=output)
        nodes.append(build.nodes.pop())
        return made

    def as_float32(name: str) -> str:
        if name in wide or not _is_half(name, types):
            return name
        if name not in raised:
            raised[name] = cast(name, TensorProto.FLOAT)
        return raised[name]

    for node in graph.node:
        touched = not wide.isdisjoint(_ends(node))
        for inner in subgraphs(node):
            _widen_graph(inner, types, wide, build, widened, outputs_too=touched)
        if not touched or (node.op_type == "Cast" and node.output[0] not in wide):
            nodes.append(node)
            continue
        widened.append(NodeProto(name=node.name, op_type=node.op_type, output=node.output))
        node.input[:] = [as_float32(name) for name in node.input]
        narrow = {name: build.fresh("float32") for name in node.output if name not in wide and _is_half(name, types)}
        node.output[:] = [narrow.get(name, name) for name in node.output]
        _widen_attributes(node)
        nodes.append(node)
        for name, computed in narrow.items():
            cast(computed, TensorProto.FLOAT16, name)
    for value in graph.output if outputs_too else ():
        value.name = as_float32(value.name)
        _widen_type(value.type)
    for value in (*graph.input, *graph.output, *graph.value_info):
        if value.name in wide:
            _widen_type(value.type)
    replace_nodes(graph, nodes)


def _widen_attributes(node: NodeProto) -> None:
    for attribute in node.attribute:
        if attribute.name in TYPE_ATTRIBUTES and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
        elif attribute.t.data_type == TensorProto.FLOAT16:
            attribute.t.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(attribute.t).astype("float32")))


def _widen_type(kind: TypeProto) -> None:
    holder = kind.WhichOneof("value")
    if holder in ("sequence_type", "optional_type"):
        _widen_type(getattr(kind, holder).elem_type)
    elif kind.tensor_type.elem_type == TensorProto.FLOAT16:
        kind.tensor_type.elem_type = TensorProto.FLOAT
