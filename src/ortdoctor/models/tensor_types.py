"""The type of each tensor in a model, including those behind an operator that ONNX itself does not know."""

from __future__ import annotations

from onnx import ModelProto, NodeProto, TensorProto, TypeProto, checker, helper, shape_inference

from ortdoctor.models.flow.declared import schema
from ortdoctor.models.flow.tensors import FLOATS
from ortdoctor.models.graphs import all_graphs, all_nodes, all_tensors, domain_of, opsets

Types = dict[str, TypeProto]
TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")


def element(kind: TypeProto | None) -> int:
    """ONNX's number for the type of a tensor, or of those in a sequence. It is 0 where that is not known."""
    if kind is None:
        return 0
    holder = kind.WhichOneof("value")
    if holder in ("sequence_type", "optional_type"):
        return element(getattr(kind, holder).elem_type)
    return int(kind.tensor_type.elem_type)


def is_tensor(kind: TypeProto | None) -> bool:
    return kind is None or kind.WhichOneof("value") in (None, "tensor_type")


def element_types(model: ModelProto) -> set[int]:
    """Every type comes from a stored tensor, an input or a node that names it. An output may declare one too."""
    types = {tensor.data_type for tensor in all_tensors(model)}
    types |= {element(value.type) for value in (*model.graph.input, *model.graph.output)}
    return types | {each.i for node in all_nodes(model) for each in node.attribute if each.name in TYPE_ATTRIBUTES}


def uses_float16(model: ModelProto) -> bool:
    return TensorProto.FLOAT16 in element_types(model)


def tensor_types(model: ModelProto) -> Types:
    """The model is copied on the way, so its weights should be external."""
    try:
        inferred = shape_inference.infer_shapes(model)
    except (shape_inference.InferenceError, checker.ValidationError, ValueError, RuntimeError):
        inferred = model
    types: Types = {}
    for graph in all_graphs(inferred):
        for value in (*graph.value_info, *graph.input, *graph.output):
            if element(value.type) or not is_tensor(value.type):
                types[value.name] = value.type
        for tensor in graph.initializer:
            types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
    versions = opsets(model)
    for node in all_nodes(model):
        for index, name in enumerate(node.output):
            if name and name not in types and (found := _follows(node, index, types, versions)):
                types[name] = helper.make_tensor_type_proto(found, None)
    return types


def _follows(node: NodeProto, index: int, types: Types, versions: dict[str, int]) -> int:
    """The type of an output, from those of the node's inputs."""
    given = [element(types.get(name)) for name in node.input]
    stated = [attribute.i for attribute in node.attribute if attribute.name in ("to", "dtype")]
    domain = domain_of(node.domain)
    known = schema(node.op_type, versions.get(domain, 1), domain)
    if stated:
        return int(stated[0])
    if known is None:  # ORT's own operators, such as Attention, give the floats that they get.
        quantizes = node.op_type.startswith(("Q", "DynamicQuantizeLinear"))
        return 0 if quantizes or index else next((kind for kind in given if kind in FLOATS), 0)
    if not known.inputs or not known.outputs:
        return 0
    output = known.outputs[min(index, len(known.outputs) - 1)]
    formals = (known.inputs[min(place, len(known.inputs) - 1)] for place in range(len(given)))
    alike = (kind for kind, formal in zip(given, formals, strict=True) if formal.type_str == output.type_str)
    return next(filter(None, alike), 0) if output.is_homogeneous else 0
