"""A model's inputs and outputs, and whether they are what a program assumes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from onnx import TensorProto, TypeProto, ValueInfoProto, helper

from ortdoctor import words
from ortdoctor.diagnosis.detection_head import Head, heads_for_shape
from ortdoctor.errors import InputError
from ortdoctor.facts.models import Dim, Port, shape_text
from ortdoctor.findings import Cause, Finding, error, info, warning
from ortdoctor.models.expectations import Assumed
from ortdoctor.models.flow.interpreter import Flow, follow
from ortdoctor.models.graphs import weight_names
from ortdoctor.models.reading import Model

Dims = tuple[Dim, ...]


def accepts(port: Port, shape: Sequence[Dim]) -> bool:
    return port.shape is None or _fits(port.shape, shape)


def _fits(true: Sequence[Dim], assumed: Sequence[Dim]) -> bool:
    if len(true) != len(assumed):
        return False
    return all(a == b for a, b in zip(true, assumed, strict=True) if isinstance(a, int) and isinstance(b, int))


def _type_name(kind: TypeProto) -> str:
    which = kind.WhichOneof("value") or "unknown_type"
    if which in ("sequence_type", "optional_type"):
        return f"{which.removesuffix('_type')}({_type_name(getattr(kind, which).elem_type)})"
    if which != "tensor_type":
        return which.removesuffix("_type")
    if kind.tensor_type.elem_type == TensorProto.STRING:
        return "string"
    try:
        return helper.tensor_dtype_to_np_dtype(kind.tensor_type.elem_type).name
    except KeyError:
        return "unknown"


def _port(value: ValueInfoProto) -> Port:
    tensor = value.type.tensor_type
    dims = (
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in tensor.shape.dim
    )
    return Port(value.name, _type_name(value.type), tuple(dims) if tensor.HasField("shape") else None, tensor.elem_type)


def inputs(model: Model) -> list[Port]:
    """Those that a caller has to give. Old exporters list every weight as an input too."""
    weights = weight_names(model.proto.graph)
    return [_port(value) for value in model.proto.graph.input if value.name not in weights]


def outputs(model: Model) -> list[Port]:
    return [_port(value) for value in model.proto.graph.output]


def _true_shapes(model: Model, flow: Flow) -> dict[str, Dims | None]:
    """What the graph computes. ORT does not hold an output to its declared shape, so that only fills the gaps."""
    shapes = {}
    for port, tensor in zip(outputs(model), flow.main.outputs, strict=True):
        declared = port.shape if port.shape and len(port.shape) == len(tensor.dims) else [None] * len(tensor.dims)
        computed = tuple(
            said if dim.value is None else dim.value for dim, said in zip(tensor.dims, declared, strict=True)
        )
        shapes[port.name] = computed if tensor.ranked else port.shape
    return shapes


def contract_findings(model: Model, flow: Flow, expected: Mapping[str, Assumed]) -> list[Finding]:
    given, ports = inputs(model), {port.name: port for port in (*inputs(model), *outputs(model))}
    if strangers := [f"'{name}'" for name in expected if name not in ports]:
        known = words.few(f"'{name}'" for name in ports)
        raise InputError(f"The model has no input or output named {words.listing(strangers, 'or')}. It has {known}.")
    findings, shapes = [], _true_shapes(model, flow)
    for port in outputs(model):
        true = shapes[port.name]
        if port.shape and true and len(true) == len(port.shape) and not _fits(true, port.shape):
            summary = f"'{port.name}' is declared as {shape_text(port.shape)}, and computed as {shape_text(true)}."
            remedy = "Export the model again: a program that sizes its buffer by the declaration gets it wrong."
            findings.append(warning(Cause.SHAPE_MISMATCH, summary, remedy=remedy))
    bound = {port.name: expected[port.name].shape for port in given if port.name in expected}
    if bound := {name: shape for name, shape in bound.items() if accepts(ports[name], shape)}:
        shapes = _true_shapes(model, follow(model, bound))
    pictures = [bound.get(port.name, port.shape or ()) for port in given]
    sides = {size for shape in pictures if len(shape) == 4 for size in shape[1:] if isinstance(size, int)}
    for name, assumed in expected.items():
        port = ports[name]
        if name in shapes:
            findings += _of_output(port, shapes[name], assumed.shape, sides)
        elif port.shape is not None and not _fits(port.shape, assumed.shape):
            findings.append(_mismatch(port, *_filled_in(port.shape, assumed.shape)))
        if assumed.dtype and port.element and assumed.dtype != port.dtype:
            summary = f"'{name}' is {port.dtype}, not {assumed.dtype}."
            remedy = "Have the program use the model's type, or export the model with the type that it assumes."
            findings.append(error(Cause.SHAPE_MISMATCH, summary, remedy=remedy))
    return findings


def _head(shape: Sequence[Dim], sides: set[int]) -> Head | None:
    """The reading that agrees with the model's own input size if there is one, else the likeliest."""
    sizes = [size for size in shape[-2:] if isinstance(size, int)]
    heads = heads_for_shape(sizes) if len(shape) in (2, 3) else []
    return next((head for head in heads if {head.height, head.width} <= sides), heads[0] if heads else None)


