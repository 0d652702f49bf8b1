"""The small pieces of graph that a repair inserts. They mean the same in every opset from 11 on."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from ortdoctor.models.graphs import all_graphs, all_nodes, replace_nodes, weight_names

FIRST_OPSET = 11
_WHERE_TYPES = {TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.INT32, TensorProto.INT64}


class Refused(Exception):
    """The model cannot be repaired, and the message says why."""


class Builder:
    """Appends to `nodes`. Every name that it makes starts with `prefix`, which nothing in the model does."""

    def __init__(self, model: ModelProto) -> None:
        names = [name for node in all_nodes(model) for name in (node.name, *node.output)]
        names += [
            name for graph in all_graphs(model) for name in (*weight_names(graph), *(x.name for x in graph.input))
        ]
        taken = {name.partition("/")[0] for name in names}
        prefixes = itertools.chain(["ortdoctor"], (f"ortdoctor{number}" for number in itertools.count(2)))
        self.prefix = next(prefix for prefix in prefixes if prefix not in taken) + "/"
        self.nodes: list[NodeProto] = []
        self._model, self._numbers = model, itertools.count()

    def after_each_node(self) -> Iterator[NodeProto]:
        """Go through the model. What is built while a node has its turn is put into its graph, right after it."""
        for graph in reversed(list(all_graphs(self._model))):  # Inner graphs first, since replacing nodes copies them.
            self.nodes = []
            for node in graph.node:
                self.nodes.append(node)
                yield node
            replace_nodes(graph, self.nodes)

    def fresh(self, word: str) -> str:
        return f"{self.prefix}{word}_{next(self._numbers)}"

    def op(self, op_type: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        name = self.fresh(op_type)
        self.nodes.append(helper.make_node(op_type, inputs, [output or f"{name}_out"], name, **attributes))
        return output or f"{name}_out"

    def constant(self, value: Any, dtype: int = TensorProto.INT64) -> str:
        if dtype == TensorProto.STRING:
            return self.op("Constant", value=TensorProto(data_type=dtype, string_data=[b""]))
        if dtype not in helper.get_all_tensor_dtypes():
            raise Refused("the type of a tensor that has to be changed is not known")
        return self.op(
            "Constant", value=numpy_helper.from_array(np.array(value, helper.tensor_dtype_to_np_dtype(dtype)))
        )

    def count(self, flag: str) -> str:
        return self.op("Cast", flag, to=TensorProto.INT64)

    def size(self, tensor: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", tensor), self.constant(axis))

    def any_true(self, mask: str) -> str:
        peak = self.op("ReduceMax", self.op("Cast", mask, to=TensorProto.FLOAT), keepdims=0)
        return self.op("Greater", peak, self.constant(0, TensorProto.FLOAT))

    def all_true(self, flags: Iterable[str]) -> str:
        return reduce(lambda a, b: self.op("And", a, b), flags)

    def through_a_size(self, flag: str) -> str:
        """The same flag, read off the length of a tensor that has one element or two.

        TensorRT works out shapes ahead of the data, and refuses one that follows from a value, except through a
        selector's count.
        """
        both = self.op("Concat", self.constant([1]), self.op("Reshape", self.count(flag), self.constant([1])), axis=0)
        places = self.op("NonZero", self.op("Cast", both, to=TensorProto.BOOL))
        return self.op("Greater", self.size(places, 1), self.constant(1))

    def first_unless(self, found: str, like: str) -> str:
        """A mask in the shape of `like`, whose first element is true unless `found`, and no other."""
        positions = self.op("Range", self.constant(0), self.op("Size", like), self.constant(1))
        first = self.op("Equal", self.op("Reshape", positions, self.op("Shape", like)), self.constant(0))
        return self.op("And", first, self.op("Not", found))

    def either(self, found: str, tensor: str, otherwise: str, dtype: int) -> str:
        if dtype in _WHERE_TYPES or dtype == TensorProto.STRING:
            return self.op("Where", found, tensor, otherwise)
        # ORT has no Where for the other types.
        wide = TensorProto.FLOAT if dtype >= TensorProto.BFLOAT16 else TensorProto.INT64
        chosen = self.op("Where", found, self.op("Cast", tensor, to=wide), self.op("Cast", otherwise, to=wide))
        return self.op("Cast", chosen, to=dtype)

    def cut_unless(self, found: str, tensor: str, axis: int, length: int) -> str:
        size = self.op("Gather", self.op("Shape", tensor), self.constant([axis]))
        end = self.op("Where", found, size, self.constant([length]))
        return self.op("Slice", tensor, self.constant([0]), end, self.constant([axis]))

    def add_row_if(self, wanted: str, tensor: str, axis: int, rank: int, dtype: int) -> str:
        on_axis = np.arange(rank) == axis
        others = self.op("Mul", self.op("Shape", tensor), self.constant(~on_axis))
        shape = self.op("Add", others, self.op("Mul", self.count(wanted), self.constant(on_axis)))
        return self.op("Concat", tensor, self.op("Expand", self.constant(0, dtype), shape), axis=axis)
