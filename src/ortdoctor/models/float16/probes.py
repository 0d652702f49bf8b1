"""What is added to a model's float32 twin: gauges of its tensors' range, or float16's limits on that range."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from ortdoctor.models.graphs import replace_nodes, subgraphs
from ortdoctor.models.repair.builder import Builder

LARGEST = 65504
OVERFLOWS_FROM = 65520.0  # Anything less is rounded down to the largest.
SMALLEST = 2.0**-24


def add_gauges(model: ModelProto, tensors: Collection[str]) -> tuple[str, list[str]]:
    """Give the model one more output, which holds the highest finite value of each tensor and the negative of its
    lowest. Returns that output's name, and the tensor that each of its pairs is of.

    A gauge follows its tensor at once, so that no tensor lives longer for being measured.
    """
    gauges = _Gauges(model, tensors)
    output, names = gauges.add_to(model.graph)
    model.graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, None))
    return output, names


class _Gauges:
    def __init__(self, model: ModelProto, tensors: Collection[str]) -> None:
        self.build, self.tensors = Builder(model), tensors

    def add_to(self, graph: GraphProto, before: int = 0) -> tuple[str, list[str]]:
        """Its readings come after `before` pairs of zeros."""
        build, outer = self.build, self.build.nodes
        build.nodes = []
        flat, zero = build.constant([-1]), build.constant([0], TensorProto.FLOAT)
        infinity = build.constant(math.inf, TensorProto.FLOAT)
        readings, names = [self._zeros(before)], list[str]()
        for node in graph.node:
            inner, of_inner = self._inside(node)
            build.nodes.append(node)
            if inner:  # A loop gives a row for each turn, and may make none.
                rows = build.op("Reshape", inner, build.constant([-1, 2 * len(of_inner)]))
                zeros = build.constant(np.zeros((1, 2 * len(of_inner))), TensorProto.FLOAT)
                readings.append(self._highest_of_rows(build.op("Concat", rows, zeros, axis=0)))
                names += of_inner
            for name in (name for name in node.output if name in self.tensors):
                values = build.op("Reshape", build.op("Cast", name, to=TensorProto.FLOAT), flat)
                finite = build.op("Where", build.op("Less", build.op("Abs", values), infinity), values, zero)
                readings += [build.op("ReduceMax", finite), build.op("Neg", build.op("ReduceMin", finite))]
                names.append(name)
        output = build.op("Concat", *readings, axis=0)
        replace_nodes(graph, build.nodes)
        build.nodes = outer
        return output, names

    def _zeros(self, pairs: int) -> str:
        return self.build.constant(np.zeros(2 * pairs), TensorProto.FLOAT)

    def _highest_of_rows(self, rows: str) -> str:
        """By pooling, which unlike a reduction along one axis is written alike in every opset."""
        build = self.build
        columns = build.op("Transpose", rows)
        pooled = build.op("GlobalMaxPool", build.op("Expand", columns, build.constant([1, 1, 1])))
        return build.op("Reshape", pooled, build.constant([-1]))

    def _inside(self, node: NodeProto) -> tuple[str, list[str]]:
        """Give an If, a Loop or a Scan one more output. Each branch has zeros in the places of the other's readings."""
        graphs = subgraphs(node) if node.op_type in ("If", "Loop", "Scan") else []
        names: list[str] = []
        ends = []
        for graph in graphs:
            output, own = self.add_to(graph, len(names))
            names += own
            ends.append((output, len(names)))
        if not names:
            return "", []
        outer = self.build.nodes
        for graph, (output, filled) in zip(graphs, ends, strict=True):
            self.build.nodes = []
            padded = self.build.op("Concat", output, self._zeros(len(names) - filled), axis=0)
            graph.node.extend(self.build.nodes)
            graph.output.append(helper.make_tensor_value_info(padded, TensorProto.FLOAT, [2 * len(names)]))
        self.build.nodes = outer
        for attribute in node.attribute:
            if attribute.name in ("scan_output_axes", "scan_output_directions"):
                attribute.ints.append(0)
        node.output.append(self.build.fresh("readings"))
        return node.output[-1], names


def _to_remake(build: Builder, tensors: Collection[str]) -> Iterator[tuple[str, str]]:
    """Renames each tensor where it is made. Yields that new name, and the old one, which the caller has to build."""
    for node in build.after_each_node():
        for index, name in enumerate(node.output):
            if name in tensors:
                true = node.output[index] = build.fresh("true")
                yield true, name


def add_limits(model: ModelProto, tensors: Collection[str]) -> None:
    """Make these tensors infinite wherever float16 would. A Cast there and back would do, but ORT may drop the pair."""
    build = Builder(model)
    for true, name in _to_remake(build, tensors):
        fits = build.op("Less", build.op("Abs", true), build.constant(OVERFLOWS_FROM, TensorProto.FLOAT))
        infinite = build.op("Mul", true, build.constant(math.inf, TensorProto.FLOAT))
        build.op("Where", fits, true, infinite, output=name)


def add_floors(model: ModelProto, tensors: Collection[str]) -> None:
    """Make these tensors zero wherever float16 would."""
    build = Builder(model)
    for true, name in _to_remake(build, tensors):
        lost = build.op("Less", build.op("Abs", true), build.constant(SMALLEST / 2, TensorProto.FLOAT))
        build.op("Where", lost, build.constant(0, TensorProto.FLOAT), true, output=name)


def add_bounds(model: ModelProto, weights: Collection[str]) -> None:
    """Make these weights finite where they are cast to float32, which in a twin is before every use."""
    build = Builder(model)
    for node in build.after_each_node():
        if node.op_type == "Cast" and node.input[0] in weights:
            name, node.output[0] = node.output[0], build.fresh("stored")
            raised = build.op("Max", node.output[0], build.constant(-LARGEST, TensorProto.FLOAT))
            build.op("Min", raised, build.constant(LARGEST, TensorProto.FLOAT), output=name)
