"""Which operators are harmed by an empty tensor, or by a count of zero."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from ortdoctor.models.flow.amounts import Scenario
from ortdoctor.models.flow.arithmetic import REDUCTIONS, reduced_axes
from ortdoctor.models.flow.layout import pad_widths
from ortdoctor.models.flow.tensors import CANNOT_TELL, INTEGERS, Danger, Harm, NodeStep, Tensor

# Valid ONNX, but named in reports of TensorRT 8.6's shape-graph division by zero and of cuDNN's BAD_PARAM.
_SUSPECTS = {"RoiAlign", "ConvTranspose", "Resize", "Upsample", "MatMul", "Gemm", "Tile", "ScatterND"}


def _along(tensor: Tensor, axes: Iterable[int]) -> Iterator[tuple[int, Scenario]]:
    for axis in map(tensor.axis, axes):
        for scenario in tensor.dims[axis].gaps:
            yield axis, scenario


def _reshape(step: NodeStep) -> Iterator[Danger]:
    source, target = step[0], list(step[1].elements().flat)
    copies, wild = not step.attribute("allowzero"), any(dim.value == -1 for dim in target)
    for scenario in dict.fromkeys([*source.gaps, *(gap for dim in target for gap in dim.gaps)]):
        reason, zeros, unsure = "", 0, False
        for axis, dim in enumerate(target):
            if not dim.is_zero(scenario):
                continue
            copied = source.dims[axis] if axis < len(source.dims) else None
            if not copies or (copied and copied.is_zero(scenario)):
                zeros += 1
            elif dim.when and (copied.is_positive(scenario) if copied else source.ranked):
                reason = f"the count of 0 at position {axis} of the new shape is read as 'copy that axis of the input'"
            elif not (copied and copied.is_positive(scenario)):
                unsure = True
        filled = all(dim.is_positive(scenario) or dim.value == 0 for dim in target)
        if wild and zeros:
            reason = "the -1 in the new shape stands beside a 0, so it has no single value"
        elif filled and not (zeros or unsure or reason) and source.is_empty(scenario):
            reason = "the new shape needs elements, and there are none"
        if reason:
            yield Danger(scenario, Harm.FAILS, source if source.is_empty(scenario) else step[1], reason)


def _division(step: NodeStep) -> Iterator[Danger]:
    divisor = step[2] if step.op == "Range" else step[1]
    if divisor.values is not None and (divisor.dtype in INTEGERS or step.op == "Range"):
        for scenario in dict.fromkeys(gap for value in divisor.values.flat for gap in value.gaps):
            yield Danger(scenario, Harm.FAILS, divisor, "it is an integer division by zero")


def _reduction(step: NodeStep) -> Iterator[Danger]:
    for axis, scenario in _along(step[0], reduced_axes(step)):
        if step.op in REDUCTIONS:
            reason = f"it reduces over the empty axis {axis}, which fails on CUDA, and on the CPU before ORT 1.17"
            yield Danger(scenario, Harm.REDUCES, step[0], reason)
        else:
            yield Danger(scenario, Harm.FAILS, step[0], f"it has to pick an element of the empty axis {axis}")


def _top_k(step: NodeStep) -> Iterator[Danger]:
    (count,), given = step.amounts("k", 1) or [], step.optional(1)
    from_caller = given is not None and given.step is None
    for axis, scenario in _along(step[0], [step.attribute("axis", -1)]):
        if count.is_positive(scenario) or (from_caller and count.value is None):
            rows = 1 if count.when else count.value or 1
            yield Danger(scenario, Harm.FAILS, step[0], f"it takes the top {rows} of the empty axis {axis}", rows)


def _gather(step: NodeStep) -> Iterator[Danger]:
    source, indices = step[0], step[1]
    first, depth = step.attribute("axis", 0), 1
    if step.op == "GatherND":
        first, depth = step.attribute("batch_dims", 0), indices.dims[indices.axis(-1)].value or 1
    for axis, scenario in _along(source, range(first, first + depth)):
        if indices.has_elements(scenario):
            rows = 1
            if indices.array is not None and step.op != "GatherND":
                rows = max(int(indices.array.max()) + 1, -int(indices.array.min()))
            yield Danger(scenario, Harm.FAILS, source, f"it indexes into the empty axis {axis}", rows)


def _squeeze(step: NodeStep) -> Iterator[Danger]:
    for axis, scenario in _along(step[0], step.integers("axes", 1) or []):
        yield Danger(scenario, Harm.FAILS, step[0], f"it removes axis {axis}, whose size is 0 and not 1")


def _split(step: NodeStep) -> Iterator[Danger]:
    sizes = step.amounts("split", 1) or []
    for axis, scenario in _along(step[0], [step.attribute("axis", 0)]):
        if rows := int(sum(max(size.at(scenario)[0], 0) for size in sizes)):
            yield Danger(scenario, Harm.FAILS, step[0], f"it cuts {rows} rows from the empty axis {axis}", rows)


def _pad(step: NodeStep) -> Iterator[Danger]:
    mode = step.attribute("mode", b"constant").decode(errors="replace")
    if mode != "constant":
        widths = pad_widths(step)
        for axis, scenario in _along(step[0], widths):
            if widest := int(max(0, *(width.at(scenario)[0] for width in widths[axis]))):
                reason = f"its '{mode}' mode copies from the empty axis {axis}"
                yield Danger(scenario, Harm.FAILS, step[0], reason, widest + 1 if mode == "reflect" else 1)


def _window(step: NodeStep) -> Iterator[Danger]:
    """A convolution or a pooling takes a batch of zero, but no other empty axis."""
    kernel = step.attribute("kernel_shape", []) if step.op != "ConvTranspose" else []
    padded = any(step.attribute("pads", [])) or b"SAME" in step.attribute("auto_pad", b"")
    for axis, scenario in _along(step[0], range(1, 2 if padded and step.op == "Conv" else len(step[0].dims))):
        rows = kernel[axis - 2] if 2 <= axis < len(kernel) + 2 and not padded else 1
        yield Danger(scenario, Harm.FAILS, step[0], f"only its batch may be empty, and here axis {axis} is", rows)


def _needed_axes(step: NodeStep) -> Iterator[Danger]:
    """Operators that ORT's CPU provider was seen to refuse, or to crash in, when one of these axes is empty."""
    tensor = step[0]
    axes: Iterable[int]
    if step.op == "LayerNormalization":
        axes = range(tensor.axis(step.attribute("axis", -1)), tensor.rank)
    elif step.op == "Unique":
        axes = [axis for axis in range(tensor.rank) if axis != tensor.axis(step.attribute("axis"))]
    elif step.op == "Scan":
        tensor, axes = step[len(step.inputs) - 1], step.attribute("scan_input_axes", [0])[-1:]
    else:
        axes = [0 if step.attribute("layout") else 1]
    for axis, scenario in _along(tensor, axes):
        yield Danger(scenario, Harm.FAILS, tensor, f"it cannot work with the empty axis {axis}")


