"""The places where a value too small for float16 does harm: the divisions, with the tensors that make each divisor."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.external_data_helper import uses_external_data

from ortdoctor.models.float16.widening import computed_halves, stored_halves
from ortdoctor.models.graphs import all_nodes, reachable
from ortdoctor.models.repair.builder import Builder
from ortdoctor.models.tensor_types import Types

EPSILON = 1e-12  # In place of one that is lost. It is the least that is usual, and so changes the results least.
_DIVISOR_AT = {"Div": 1, "Reciprocal": 0, "Log": 0}  # The logarithm of zero is infinite too.
_GUARDS = ("Add", "Max", "Clip")  # With an epsilon, these keep a divisor from zero.
_ON_THE_WAY = {*_GUARDS, "Sqrt", "ReduceMean", "ReduceSum", "Cast", "Identity", "Expand", "Reshape", "Unsqueeze"}


class Division(NamedTuple):
    node: NodeProto
    divisor: str
    tensors: set[str]  # The divisor and what it is made of, back to the squares of a normalisation.


def divisions(model: ModelProto, makers: Mapping[str, NodeProto]) -> list[Division]:
    """Those by a computed float16 tensor. `makers` is from `computed_halves`."""
    numbers = _stored_numbers(model)

    def exponent(node: NodeProto) -> float:
        return numbers.get(node.input[-1], 1) if node.op_type == "Pow" else 1

    def sources(name: str) -> list[str]:
        node = makers[name]
        passes_on = node.op_type in _ON_THE_WAY or exponent(node) < 1
        return [source for source in node.input if passes_on and source in makers]

    found = []
    for node in all_nodes(model):
        place = 0 if exponent(node) < 0 else _DIVISOR_AT.get(node.op_type, len(node.input))
        if place < len(node.input) and (divisor := node.input[place]) in makers:
            found.append(Division(node, divisor, reachable([divisor], sources)))
    return found


def restore_epsilons(model: ModelProto, types: Types) -> tuple[Types, dict[str, NodeProto]]:
    """Where a stored zero guards a divisor, add a float32 epsilon to it that is cast to float16.

    The model computes the same as before, but its float32 twin has the epsilon, and so has a copy that widens that
    cast. Returns the model's types, and each guard by the tensor that it makes.
    """
    places = _lost_epsilons(model, types)
    if not places:
        return types, {}
    guards, types, build = {}, dict(types), Builder(model)
    for node in build.after_each_node():
        if node.op_type in _GUARDS and (made := node.output[0]) in places:
            build.nodes.pop()  # It has to follow what it now reads.
            epsilon = build.op("Cast", build.constant(EPSILON, TensorProto.FLOAT), to=TensorProto.FLOAT16)
            restored = node.input[places[made]] = build.op("Add", node.input[places[made]], epsilon)
            build.nodes.append(node)
            types |= dict.fromkeys((epsilon, restored), helper.make_tensor_type_proto(TensorProto.FLOAT16, None))
            guards[made] = NodeProto(name=node.name, op_type=node.op_type, output=node.output)
    return types, guards


def _lost_epsilons(model: ModelProto, types: Types) -> dict[str, int]:
    """Which input of each guard is the zero, by the tensor that the guard makes."""
    makers, numbers = computed_halves(model, types), _stored_numbers(model)
    places: dict[str, int] = {}
    for division in divisions(model, makers):
        stored = {
            (name, place): numbers[source]
            for name in division.tensors
            for place, source in enumerate(makers[name].input[:2])  # Clip's third is its upper bound.
            if makers[name].op_type in _GUARDS and source in numbers
        }
        if not any(stored.values()):  # Beside an epsilon that is whole, a zero is meant: max(0, variance) + 1e-6.
            places.update(stored.keys())
    return places


def _stored_numbers(model: ModelProto) -> dict[str, float]:
    single = ((name, tensor) for name, tensor in stored_halves(model) if math.prod(tensor.dims) == 1)
    return {name: numpy_helper.to_array(tensor).item() for name, tensor in single if not uses_external_data(tensor)}
