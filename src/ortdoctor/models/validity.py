"""Faults in a well-formed file for which ORT refuses to load the model at all."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from onnx import TensorProto
from onnx.external_data_helper import uses_external_data

from ortdoctor.findings import Cause, Finding, error, warning
from ortdoctor.models.flow.declared import schema
from ortdoctor.models.flow.interpreter import Flow
from ortdoctor.models.flow.tensors import Body, NodeStep
from ortdoctor.models.functions import NodeNames
from ortdoctor.words import few

# Shape inference reads the values of every input of these but the first, and cannot read external data.
_READ_AT_LOAD = {"Expand", "Pad", "Reshape", "Resize", "Slice", "Split", "Squeeze", "Tile", "TopK", "Unsqueeze"}
_CAST = "A conversion to float16 often leaves this. Convert or export the model again, or add a Cast."


def validity_findings(flow: Flow, name: NodeNames) -> Iterator[Finding]:
    mixed = [
        f"{name(step.node)} gets {_type_name(clash[0])} and {_type_name(clash[1])}"
        for step in flow.steps()
        if step.op and (clash := _clash(step.op, step.opset, _input_types(step)))
    ]
    if mixed:  # Every type after the first clash is a guess, the outputs' included.
        summary = "An operator gets two types where it needs one, so ORT refuses to load the model."
        yield error(Cause.MODEL_CORRUPT, summary, mixed[0], remedy=_CAST)
    elif wrong := list(_wrongly_declared(flow.main)):
        summary = "An output is not of the type that the model declares, so ORT refuses to load the model."
        yield error(Cause.MODEL_CORRUPT, summary, *wrong[:4], remedy=_CAST)
    bodies = (flow.main, *(body for step in flow.steps() for body in step.bodies))
    if stranded := [text for body in bodies for text in _external_sizes(body, name)]:
        yield warning(
            Cause.MODEL_UNSUPPORTED,
            "Shapes or axes are stored as external data, for which ORT usually refuses to load a model.",
            f"they are read by {few(stranded)}",
            remedy="Load it with onnx.load, and save it with size_threshold=1024, which keeps small tensors inside.",
        )


def _type_name(dtype: int) -> str:
    name = TensorProto.DataType.Name(dtype).lower() if dtype in TensorProto.DataType.values() else f"type {dtype}"
    return {"float": "float32", "double": "float64"}.get(name, name)


@lru_cache(maxsize=1024)
def _clash(op: str, opset: int, dtypes: tuple[int, ...]) -> tuple[int, int] | None:
    """Two of the known types that the operator's definition gives one name, such as T."""
    found = schema(op, opset, "")
    if found is None or not found.inputs:
        return None
    formals, bound = found.inputs, dict[str, int]()
    for index, dtype in enumerate(dtypes):
        formal = formals[min(index, len(formals) - 1)]
        if dtype and formal.is_homogeneous and bound.setdefault(formal.type_str, dtype) != dtype:
            return bound[formal.type_str], dtype
    return None


def _wrongly_declared(body: Body) -> Iterator[str]:
    for value, tensor in zip(body.graph.output, body.outputs, strict=True):
        declared = value.type.tensor_type.elem_type
        if declared and tensor.dtype and declared != tensor.dtype:
            yield f"'{value.name}' is declared as {_type_name(declared)}, and computed as {_type_name(tensor.dtype)}"


def _external_sizes(body: Body, name: NodeNames) -> Iterator[str]:
    external = {tensor.name for tensor in body.graph.initializer if uses_external_data(tensor)}
    external -= {value.name for value in body.graph.input}  # One that a caller may replace is not read.
    for step in body.steps if external else ():
        read = step.node.input[1:] if step.op in _READ_AT_LOAD or step.op.startswith("Reduce") else ()
        if external.intersection(step.node.input if step.op == "ConstantOfShape" else read):
            yield name(step.node)


def _input_types(step: NodeStep) -> tuple[int, ...]:
    return tuple(tensor.dtype if tensor else 0 for tensor in step.inputs)