def _einsum(step: NodeStep) -> Iterator[Danger]:
    terms = step.attribute("equation").decode().replace(" ", "").partition("->")[0].split(",")
    for term, tensor in zip(terms, step.given(), strict=True):
        shared = [axis for axis, label in enumerate(term.partition(".")[0]) if sum(label in x for x in terms) > 1]
        for axis, scenario in _along(tensor, shared):
            yield Danger(scenario, Harm.FAILS, tensor, f"its operands share the empty axis {axis}, which crashes ORT")


def _resize(step: NodeStep) -> Iterator[Danger]:
    for axis, scenario in _along(step[0], range(len(step[0].dims))):
        if step.outputs[0].dims[axis].is_positive(scenario):
            yield Danger(scenario, Harm.FAILS, step[0], f"it has to make elements out of the empty axis {axis}")


_RULES: dict[str, Callable[[NodeStep], Iterator[Danger]]] = {
    **dict.fromkeys((*REDUCTIONS, "ArgMax", "ArgMin"), _reduction),
    **dict.fromkeys(("Div", "Mod", "Range"), _division),
    **dict.fromkeys(("Gather", "GatherElements", "GatherND"), _gather),
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool"), _window),
    **dict.fromkeys(("Conv", "ConvTranspose", "GridSample"), _window),
    **dict.fromkeys(("LayerNormalization", "LSTM", "Scan", "Unique"), _needed_axes),
    "Einsum": _einsum,
    "Pad": _pad,
    "Reshape": _reshape,
    "Resize": _resize,
    "Split": _split,
    "Squeeze": _squeeze,
    "TopK": _top_k,
}
EXPOSED = {*_RULES, *_SUSPECTS}


def dangers(step: NodeStep) -> list[Danger]:
    """At most one for each scenario, the worst."""
    found: dict[Scenario, Danger] = {}
    if step.op in _RULES:
        with suppress(*CANNOT_TELL):  # What is not known is not reported.
            for danger in _RULES[step.op](step):
                found.setdefault(danger.scenario, danger)
    if step.op in _SUSPECTS:
        for tensor in (*step.given(), *step.outputs):
            for scenario in tensor.gaps:
                found.setdefault(scenario, Danger(scenario, Harm.SUSPECT, tensor, ""))
    return list(found.values())
