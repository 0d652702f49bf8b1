"""What the interpreter knows about a tensor, a node and a graph."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper

from ortdoctor.models.flow.amounts import Amount, Scenario, exactly, some_size
from ortdoctor.models.reading import Array

# A rule raises LookupError where it lacks a fact, and the others on a node that is not valid ONNX.
CANNOT_TELL = (LookupError, ValueError, TypeError, ArithmeticError, AttributeError)
MOST_VALUES = 64
FLOATS = {TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16}
INTEGERS = {*range(TensorProto.UINT8, TensorProto.INT64 + 1), TensorProto.UINT32, TensorProto.UINT64}


class Tensor:
    """`dims` are all of its axes if `ranked`, else the leading ones. `values` holds an Amount for each element.

    `array` is the content of a constant, `step` what made it, and `outer` what a loop's input starts as.
    """

    __slots__ = ("array", "dims", "dtype", "name", "outer", "ranked", "step", "values")

    def __init__(self, dtype: int, dims: Sequence[Amount] | None = None, values: Any = None, ranked: bool = True):
        self.dtype, self.dims, self.ranked = dtype, tuple(dims or ()), ranked and dims is not None
        self.values: Array | None = None if values is None else np.asarray(values, object)
        self.name = ""
        self.array: Array | None = None
        self.step: NodeStep | None = None
        self.outer: Tensor | None = None

    @classmethod
    def holding(cls, dtype: int, values: Any) -> Tensor:
        array = np.asarray(values, object)
        return cls(dtype, [exactly(size) for size in array.shape], array if array.size <= MOST_VALUES else None)

    def like(self, dtype: int | None = None, values: Any = None) -> Tensor:
        return Tensor(self.dtype if dtype is None else dtype, self.dims, values, self.ranked)

    @property
    def rank(self) -> int:
        """Raises LookupError if it is not known, as does everything here that cannot answer."""
        if not self.ranked:
            raise LookupError("unknown rank")
        return len(self.dims)

    def from_front(self, axis: int) -> int:
        """The axis as counted from the first. It may lie beyond those that are known."""
        return axis + self.rank if axis < 0 else axis

    def axis(self, number: int) -> int:
        number = self.from_front(number)
        if not 0 <= number < len(self.dims):
            raise LookupError("no such axis")
        return number

    @property
    def gaps(self) -> list[Scenario]:
        """The scenarios in which it has no elements."""
        return list(dict.fromkeys(gap for dim in self.dims if dim.when for gap in dim.gaps))

    @property
    def varies(self) -> bool:
        """Whether a size or a value is known to follow some selection."""
        return any(amount.when for amount in self.amounts())

    def amounts(self) -> tuple[Amount, ...]:
        return self.dims if self.values is None else (*self.dims, *self.values.flat)

    def is_empty(self, scenario: Scenario) -> bool:
        return any(dim.when and dim.is_zero(scenario) for dim in self.dims)

    def has_elements(self, scenario: Scenario) -> bool:
        return self.ranked and all(dim.is_positive(scenario) for dim in self.dims)

    def fixed_shape(self) -> tuple[int, ...] | None:
        shape = tuple(dim.value for dim in self.dims)
        return shape if self.ranked and None not in shape else None  # type: ignore[return-value]

    def small_shape(self) -> tuple[int, ...] | None:
        """Its fixed shape, if it has few enough elements for their values to be followed."""
        shape = self.fixed_shape()
        return shape if shape is not None and math.prod(shape) <= MOST_VALUES else None

    @property
    def is_single(self) -> bool:
        return self.fixed_shape() in ((), (1,))

    def elements(self) -> Array:
        """Its values, with an unknown Amount for each if they are not followed."""
        if self.values is not None:
            return self.values
        if (shape := self.small_shape()) is None:
            raise LookupError("not a small tensor")
        return np.array([Amount() for _ in range(math.prod(shape))], object).reshape(shape)

    def scalar(self) -> Amount:
        return self.values.item() if self.values is not None and self.values.size == 1 else Amount()

    def integers(self) -> list[int]:
        numbers = [amount.value for amount in self.elements().flat]
        if None in numbers:
            raise LookupError("not constant")
        return numbers


def at_least(dims: Sequence[Amount], count: int) -> list[Amount]:
    """These sizes, and unknown ones after them if they are fewer than `count`."""
    return [*dims, *(some_size() for _ in range(count - len(dims)))]


class Harm(Enum):
    FAILS = "fails"  # ONNX gives the operator no result.
    REDUCES = "reduces"  # It has a result, which CUDA and older CPU builds cannot compute.
    SUSPECT = "suspect"  # Valid, and part of reported failures on GPUs.


@dataclass(frozen=True)
class Danger:
    """In `scenario`, `tensor` harms the node that reads it. `rows` is the least number that would satisfy it."""

    scenario: Scenario
    harm: Harm
    tensor: Tensor
    reason: str
    rows: int = 1


class NodeStep:
    """One node, as it was interpreted. `op` is empty for an operator outside ONNX's own domain."""

    __slots__ = ("bodies", "dangers", "inputs", "node", "op", "opset", "outputs", "selection")

    def __init__(self, node: NodeProto, op: str, opset: int, inputs: list[Tensor | None]) -> None:
        self.node, self.op, self.opset, self.inputs = node, op, opset, inputs
        self.outputs: Sequence[Tensor] = ()
        self.bodies: Sequence[Body] = ()
        self.dangers: Sequence[Danger] = ()
        self.selection: int | None = None

    def __getitem__(self, index: int) -> Tensor:
        if (tensor := self.inputs[index]) is None:
            raise LookupError("input left out")
        return tensor

    def optional(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def given(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor is not None]

    def attribute(self, name: str, default: Any = None) -> Any:
        for attribute in self.node.attribute:
            if attribute.name == name and attribute.type:  # A damaged one has no type, and so no value.
                return helper.get_attribute_value(attribute)
        return default

    def amounts(self, name: str, index: int) -> list[Amount] | None:
        """A list that is an attribute in early opsets and an input in later ones; None if it is left out."""
        if (tensor := self.optional(index)) is not None:
            return list(tensor.elements().flat)
        numbers = self.attribute(name)
        return None if numbers is None else [exactly(number) for number in np.ravel(numbers).tolist()]

    def integers(self, name: str, index: int) -> list[int] | None:
        tensor = self.optional(index)
        return self.attribute(name) if tensor is None else tensor.integers()


@dataclass
class Body:
    """A graph, as it was interpreted. It never runs in the `excluded` scenarios, thanks to the conditions round it."""

    graph: GraphProto
    inputs: list[Tensor]
    steps: list[NodeStep]
    outputs: list[Tensor]
    excluded: tuple[Scenario, ...]

    def excludes(self, scenario: Scenario) -> bool:
        return any(known <= scenario for known in self.excluded)
