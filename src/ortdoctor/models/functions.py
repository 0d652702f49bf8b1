"""A model's own functions, written out at each call so that sizes can be followed through them."""

from __future__ import annotations

import graphlib
import re
from collections.abc import Iterable

from onnx import NodeProto, checker, inliner

from ortdoctor.errors import FindingError
from ortdoctor.findings import Cause, error, warning
from ortdoctor.models.graphs import describe, nodes_within, put_in_order
from ortdoctor.models.reading import Model

MOST_NODES = 2_000_000


def inlined(model: Model) -> Model:
    """Raises FindingError if the functions call each other without end, or expand beyond MOST_NODES."""
    if not model.proto.functions:
        return model
    bodies = {(function.domain, function.name): function.node for function in model.proto.functions}

    def calls(nodes: Iterable[NodeProto]) -> list[tuple[str, str]]:
        return [(node.domain, node.op_type) for node in nodes_within(nodes)]

    sizes: dict[tuple[str, str], int] = {}
    try:
        for key in graphlib.TopologicalSorter({key: calls(nodes) for key, nodes in bodies.items()}).static_order():
            sizes[key] = min(sum(sizes[call] for call in calls(bodies[key])), MOST_NODES + 1) if key in bodies else 1
    except graphlib.CycleError as failure:
        summary = f"The function {failure.args[1][0][1]} calls itself, which ONNX forbids."
        raise FindingError(error(Cause.MODEL_CORRUPT, summary, remedy="Export the model again.")) from failure
    unchecked = "The model's functions were not searched for empty tensors."
    if sum(sizes.get(call, 1) for call in calls(model.proto.graph.node)) > MOST_NODES:
        raise FindingError(warning(Cause.NOT_CHECKED, unchecked, f"they expand to more than {MOST_NODES} nodes"))
    try:
        proto = inliner.inline_local_functions(model.proto)
        put_in_order(proto.graph)
    except (checker.ValidationError, RuntimeError, ValueError) as failure:
        raise FindingError(warning(Cause.NOT_CHECKED, unchecked, str(failure))) from failure
    return Model(model.path, proto)


class NodeNames:
    """Describes a node by the name that it has in the file, which inlining gives a suffix."""

    def __init__(self, model: Model) -> None:
        functions = model.proto.functions
        self._homes = {node.name: function.name for function in functions for node in nodes_within(function.node)}

    def __call__(self, node: NodeProto) -> str:
        name = re.sub(r"(__\d+)+$", "", node.name)
        if name and name != node.name and name in self._homes:
            return f"{node.op_type} '{name}' in the function {self._homes[name]}"
        return describe(node)
