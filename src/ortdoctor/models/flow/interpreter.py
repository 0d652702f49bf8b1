"""Runs a graph on sizes in place of data, through its branches and loops, in linear time."""

from __future__ import annotations

import gc
import math
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from onnx import AttributeProto, GraphProto, TensorProto, ValueInfoProto, helper

from ortdoctor.models.flow import amounts as am
from ortdoctor.models.flow import arithmetic, declared, layout
from ortdoctor.models.flow.amounts import Amount, Scenario
from ortdoctor.models.flow.dangers import EXPOSED, dangers
from ortdoctor.models.flow.selections import SELECTORS, Selections
from ortdoctor.models.flow.tensors import CANNOT_TELL, INTEGERS, MOST_VALUES, Body, NodeStep, Tensor
from ortdoctor.models.graphs import domain_of, opsets, subgraphs, weight_names
from ortdoctor.models.reading import Array, Model
from ortdoctor.progress import Progress

Scope = ChainMap[str, Tensor]
Merged = dict[tuple[Amount, Amount], Amount]  # What each pair of sizes became, so that equal sizes stay equal.
_RULES = {**arithmetic.RULES, **layout.RULES}
_SUMMARIES = {"ReduceMax", "ReduceSum", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
_LOOPS_REVISITED = 3  # A loop's body is visited twice, so deeper nests would take exponential time.


@dataclass(frozen=True)
class Flow:
    """`lost` lists the nodes beyond which a tensor that can be empty could not be followed."""

    main: Body
    selections: Selections
    lost: list[NodeStep]

    def steps(self, body: Body | None = None) -> Iterator[NodeStep]:
        for step in (body or self.main).steps:
            yield step
            for inner in step.bodies:
                yield from self.steps(inner)


def follow(
    model: Model, shapes: Mapping[str, Sequence[int | None]] | None = None, progress: Progress | None = None
) -> Flow:
    """`shapes` fixes the sizes of inputs, but for those that are None. The caller is taken to pass no empty input."""
    interpreter = _Interpreter(model, progress or Progress())
    graph, shapes, named = model.proto.graph, shapes or {}, dict[str, Amount]()
    weights = weight_names(graph)
    values = [value for value in graph.input if value.name not in weights]
    for value in values:
        for dim, size in zip(value.type.tensor_type.shape.dim, shapes.get(value.name, ()), strict=False):
            if size is not None:
                named[dim.dim_param] = am.exactly(size)
    inputs = {}
    for value in values:
        tensor = declared.from_type(value.type, lambda name: named.setdefault(name, Amount(1)) if name else Amount(1))
        if value.name in shapes:
            sizes = shapes[value.name]
            free = tensor.dims if tensor.ranked else [Amount(1) for _ in sizes]
            dims = [dim if size is None else am.exactly(size) for dim, size in zip(free, sizes, strict=True)]
            tensor = Tensor(tensor.dtype, dims)
        if tensor.dtype in INTEGERS and tensor.is_single:
            tensor.values = np.full([1] * tensor.rank, Amount(0), object)  # Such as the most boxes to keep.
        inputs[value.name] = tensor
    # Nearly all that is made here stays alive, so the collector would only walk it over and over.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return Flow(interpreter.run(graph, inputs, ChainMap(), ()), interpreter.selections, interpreter.lost)
    finally:
        if collecting:
            gc.enable()


class _Interpreter:
    def __init__(self, model: Model, progress: Progress) -> None:
        self.model, self.progress, self.opsets = model, progress, opsets(model.proto)
        self.selections, self.lost, self.loop_depth = Selections(), list[NodeStep](), 0

    def run(self, graph: GraphProto, inputs: dict[str, Tensor], outer: Scope, excluded: tuple[Scenario, ...]) -> Body:
        names = {tensor.name: self.stored(tensor) for tensor in graph.initializer} | inputs
        for name, tensor in names.items():
            tensor.name = name
        scope = outer.new_child(names)
        hints = {value.name: value for value in (*graph.value_info, *graph.output)}
        body = Body(graph, list(inputs.values()), [], [], excluded)
        for index, node in enumerate(graph.node):
            if not index % 4096:
                self.progress.check()
            domain = domain_of(node.domain)
            operands = [(names.get(name) or scope.get(name) or Tensor(0)) if name else None for name in node.input]
            step = NodeStep(node, "" if domain else node.op_type, self.opsets.get(domain, 1), operands)
            step.outputs = self.complete(step, self.evaluate(step, scope, excluded), hints)
            for name, tensor in zip(node.output, step.outputs, strict=True):
                tensor.name, tensor.step, names[name] = name, step, tensor
            if step.op in EXPOSED and any(tensor.varies for tensor in step.given()):
                step.dangers = [danger for danger in dangers(step) if not body.excludes(danger.scenario)]
            body.steps.append(step)
        body.outputs = [scope.get(value.name) or Tensor(0) for value in graph.output]
        return body

    def stored(self, tensor: TensorProto) -> Tensor:
        return _constant(tensor.data_type, tensor.dims, self.model.constant(tensor))

    def evaluate(self, step: NodeStep, scope: Scope, excluded: tuple[Scenario, ...]) -> Sequence[Tensor | None]:
        op = step.op
        with suppress(*CANNOT_TELL):
            if op in _RULES:
                result = _RULES[op](step)
                if isinstance(result, list):
                    return result
                if op in _SUMMARIES:
                    self.selections.summarise(step, result)
                return [result]
            if op == "Constant":
                return [self.constant(step.node.attribute[0])]
            if op in SELECTORS:
                return [self.selections.select(step)]
            if op == "If":
                return self.branch(step, scope, excluded)
            if op == "Loop":
                return self.loop(step, scope, excluded)
            if op == "Scan" and step.opset >= 9:
                return self.scan(step, scope, excluded)
        if graphs := subgraphs(step.node):
            step.bodies = [self.run(graph, _bind(graph, []), scope, excluded) for graph in graphs]
            return []
        return declared.infer(step)

    def complete(
        self, step: NodeStep, known: Sequence[Tensor | None], hints: Mapping[str, ValueInfoProto]
    ) -> list[Tensor]:
        """One tensor for each output. Declared shapes are a last resort: exporters write down what one trace saw."""
        count = len(step.node.output)
        if len(known) == count and all(tensor is not None and tensor.ranked for tensor in known):
            return known  # type: ignore[return-value]
        outputs, gaps = [], [gap for tensor in step.given() for gap in tensor.gaps]
        for index, name in enumerate(step.node.output):
            tensor = (known[index] if index < len(known) else None) or Tensor(0)
            if not tensor.ranked and name in hints:
                hint = declared.from_type(hints[name].type, lambda _: am.some_size())
                dims = [*tensor.dims, *hint.dims[len(tensor.dims) :]]
                tensor = Tensor(tensor.dtype or hint.dtype, dims, ranked=hint.ranked)
            outputs.append(tensor)
        if gaps and not any(tensor.gaps or tensor.fixed_shape() is not None for tensor in outputs):
            self.lost.append(step)
        return outputs

    def constant(self, attribute: AttributeProto) -> Tensor:
        if attribute.type == AttributeProto.TENSOR:
            return self.stored(attribute.t)
        dtype = {"value_int": TensorProto.INT64, "value_float": TensorProto.FLOAT}[attribute.name.removesuffix("s")]
        array = np.array(helper.get_attribute_value(attribute), helper.tensor_dtype_to_np_dtype(dtype))
        return _constant(dtype, array.shape, array)

    def branch(self, step: NodeStep, scope: Scope, excluded: tuple[Scenario, ...]) -> list[Tensor]:
        test = am.truth(step[0].scalar())
        yes = self.run(step.attribute("then_branch"), {}, scope, (*excluded, *_where_zero(test)))
        no = self.run(step.attribute("else_branch"), {}, scope, (*excluded, *_where_zero(am.negate(test))))
        step.bodies, joined = [yes, no], Merged()
        return [self.join(step, test, a, b, joined) for a, b in zip(yes.outputs, no.outputs, strict=True)]

    def join(self, step: NodeStep, test: Amount, yes: Tensor, no: Tensor, joined: Merged) -> Tensor:
        """The tensor that is `yes` if `test` holds, and `no` if not."""
        if test.value is not None:
            taken = yes if test.value else no
            return taken.like(values=taken.values)
        if yes.ranked and no.ranked and yes.rank != no.rank:
            # PyTorch exports squeeze(axis) as a branch on the size. Follow the side that an empty selection takes.
            sides = (side.like() for side in (yes, no) if _reachable(side.gaps, test, side is yes))
            return next(sides, Tensor(yes.dtype))
        for a, b in zip(yes.dims, no.dims, strict=False):
            if (a, b) not in joined:
                size = am.choose(test, a, b)
                loose = _reachable(a.gaps, test, True) + _reachable(b.gaps, test, False)
                if loose := [gap for gap in loose if not size.is_zero(gap)]:
                    rest = {known: value for known, value in size.when.items() if value}  # The new gap covers all.
                    size = Amount(0, size.high, {**rest, self.selections.inherit(step, loose): 0})
                joined[a, b] = size
        dims = [joined[pair] for pair in zip(yes.dims, no.dims, strict=False)]
        result = Tensor(yes.dtype or no.dtype, dims, ranked=yes.ranked and no.ranked)
        if yes.values is not None and no.values is not None and yes.values.shape == no.values.shape:
            chosen = [am.choose(test, a, b) for a, b in zip(yes.values.flat, no.values.flat, strict=True)]
            result.values = np.array(chosen, object).reshape(yes.values.shape)
        return result

    def loop(self, step: NodeStep, scope: Scope, excluded: tuple[Scenario, ...]) -> list[Tensor]:
        graph, limit, go = step.attribute("body"), step.optional(0), step.optional(1)
        trips = am.as_size(limit.scalar()) if limit else Amount(1)
        entered = am.minimum(am.truth(trips), am.truth(go.scalar()) if go else am.ONE)
        excluded = (*excluded, *_where_zero(entered))
        starts = [step[index] for index in range(2, len(step.inputs))]

        def visit(carried: Sequence[Tensor]) -> Body:
            counters = [Tensor.holding(TensorProto.INT64, Amount(0)), Tensor.holding(TensorProto.BOOL, am.ONE)]
            for tensor, start in zip(carried, starts, strict=True):
                tensor.outer = start
            self.loop_depth += 1
            try:
                return self.run(graph, _bind(graph, [*counters, *carried]), scope, excluded)
            finally:
                self.loop_depth -= 1

        body = visit([start.like() for start in starts])
        ends = body.outputs[1 : 1 + len(starts)]
        if self.loop_depth < _LOOPS_REVISITED and any(a.dims != b.dims for a, b in zip(starts, ends, strict=True)):
            widened = Merged()
            body = visit([self.widen(step, body, start, end, widened) for start, end in zip(starts, ends, strict=True)])
        step.bodies, joined = [body], Merged()
        ends, scans = body.outputs[1 : 1 + len(starts)], body.outputs[1 + len(starts) :]
        finals = [self.join(step, entered, end.like(), start, joined) for start, end in zip(starts, ends, strict=True)]
        whole = body.outputs[0].scalar().value == 1 and limit is not None and (go is None or go.scalar().value == 1)
        count = trips if whole else am.some_size(entered.gaps, entered.low)
        return finals + [Tensor(scan.dtype, [count, *scan.dims], ranked=scan.ranked) for scan in scans]

    def widen(self, step: NodeStep, body: Body, start: Tensor, end: Tensor, widened: Merged) -> Tensor:
        """What a carried tensor can be in any round, given what it was before and after the first."""
        again = body.outputs[0].scalar()
        for a, b in zip(start.dims, end.dims, strict=False):
            if (a, b) not in widened:
                later = [gap for gap in b.gaps if not again.is_zero(gap)]
                gaps = [gap for gap in a.gaps + later if not body.excludes(gap)]
                changed = am.some_size([self.selections.inherit(step, gaps)] if gaps else [])
                widened[a, b] = a if a is b else changed
        dims = [widened[pair] for pair in zip(start.dims, end.dims, strict=False)]
        return Tensor(start.dtype, dims, ranked=start.ranked and end.ranked and start.rank == end.rank)

    def scan(self, step: NodeStep, scope: Scope, excluded: tuple[Scenario, ...]) -> list[Tensor]:
        graph, operands = step.attribute("body"), step.given()
        states = len(operands) - step.attribute("num_scan_inputs")
        inputs, length = [tensor.like() for tensor in operands[:states]], am.some_size()
        axes = step.attribute("scan_input_axes") or [0] * len(operands)
        for tensor, axis in zip(operands[states:], axes, strict=False):
            axis = tensor.axis(axis)
            length = tensor.dims[axis]
            inputs.append(Tensor(tensor.dtype, tensor.dims[:axis] + tensor.dims[axis + 1 :], ranked=tensor.ranked))
        for tensor, operand in zip(inputs, operands, strict=True):
            tensor.outer = operand
        body = self.run(graph, _bind(graph, inputs), scope, (*excluded, *length.gaps))
        step.bodies, results = [body], [tensor.like() for tensor in body.outputs[:states]]
        axes = step.attribute("scan_output_axes") or [0] * len(body.outputs)
        for tensor, axis in zip(body.outputs[states:], axes, strict=False):
            dims = list(tensor.dims)
            dims.insert(axis + len(dims) + 1 if axis < 0 else axis, length)
            results.append(Tensor(tensor.dtype, dims, ranked=tensor.ranked))
        return results


def _constant(dtype: int, shape: Sequence[int], array: Array | None) -> Tensor:
    tensor = Tensor(dtype, [am.exactly(size) for size in shape])
    tensor.array = array
    if array is not None and math.prod(shape) <= MOST_VALUES:
        numbers = array.astype(np.int64) if array.dtype == bool else array
        tensor.values = np.array([am.exactly(number) for number in numbers.ravel().tolist()], object).reshape(shape)
    return tensor


def _bind(graph: GraphProto, tensors: Sequence[Tensor]) -> dict[str, Tensor]:
    rest = [declared.from_type(value.type, lambda _: am.some_size()) for value in graph.input[len(tensors) :]]
    return {value.name: tensor for value, tensor in zip(graph.input, [*tensors, *rest], strict=False)}


def _where_zero(test: Amount) -> list[Scenario]:
    """The empty scenario is part of every other, so it excludes them all."""
    return [frozenset()] if test.value == 0 else test.gaps


def _reachable(gaps: list[Scenario], test: Amount, side: bool) -> list[Scenario]:
    return [gap for gap in gaps if not (test.is_zero(gap) if side else test.is_positive(gap))]
