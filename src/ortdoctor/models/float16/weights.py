"""Finds the weights that overflowed when the model was converted. They are infinite in float32 too."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.external_data_helper import uses_external_data

from ortdoctor.facts.model_faults import Float16Overflow
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.models import external_data
from ortdoctor.models.bench import Values, opened
from ortdoctor.models.float16.probes import LARGEST
from ortdoctor.models.float16.twin import Twin
from ortdoctor.models.graphs import all_graphs, all_nodes, named
from ortdoctor.models.reading import Array, Model
from ortdoctor.words import few

_PRODUCTS = ("MatMul", "Gemm", "Conv", "ConvTranspose", "Einsum", "Mul")  # What these read is no mask and no bound.
_CONVERT_AGAIN = (
    "Its true values are lost, so no copy of this file can be right. Use the model's float32 form, "
    "or convert that again with that node on the converter's block list."
)


def infinite_weight(twin: Twin) -> tuple[Float16Overflow, Finding] | None:
    """Only if the results have fewer NaN and infinite values once such weights are finite."""
    if not (spoilt := _count_spoilt(twin.outputs, with_masks=True)):
        return None
    readers = {name: node for node in reversed(list(all_nodes(twin.bench.model))) for name in node.input}
    stored = _stored_halves(twin.bench.original)
    infinite = [name for name, values in stored if name in readers and np.isinf(values).any()]
    factors = [name for name in infinite if readers[name].op_type in _PRODUCTS]
    suspects = factors or infinite
    if not factors:
        spoilt = _count_spoilt(twin.outputs, with_masks=False)
    if not (suspects and spoilt):
        return None
    bounded = twin.run_with_finite(suspects)
    if bounded.failure or _count_spoilt(bounded.values, with_masks=bool(factors)) >= spoilt:
        return None
    first, reader = suspects[0], readers[suspects[0]]
    summary = f"The weight '{first}' holds infinite values, as any beyond {LARGEST} become in float16."
    evidence = [f"it is read by {twin.bench.name(reader)}", "that makes results NaN or infinite, on every provider"]
    if suspects[1:]:
        evidence.append(f"such values are also in {few([repr(name) for name in suspects[1:]])}")
    finding = error(Cause.FLOAT16_OVERFLOW, summary, *evidence, remedy=_CONVERT_AGAIN)
    return Float16Overflow(first, named(reader), None), finding


def _count_spoilt(outputs: Values, *, with_masks: bool) -> int:
    """Minus infinity may be a mask that is meant."""
    floats = (array for array in map(opened, outputs.values()) if array.dtype.kind == "f")
    return sum(int(np.count_nonzero(~np.isfinite(array) if with_masks else ~(array < np.inf))) for array in floats)


def _stored_halves(model: Model) -> Iterator[tuple[str, Array]]:
    """One at a time."""
    stored = [(tensor.name, tensor) for graph in all_graphs(model.proto) for tensor in graph.initializer]
    constants = (node for node in all_nodes(model.proto) if node.op_type == "Constant")
    stored += ((name, attribute.t) for node in constants for name in node.output for attribute in node.attribute)
    for name, tensor in stored:
        if tensor.data_type != TensorProto.FLOAT16:
            continue
        if uses_external_data(tensor):
            yield name, np.frombuffer(external_data.read_stored(model.path, tensor) or b"", "<f2")
        else:
            yield name, numpy_helper.to_array(tensor)
