"""Shapes that ONNX itself provides: those a model declares, and those its inference gives for a single node."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from onnx import TypeProto, checker, defs, helper, shape_inference

from ortdoctor.models.flow.amounts import Amount, exactly, some_size
from ortdoctor.models.flow.tensors import NodeStep, Tensor
from ortdoctor.models.graphs import domain_of


def from_type(kind: TypeProto, named: Callable[[str], Amount]) -> Tensor:
    """`named` gives the size of an axis that has a name, or "" for no name, in place of a number."""
    tensor = kind.tensor_type
    if not tensor.HasField("shape"):
        return Tensor(tensor.elem_type)
    dims = [exactly(dim.dim_value) if dim.dim_value > 0 else named(dim.dim_param) for dim in tensor.shape.dim]
    return Tensor(tensor.elem_type, dims)


@lru_cache(maxsize=1024)
def schema(op_type: str, opset: int, domain: str) -> defs.OpSchema | None:
    try:
        return defs.get_schema(op_type, opset, domain)
    except (defs.SchemaError, TypeError):
        return None


def infer(step: NodeStep) -> list[Tensor | None]:
    """Ask ONNX about one node. Each unknown size goes in under a name, so it is recognised where it comes out.

    Inference on the whole model would copy every outer name for each subgraph, which takes quadratic time.
    """
    node = step.node
    found = schema(node.op_type, step.opset, domain_of(node.domain))
    if found is None or not all(tensor.dtype for tensor in step.given()):
        return []
    sizes = {f"n{id(dim)}": dim for tensor in step.given() for dim in tensor.dims}
    types, constants = {}, {}
    for name, tensor in zip(node.input, step.inputs, strict=True):
        if tensor is not None:
            shape = [dim.value or f"n{id(dim)}" for dim in tensor.dims] if tensor.ranked else None
            types[name] = helper.make_tensor_type_proto(tensor.dtype, shape)
            if tensor.array is not None and tensor.values is not None:
                constants[name] = helper.make_tensor(name, tensor.dtype, tensor.array.shape, tensor.array.ravel())
    types[""] = TypeProto()
    try:
        results = shape_inference.infer_node_outputs(found, node, types, constants)
    except (shape_inference.InferenceError, checker.ValidationError, ValueError, RuntimeError):
        return []
    # A size that ONNX cannot name is still at least 1 if everything that went in was.
    low = int(all(dim.low > 0 for dim in sizes.values()))
    return [
        from_type(results[name], lambda label: sizes.get(label) or some_size(low=low)) if name in results else None
        for name in node.output
    ]
