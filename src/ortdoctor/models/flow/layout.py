"""Operators that measure, move or make elements, whose output sizes are arithmetic on their inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from onnx import TensorProto, numpy_helper

from ortdoctor.models.flow import amounts as am
from ortdoctor.models.flow.amounts import ONE, Amount, exactly
from ortdoctor.models.flow.arithmetic import broadcast_dims
from ortdoctor.models.flow.tensors import FLOATS, NodeStep, Tensor, at_least

INT64 = TensorProto.INT64


def _rearranged(source: Tensor, dims: Sequence[Amount], ranked: bool = True) -> Tensor:
    result = Tensor(source.dtype, dims, ranked=ranked)
    if source.values is not None and (shape := result.small_shape()) is not None:
        result.values = source.values.reshape(shape)
    return result


def _replaced(source: Tensor, sizes: dict[int, Amount], dtype: int | None = None) -> Tensor:
    dims = [sizes.get(axis, dim) for axis, dim in enumerate(source.dims)]
    return Tensor(dtype or source.dtype, dims, ranked=source.ranked)


def shape(step: NodeStep) -> Tensor:
    if not step[0].ranked:
        return Tensor(INT64, [am.some_size()])
    return Tensor.holding(INT64, step[0].dims[step.attribute("start", 0) : step.attribute("end")])


def size(step: NodeStep) -> Tensor:
    return Tensor.holding(INT64, am.product(step[0].dims) if step[0].ranked else am.some_size(step[0].gaps))


def reshape(step: NodeStep) -> Tensor:
    """Where a computed 0 would copy an axis, this gives the size that was meant; the hazard rules report it."""
    source, dims, copies = step[0], list(step[1].elements().flat), not step.attribute("allowzero")
    for axis, dim in enumerate(dims):
        if dim.value == 0 and copies:
            dims[axis] = source.dims[axis] if axis < len(source.dims) else am.some_size()
    wild = [axis for axis, dim in enumerate(dims) if dim.value == -1]
    if not wild and len(unsure := [axis for axis, dim in enumerate(dims) if dim.low < 0 and not dim.when]) == 1:
        wild = unsure  # Whatever it is, it has to make the sizes agree.
    dims = [am.as_size(dim) for dim in dims]
    if wild:
        others = [dim for axis, dim in enumerate(dims) if axis != wild[0]]
        dims[wild[0]] = am.cancel(source.dims if source.ranked else [*source.dims, am.some_size()], others)
    return _rearranged(source, dims)


def flatten(step: NodeStep) -> Tensor:
    source = step[0]
    axis = source.from_front(step.attribute("axis", 1))
    if not source.ranked:
        front = am.product([*source.dims, am.some_size()][:axis])
        return Tensor(source.dtype, [front, am.product([*source.dims[axis:], am.some_size()])])
    return _rearranged(source, [am.product(source.dims[:axis]), am.product(source.dims[axis:])])


def squeeze(step: NodeStep) -> Tensor:
    source, axes = step[0], step.integers("axes", 1)
    if not axes:  # An axis of unknown size is taken to stay.
        return _rearranged(source, [dim for dim in source.dims if dim.value != 1], source.ranked)
    gone = set(map(source.from_front, axes))
    return _rearranged(source, [dim for axis, dim in enumerate(source.dims) if axis not in gone], source.ranked)


def unsqueeze(step: NodeStep) -> Tensor:
    source, axes = step[0], step.integers("axes", 1) or []
    dims = list(source.dims)
    for axis in sorted(axis + source.rank + len(axes) if axis < 0 else axis for axis in axes):
        if axis <= len(dims):
            dims.insert(axis, ONE)
    return _rearranged(source, dims, source.ranked)


def transpose(step: NodeStep) -> Tensor:
    source = step[0]
    order = step.attribute("perm") or list(range(source.rank))[::-1]
    dims = at_least(source.dims, len(order))
    values = None if source.values is None else source.values.transpose(order)
    return Tensor(source.dtype, [dims[axis] for axis in order], values)


def concat(step: NodeStep) -> Tensor:
    parts = step.given()
    model = max(parts, key=lambda part: (part.ranked, len(part.dims)))
    axis = model.from_front(step.attribute("axis"))
    dims = []
    for index in range(len(model.dims)):
        column = [part.dims[index] if index < len(part.dims) else am.some_size() for part in parts]
        best = max(column, key=lambda dim: (bool(dim.when), dim.value is not None))
        dims.append(reduce(am.add, column) if index == axis else best)
    result = Tensor(model.dtype, dims, ranked=model.ranked)
    if result.small_shape() is not None and any(part.values is not None for part in parts):
        result.values = np.concatenate([part.elements() for part in parts], axis)
    return result


def gather(step: NodeStep) -> Tensor:
    source, indices = step[0], step[1]
    axis = source.from_front(step.attribute("axis", 0))
    if source.step and source.step.op == "Shape" and not source.step[0].ranked and not source.step.node.attribute:
        known, index = source.step[0].dims, indices.scalar().value
        if index is not None and 0 <= index < len(known):
            return indices.like(INT64, np.full([1] * indices.rank, known[index], object))
    front = at_least(source.dims[:axis], axis)
    back = source.dims[axis + 1 :] if indices.ranked else ()
    result = Tensor(source.dtype, [*front, *indices.dims, *back], ranked=source.ranked and indices.ranked)
    if source.values is not None and indices.values is not None and result.small_shape() is not None:
        positions = [amount.value for amount in indices.values.flat]
        if None not in positions:
            chosen = np.array(positions, np.int64).reshape(indices.values.shape)
            result.values = np.asarray(np.take(source.values, chosen, axis), object)
    return result


def slice_(step: NodeStep) -> Tensor:
    source, starts, ends = step[0], step.amounts("starts", 1) or [], step.amounts("ends", 2) or []
    axes = step.integers("axes", 3) or range(len(starts))
    strides = step.integers("steps", 4) or [1] * len(starts)
    sizes, cuts = {}, [slice(None)] * len(source.dims)
    for axis, start, end, stride in zip(axes, starts, ends, strides, strict=True):
        if source.ranked or axis < len(source.dims):
            axis = source.axis(axis)
            sizes[axis] = am.slice_length(source.dims[axis], start, end, stride)
            cuts[axis] = slice(start.value, end.value, stride)
    result = _replaced(source, sizes)
    if source.values is not None and all(limit.value is not None for limit in (*starts, *ends)):
        result.values = source.values[tuple(cuts)]
    return result


def split(step: NodeStep) -> list[Tensor]:
    source, count = step[0], len(step.node.output)
    axis = source.axis(step.attribute("axis", 0))
    whole, sizes = source.dims[axis], step.amounts("split", 1)
    if not sizes:
        part = am.rounded(am.divide(whole, exactly(count)), math.ceil)
        sizes = [part] * (count - 1) + [am.subtract(whole, am.multiply(part, exactly(count - 1)))]
    results = [_replaced(source, {axis: am.as_size(part)}) for part in sizes]
    if source.values is not None and None not in (lengths := [part.value for part in sizes]):
        pieces = np.split(source.values, np.cumsum(np.array(lengths))[:-1], axis)
        for result, values in zip(results, pieces, strict=True):
            result.values = values
    return results


def expand(step: NodeStep) -> Tensor:
    source, target = step[0], [am.as_size(dim) for dim in step[1].elements().flat]
    result = Tensor(source.dtype, broadcast_dims([source.dims if source.ranked else [], target]))
    if source.values is not None and (fixed := result.small_shape()) is not None:
        result.values = np.broadcast_to(source.values, fixed)
    return result


def constant_of_shape(step: NodeStep) -> Tensor:
    value = step.attribute("value")
    result = Tensor(value.data_type if value else TensorProto.FLOAT, [am.as_size(n) for n in step[0].elements().flat])
    if (fixed := result.small_shape()) is not None and not (value and value.external_data):
        result.values = np.full(fixed, exactly(numpy_helper.to_array(value).item() if value else 0), object)
    return result


def tile(step: NodeStep) -> Tensor:
    repeats = [am.as_size(count) for count in step[1].elements().flat]
    dims = at_least(step[0].dims, len(repeats))
    return Tensor(step[0].dtype, [am.multiply(dim, count) for dim, count in zip(dims, repeats, strict=True)])


def range_(step: NodeStep) -> Tensor:
    start, limit, delta = (step[index].scalar() for index in range(3))
    length = am.divide(am.subtract(limit, start), delta)
    if delta.value != 1 or step[0].dtype in FLOATS:
        length = am.rounded(length, math.ceil)
    return Tensor(step[0].dtype, [am.as_size(length)])


def pad_widths(step: NodeStep) -> dict[int, tuple[Amount, Amount]]:
    pads = step.amounts("pads", 1) or []
    half = len(pads) // 2
    axes = step.integers("axes", 3) or range(half)
    return {step[0].axis(axis): (pads[index], pads[half + index]) for index, axis in enumerate(axes)}


def pad(step: NodeStep) -> Tensor:
    dims = step[0].dims
    sizes = {axis: am.add(am.add(dims[axis], before), after) for axis, (before, after) in pad_widths(step).items()}
    return _replaced(step[0], {axis: am.as_size(total) for axis, total in sizes.items()})


def top_k(step: NodeStep) -> list[Tensor]:
    sizes = {step[0].axis(step.attribute("axis", -1)): am.as_size((step.amounts("k", 1) or [Amount()])[0])}
    return [_replaced(step[0], sizes), _replaced(step[0], sizes, INT64)]


def resize(step: NodeStep) -> Tensor:
    source, explicit = step[0], step.optional(3)
    axes = [source.axis(axis) for axis in step.attribute("axes") or range(source.rank)]
    if explicit is not None and explicit.fixed_shape() != (0,):
        sizes = list(explicit.elements().flat)
        if step.attribute("keep_aspect_ratio_policy", b"stretch") != b"stretch":
            sizes = [am.some_size(size.gaps) for size in sizes]
    else:
        scales = step.amounts("scales", 2 if step.op == "Resize" and step.opset >= 11 else 1) or []
        sizes = [
            source.dims[axis] if scale.value == 1 else am.rounded(am.multiply(source.dims[axis], scale), math.floor)
            for axis, scale in zip(axes, scales, strict=True)
        ]
    return _replaced(source, {axis: am.as_size(size) for axis, size in zip(axes, sizes, strict=True)})


def roi_align(step: NodeStep) -> Tensor:
    count = max((*step[1].dims[:1], *step[2].dims[:1], am.some_size()), key=lambda dim: bool(dim.when))
    channels = step[0].dims[1] if len(step[0].dims) > 1 else am.some_size()
    height, width = (exactly(step.attribute(name, 1)) for name in ("output_height", "output_width"))
    return Tensor(step[0].dtype, [count, channels, height, width])


def gather_nd(step: NodeStep) -> Tensor:
    source, indices = step[0], step[1]
    depth = indices.dims[indices.axis(-1)].value
    rest = () if depth is None else source.dims[step.attribute("batch_dims", 0) + depth :]
    return Tensor(source.dtype, [*indices.dims[:-1], *rest], ranked=source.ranked and depth is not None)


def unique(step: NodeStep) -> list[Tensor]:
    source, axis = step[0], step.attribute("axis")
    whole = am.product(source.dims) if axis is None else source.dims[source.axis(axis)]
    count = am.some_size(whole.gaps, min(whole.low, 1))
    values = Tensor(source.dtype, [count]) if axis is None else _replaced(source, {source.axis(axis): count})
    return [values, Tensor(INT64, [count]), Tensor(INT64, [whole]), Tensor(INT64, [count])]


RULES: dict[str, Callable[[NodeStep], Tensor | list[Tensor]]] = {
    "Concat": concat,
    "ConstantOfShape": constant_of_shape,
    "Expand": expand,
    "Flatten": flatten,
    "Gather": gather,
    "GatherElements": lambda step: step[1].like(step[0].dtype),
    "GatherND": gather_nd,
    "Pad": pad,
    "Range": range_,
    "Reshape": reshape,
    "Resize": resize,
    "RoiAlign": roi_align,
    "Shape": shape,
    "Size": size,
    "Slice": slice_,
    "Split": split,
    "Squeeze": squeeze,
    "Tile": tile,
    "TopK": top_k,
    "Transpose": transpose,
    "Unique": unique,
    "Unsqueeze": unsqueeze,
    "Upsample": resize,
}