def _count(shape: Sequence[Dim]) -> int | None:
    sizes = [size for size in shape if isinstance(size, int)]
    return math.prod(sizes) if len(sizes) == len(shape) else None


def _certain(true: Sequence[Dim], assumed: Sequence[Dim]) -> bool:
    """Whether every size that the program assumes is fixed in the model."""
    return all(isinstance(a, int) or b is None for a, b in zip(true, assumed, strict=True))


def _need(port: Port, shape: Sequence[Dim]) -> str:
    if (count := _count(shape)) is None:
        return shape_text(shape)
    text = f"{shape_text(shape)} is {count} values"
    if port.element not in range(TensorProto.FLOAT, TensorProto.BFLOAT16 + 1) or port.element == TensorProto.STRING:
        return text
    return f"{text}, {count * helper.tensor_dtype_to_np_dtype(port.element).itemsize} bytes as {port.dtype}"


def _of_output(port: Port, true: Dims | None, assumed: Dims, sides: set[int]) -> list[Finding]:
    if true is not None:
        assumed = _with_batch_of(true, assumed)
    if true is not None and not _fits(true, assumed):
        true, assumed = _filled_in(true, assumed)
        heads = {"true": _head(true, sides), "assumed": _head(assumed, set())}
        meanings = (f"the {which} shape means {head.describe()}" for which, head in heads.items() if head)
        return [_mismatch(port, true, assumed).with_evidence(*(f"as a detection head, {each}" for each in meanings))]
    if true is not None and _certain(true, assumed):
        return []
    summary = f"'{port.name}' is {shape_text(true)}, so it is {shape_text(assumed)} only for some inputs."
    head = _head(assumed, sides)
    evidence = [f"as a detection head, {shape_text(assumed)} means {head.describe()}"] if head else []
    remedy, flag = "Read the shape from each result in the program.", "--expect for the inputs has it worked out."
    return [info(Cause.NOT_CHECKED, summary, *evidence, remedy=remedy, at_terminal=flag)]


def _with_batch_of(true: Dims, assumed: Dims) -> Dims:
    """A program may leave out a batch of one, or add it."""
    lead = len(true) - len(assumed)
    if lead > 0 and all(size == 1 or not isinstance(size, int) for size in true[:lead]):
        return (1,) * lead + assumed
    return assumed[-lead:] if lead < 0 and set(assumed[:-lead]) <= {1, None} else assumed


def _filled_in(true: Dims, assumed: Dims) -> tuple[Dims, Dims]:
    """A free batch is whatever the program makes it, and a size that the program leaves open is the model's."""
    if len(true) != len(assumed):
        return true, assumed
    if not isinstance(true[0], int):
        true = (assumed[0], *true[1:])
    return true, tuple(size if wanted is None else wanted for size, wanted in zip(true, assumed, strict=True))


def _mismatch(port: Port, true: Dims, assumed: Dims) -> Finding:
    evidence = [f"true: {_need(port, true)}", f"assumed: {_need(port, assumed)}"]
    has, wants = _count(true), _count(assumed)
    if has is not None and wants is not None:
        if has == wants:
            evidence.append("the sizes agree and the layout does not, so the program gets wrong numbers and no error")
        else:
            victim = "the model's tensor" if wants > has else "the program's buffer"
            evidence.append(f"a copy between them runs past the end of {victim}: on a GPU, CUDA error 700")
    summary = f"'{port.name}' is {shape_text(true)}, not {shape_text(assumed)}."
    remedy = "Have the program read the shape from the model, or export the model with the shape that it assumes."
    return error(Cause.SHAPE_MISMATCH, summary, *evidence, remedy=remedy)
