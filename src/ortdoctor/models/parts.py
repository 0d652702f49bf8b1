"""Cuts a model into parts, from which `standalone/model_parts.py` joins models that lack some of its nodes.

Protobuf merges messages whose bytes are joined, so each part is a model that holds one node, input or output.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from ortdoctor.models.flow.interpreter import Flow
from ortdoctor.models.flow.tensors import Body, NodeStep, Tensor
from ortdoctor.models.graphs import nodes_within, operator_name, reads
from ortdoctor.models.reading import Model


class Parts:
    """`nodes` are those of every graph. Each is renamed after its place there, so that messages can be traced to it."""

    def __init__(self, model: Model, flow: Flow) -> None:
        self.nodes: list[NodeProto] = []
        self.header, self.main = header_of(model), self._graph(flow.main, {})

    def _graph(self, body: Body, outer: Mapping[str, bytes]) -> dict[str, Any]:
        made = [tensor for step in body.steps for tensor in step.outputs if tensor.name]
        own = {tensor.name: part for tensor in (*body.inputs, *made) if (part := _as_input(tensor))}
        own |= {weight.name: _part(initializer=[weight]) for weight in body.graph.initializer}
        own |= {weight.values.name: _part(sparse_initializer=[weight]) for weight in body.graph.sparse_initializer}
        if not outer:  # These keep the names of their axes.
            weights = {weight.name for weight in body.graph.initializer}
            own |= {value.name: _part(input=[value]) for value in body.graph.input if value.name not in weights}
        inputs = ChainMap(own, dict(outer))
        outputs = {tensor.name: _as_output(tensor) for tensor in made if tensor.dtype and tensor.array is None}
        outputs |= {value.name: _part(output=[value]) for value in body.graph.output if not outer}
        nodes = [self._node(step, inputs) for step in body.steps]
        return {
            "nodes": nodes,
            "as_input": own | {name: inputs[name] for node in nodes for name in node["reads"] if name in inputs},
            "as_output": outputs,
            "outputs": [value.name for value in body.graph.output],
        }

    def _node(self, step: NodeStep, inputs: Mapping[str, bytes]) -> dict[str, Any]:
        number, holder = len(self.nodes), GraphProto(node=[step.node])
        self.nodes.append(step.node)
        for node in nodes_within(holder.node):
            node.name = f"ortdoctor#{number}#"
        return {
            "number": number,
            "operator": operator_name(step.node),
            "bytes": ModelProto(graph=holder).SerializeToString(),
            "reads": reads(step.node),
            "makes": list(filter(None, step.node.output)),
            "bodies": [self._graph(body, inputs) for body in step.bodies],
        }


def header_of(model: Model) -> bytes:
    """What goes before the parts. From IR version 4 on, a weight need not be listed as an input."""
    header = ModelProto(ir_version=max(model.proto.ir_version, 4), opset_import=model.proto.opset_import)
    return bytes(header.SerializeToString())


def declared_input(tensor: Tensor, name: str) -> ValueInfoProto:
    shape = [dim.value if 0 <= dim.low < 2**62 else None for dim in tensor.dims]
    return helper.make_tensor_value_info(name, tensor.dtype, shape if tensor.ranked else None)


def _part(**fields: Any) -> bytes:
    return bytes(ModelProto(graph=GraphProto(**fields)).SerializeToString())


def _as_input(tensor: Tensor) -> bytes | None:
    """None if too little is known of it."""
    if tensor.array is not None:
        return _part(initializer=[numpy_helper.from_array(tensor.array, tensor.name)])
    if not tensor.ranked or not tensor.dtype or tensor.dtype not in TensorProto.DataType.values():
        return None
    return _part(input=[declared_input(tensor, tensor.name)])


def _as_output(tensor: Tensor) -> bytes:
    return _part(output=[helper.make_tensor_value_info(tensor.name, tensor.dtype, None)])
