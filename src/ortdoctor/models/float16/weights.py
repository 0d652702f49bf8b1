"""Finds the weights that overflowed when the model was converted. They are infinite in float32 too."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import numpy_helper
from onnx.external_data_helper import uses_external_data

from ortdoctor.facts.model_faults import Float16Overflow
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.models import external_data
from ortdoctor.models.float16.probes import LARGEST
from ortdoctor.models.float16.twin import Twin, count_spoilt
from ortdoctor.models.float16.widening import stored_halves
from ortdoctor.models.graphs import all_nodes, named
from ortdoctor.models.reading import Array, Model
from ortdoctor.words import few

_PRODUCTS = ("MatMul", "Gemm", "Conv", "ConvTranspose", "Einsum", "Mul")  # What these read is no mask and no bound.
_CONVERT_AGAIN = (
    "Its true values are lost, so no copy of this file can be right. Use the model's float32 form, "
    "or convert that again with that node on the converter's block list."
)


def infinite_weight(twin: Twin) -> tuple[Float16Overflow, Finding] | None:
    """Only if the results have fewer NaN and infinite values once such weights are finite."""
    if not (spoilt := count_spoilt(twin.outputs, with_masks=True)):
        return None
    readers = {name: node for node in reversed(list(all_nodes(twin.bench.model))) for name in node.input}
    stored = _stored_values(twin.bench.original)
    infinite = [name for name, values in stored if name in readers and np.isinf(values).any()]
    factors = [name for name in infinite if readers[name].op_type in _PRODUCTS]
    suspects = factors or infinite
    if not factors:
        spoilt = count_spoilt(twin.outputs, with_masks=False)
    if not (suspects and spoilt):
        return None
    bounded = twin.run_with_finite(suspects)
    if bounded.failure or count_spoilt(bounded.values, with_masks=bool(factors)) >= spoilt:
        return None
    first, reader = suspects[0], readers[suspects[0]]
    summary = f"The weight '{first}' holds infinite values, as any beyond {LARGEST} become in float16."
    evidence = [f"it is read by {twin.bench.name(reader)}", "that makes results NaN or infinite, on every provider"]
    if suspects[1:]:
        evidence.append(f"such values are also in {few([repr(name) for name in suspects[1:]])}")
    finding = error(Cause.FLOAT16_OVERFLOW, summary, *evidence, remedy=_CONVERT_AGAIN)
    return Float16Overflow(first, named(reader), None), finding


def _stored_values(model: Model) -> Iterator[tuple[str, Array]]:
    """One at a time."""
    for name, tensor in stored_halves(model.proto):
        if uses_external_data(tensor):
            yield name, np.frombuffer(external_data.read_stored(model.path, tensor) or b"", "<f2")
        else:
            yield name, numpy_helper.to_array(tensor)
