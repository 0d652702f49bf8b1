"""Operators that compute on elements. Small tensors keep their values, since that is how graphs calculate shapes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from onnx import TensorProto

from ortdoctor.models.flow import amounts as am
from ortdoctor.models.flow.amounts import ONE, ZERO, Amount
from ortdoctor.models.flow.tensors import FLOATS, INTEGERS, NodeStep, Tensor


def _folding(rule: Callable[[Amount, Amount], Amount]) -> Callable[..., Amount]:
    return lambda *terms: reduce(rule, terms)


_COMPARISONS: dict[str, Callable[..., Amount]] = {
    "Greater": am.greater,
    "Less": lambda a, b: am.greater(b, a),
    "GreaterOrEqual": lambda a, b: am.negate(am.greater(b, a)),
    "LessOrEqual": lambda a, b: am.negate(am.greater(a, b)),
    "Equal": am.equal,
    "And": lambda a, b: am.minimum(am.truth(a), am.truth(b)),
    "Or": lambda a, b: am.maximum(am.truth(a), am.truth(b)),
    "Xor": lambda a, b: am.negate(am.equal(a, b)),
    "Not": am.negate,
}
_CALCULATIONS: dict[str, Callable[..., Amount]] = {
    "Add": am.add,
    "Sub": am.subtract,
    "Mul": am.multiply,
    "Div": am.divide,
    "Sum": _folding(am.add),
    "Min": _folding(am.minimum),
    "Max": _folding(am.maximum),
    "Where": am.choose,
    "Neg": lambda a: am.subtract(ZERO, a),
    "Abs": lambda a: a if a.low >= 0 else am.maximum(a, am.subtract(ZERO, a)),
    "Relu": am.as_size,
    "Sign": lambda a: am.subtract(am.greater(a, ZERO), am.greater(ZERO, a)),
    "Floor": lambda a: am.rounded(a, math.floor),
    "Ceil": lambda a: am.rounded(a, math.ceil),
    "Round": lambda a: am.rounded(a, round),
    "Mod": lambda a, b: am.combine(_remainder, a, b),
}
_FOLDS = {"ReduceSum": am.add, "ReduceProd": am.multiply, "ReduceMin": am.minimum, "ReduceMax": am.maximum}
REDUCTIONS = {*_FOLDS, "ReduceMean", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare"}
_OTHER_BROADCASTS = {"Pow", "Mean", "PRelu", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}
_SAME_SHAPE = {
    *("Sigmoid", "Tanh", "Exp", "Log", "Sqrt", "Erf", "Reciprocal", "LeakyRelu", "Gelu", "Elu", "Selu", "Mish"),
    *("HardSigmoid", "HardSwish", "Softplus", "Softsign", "Softmax", "LogSoftmax", "Sin", "Cos", "CumSum", "Trilu"),
    *("ScatterND", "ScatterElements", "Scatter", "InstanceNormalization", "GroupNormalization", "LpNormalization"),
    "MeanVarianceNormalization",
}


def _remainder(x: am.Bounds, y: am.Bounds) -> am.Bounds:
    if x[0] < 0 or y[0] <= 0:
        return -am.INF, am.INF
    return (x[0] % y[0],) * 2 if x[0] == x[1] and y[0] == y[1] else (0, min(x[1], y[1]))


def broadcast_dims(shapes: Sequence[Sequence[Amount]]) -> list[Amount]:
    columns = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=ONE)
    return [reduce(am.broadcast, column) for column in columns][::-1]


def elementwise(step: NodeStep) -> Tensor:
    operands = step.given()
    typed = operands[1] if step.op == "Where" else operands[0]
    dtype = TensorProto.BOOL if step.op in _COMPARISONS else typed.dtype
    if unranked := [operand for operand in operands if not operand.ranked]:
        # Its leading axes stay where they are unless the other operand has more, which would be unusual.
        return unranked[0].like(dtype)
    result = Tensor(dtype, broadcast_dims([operand.dims for operand in operands]))
    rule = _COMPARISONS.get(step.op) or _CALCULATIONS.get(step.op)
    followed = [operand.values is not None for operand in operands]
    if not rule or not any(followed) or (shape := result.small_shape()) is None or math.prod(shape) <= 0:
        return result
    if all(followed) or any(operand.varies for operand in operands):
        values = [rule(*group) for group in np.broadcast(*(operand.elements() for operand in operands))]
        if step.op == "Div" and dtype in INTEGERS:
            values = [am.rounded(value) for value in values]
        result.values = np.array(values, object).reshape(shape)
    return result


def _mapped(source: Tensor, dtype: int, rule: Callable[[Amount], Amount]) -> Tensor:
    return source.like(dtype, None if source.values is None else np.frompyfunc(rule, 1, 1)(source.values))


def cast(step: NodeStep) -> Tensor:
    source, dtype = step[0], step[1].dtype if step.op == "CastLike" else int(step.attribute("to"))
    if dtype == TensorProto.BOOL:
        return _mapped(source, dtype, am.truth)
    if source.dtype in FLOATS and dtype in INTEGERS:
        return _mapped(source, dtype, am.rounded)
    return source.like(dtype, source.values)


def clip(step: NodeStep) -> Tensor:
    low, high = step.amounts("min", 1) or [am.exactly(-am.INF)], step.amounts("max", 2) or [am.exactly(am.INF)]
    return _mapped(step[0], step[0].dtype, lambda value: am.minimum(am.maximum(value, low[0]), high[0]))


def reduced_axes(step: NodeStep) -> list[int]:
    if step.op in ("ArgMax", "ArgMin"):
        return [step[0].axis(step.attribute("axis", 0))]
    if axes := step.integers("axes", 1):
        return [step[0].axis(axis) for axis in axes]
    return [] if step.attribute("noop_with_empty_axes") else list(range(len(step[0].dims)))


def reduction(step: NodeStep) -> Tensor:
    source, axes, keep = step[0], reduced_axes(step), step.attribute("keepdims", 1)
    dims = [ONE if axis in axes else dim for axis, dim in enumerate(source.dims) if keep or axis not in axes]
    dtype = source.dtype if step.op in REDUCTIONS else TensorProto.INT64
    everything = step.op in REDUCTIONS and not step.integers("axes", 1) and not step.attribute("noop_with_empty_axes")
    result = Tensor(dtype, dims, ranked=source.ranked or (everything and not keep))
    if step.op in _FOLDS and source.values is not None and source.values.size and len(axes) == source.rank:
        result.values = np.full([1] * len(dims), reduce(_FOLDS[step.op], source.values.flat), object)
    return result


RULES: dict[str, Callable[[NodeStep], Tensor | list[Tensor]]] = {
    **dict.fromkeys((*_COMPARISONS, *_CALCULATIONS, *_OTHER_BROADCASTS), elementwise),
    **dict.fromkeys((*REDUCTIONS, "ArgMax", "ArgMin"), reduction),
    **dict.fromkeys(_SAME_SHAPE, lambda step: step[0].like()),
    "Identity": lambda step: step[0].like(values=step[0].values),
    "Cast": cast,
    "CastLike": cast,
    "Clip": clip,
}
