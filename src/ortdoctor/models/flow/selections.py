"""Operators whose output size depends on the data, and whether they can really select nothing."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable

import numpy as np
from onnx import TensorProto, numpy_helper

from ortdoctor.models.flow import amounts as am
from ortdoctor.models.flow.amounts import Amount, Scenario
from ortdoctor.models.flow.tensors import FLOATS, NodeStep, Tensor, at_least

SELECTORS = {"NonMaxSuppression", "NonZero", "Compress"}
_REARRANGES = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"}
_ORDERINGS = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
_NEVER_NEGATIVE = {"Sigmoid", "Softmax", "Exp", "Relu", "Abs", "HardSigmoid", "Softplus"}
_LOOK_BACK = 64


def _op(tensor: Tensor) -> str:
    return tensor.step.op if tensor.step else ""


def _source(tensor: Tensor, *, as_mask: bool = False) -> Tensor:
    """The tensor that this one only rearranges; `as_mask` also looks through casts that keep each zero."""
    for _ in range(_LOOK_BACK):
        step = tensor.step
        if step is None or not step.inputs or (inner := step.inputs[0]) is None:
            break
        keeps = step.op == "Cast" and (
            inner.dtype == tensor.dtype or (as_mask and TensorProto.BOOL in (tensor.dtype, inner.dtype))
        )
        if not keeps and step.op not in _REARRANGES:
            break
        tensor = inner
    return tensor


def _identity(tensor: Tensor) -> Hashable:
    number = tensor.scalar()
    return number.low if number.low == number.high else _source(tensor)


def _as_greater(step: NodeStep) -> tuple[str, Tensor, Tensor]:
    """An ordering and its operands, with `a < b` turned into `b > a`."""
    if step.op.startswith("Less"):
        return step.op.replace("Less", "Greater"), step[1], step[0]
    return step.op, step[0], step[1]


class Selections:
    """Numbers the selections. Masks that are the same test get the same number, so a guard on one covers the rest."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._counts: dict[Tensor, Amount] = {}
        self._looks = 0
        self.origins: dict[int, NodeStep] = {}
        self.inherited: dict[int, frozenset[int]] = {}
        # Masks that are only counted, such as an attention mask: nothing suggests that they can be all false.
        self.counted_only: set[int] = set()

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _of_test(self, op: str, left: Tensor, right: Tensor) -> int:
        return self._number((op, _identity(left), _identity(right)))

    def _of_mask(self, mask: Tensor) -> int:
        mask = _source(mask, as_mask=True)
        if mask.step and mask.step.op == "Expand":  # How PyTorch writes `x[mask] = y`.
            mask = _source(mask.step[0], as_mask=True)
        if mask.step and mask.step.op in _ORDERINGS and any(x.is_single for x in mask.step.given()):
            return self._of_test(*_as_greater(mask.step))
        return self._number(mask)

    def inherit(self, step: NodeStep, scenarios: Iterable[Scenario]) -> Scenario:
        """A new selection for a size that comes out of a branch or a loop, and is zero on only some of its paths."""
        number = self._number(object())
        self.origins[number], self.inherited[number] = step, frozenset().union(*scenarios)
        return frozenset({number})

    def _claim(self, step: NodeStep, number: int) -> Scenario:
        step.selection = number
        if number not in self.origins or self.origins[number].op not in SELECTORS:
            self.origins[number] = step
        self.counted_only.discard(number)
        return frozenset({number})

    def select(self, step: NodeStep) -> Tensor:
        self._looks = 0
        if step.op == "NonMaxSuppression":
            return Tensor(TensorProto.INT64, [self._survivors(step), am.exactly(3)])
        source, mask = step[0], step[1 if step.op == "Compress" else 0]
        if self._has_true(mask, frozenset()):
            count = am.some_size(mask.gaps, low=1)
        else:
            own = self._claim(step, self._of_mask(mask))
            count = self._counts.setdefault(_source(mask, as_mask=True), am.some_size([*mask.gaps, own]))
        if step.op == "NonZero":
            return Tensor(TensorProto.INT64, [am.exactly(max(source.rank, 1)) if source.ranked else Amount(1), count])
        if (axis := step.attribute("axis")) is None:
            return Tensor(source.dtype, [count])
        axis = source.from_front(axis)
        front = at_least(source.dims[:axis], axis)
        return Tensor(source.dtype, [*front, count, *source.dims[axis + 1 :]], ranked=source.ranked)

    def _survivors(self, step: NodeStep) -> Amount:
        limit, threshold = step.optional(2), step.optional(4)
        gaps = [*step[0].gaps, *step[1].gaps, *(limit.scalar().gaps if limit else ())]
        if limit is None or limit.scalar().high < 1:
            gaps.append(self._claim(step, self._number(object())))
        elif threshold is not None and not self._exceeds(step[1], threshold):
            gaps.append(self._claim(step, self._of_test("Greater", step[1], threshold)))
        return am.some_size(gaps, low=1)

    def summarise(self, step: NodeStep, result: Tensor) -> None:
        """Give a value to any(mask), sum(mask) and max(scores) > threshold, which is how graphs test for emptiness."""
        if not result.ranked or any(dim.value != 1 for dim in result.dims):
            return
        value = None
        if step.op in _ORDERINGS:
            op, left, right = _as_greater(step)
            if (peak := _source(left).step) and peak.op == "ReduceMax":
                value = Amount(0, 1, {frozenset({self._of_test(op, peak[0], right)}): 0})
            elif (peak := _source(right).step) and peak.op == "ReduceMax":  # The same test, negated.
                opposite = "Greater" if op == "GreaterOrEqual" else "GreaterOrEqual"
                value = Amount(0, 1, {frozenset({self._of_test(opposite, peak[0], left)}): 1})
        elif self._is_boolean(step[0]):
            mask, number = _source(step[0], as_mask=True), self._of_mask(step[0])
            if number not in self.origins:
                self._claim(step, number)
                thresholded = mask.step and mask.step.op in _ORDERINGS and mask.step[0].dtype in FLOATS
                if step.op == "ReduceSum" and not thresholded:
                    self.counted_only.add(number)
            value = am.some_size([*mask.gaps, frozenset({number})])
            value = self._counts.setdefault(mask, value) if step.op == "ReduceSum" else am.minimum(value, am.ONE)
        if value is not None and result.scalar().value is None:
            if known := result.scalar().when:
                value = Amount(value.low, value.high, {**known, **value.when})
            result.values = np.full([1] * result.rank, value, object)

    @staticmethod
    def _is_boolean(tensor: Tensor) -> bool:
        source = _source(tensor)
        cast = source.step if _op(source) == "Cast" else None
        return TensorProto.BOOL in (source.dtype, cast[0].dtype if cast else None)

    def _may_look(self) -> bool:
        self._looks += 1
        return self._looks < _LOOK_BACK

    def _has_true(self, mask: Tensor, scenario: Scenario) -> bool:
        """Whether a mask that has elements is sure to have a true one, given that `scenario` holds."""
        if mask.values is not None and any(am.truth(value).is_positive(scenario) for value in mask.values.flat):
            return True
        mask = _source(mask, as_mask=True)
        if mask.array is not None:
            return bool(mask.array.any())
        if (step := mask.step) is None or not self._may_look():
            return False
        operands = step.given()
        pairs = list(itertools.permutations(operands)) if len(operands) == 2 else []
        match step.op:
            case "ConstantOfShape":
                value = step.attribute("value")
                return bool(value and not value.external_data and numpy_helper.to_array(value).any())
            case "Expand" | "Tile":
                return self._has_true(step[0], scenario)
            case "Concat":
                return any(part.has_elements(scenario) and self._has_true(part, scenario) for part in operands)
            case "Or":  # Either one has a true, or it has none and the other then has.
                return any(self._has_true(b, scenario | {self._of_mask(a)}) for a, b in pairs)
            case "And":
                return any(am.truth(a.scalar()).is_positive(scenario) and self._has_true(b, scenario) for a, b in pairs)
            case "ScatterND" | "ScatterElements":
                return step[2].has_elements(scenario) and self._has_true(step[2], scenario)
            case "Equal":
                return any(_extreme_of(a, b, "ReduceMax", "ReduceMin") or _is_position(a, b) for a, b in pairs)
            case "Greater" | "Less" | "GreaterOrEqual" | "LessOrEqual":
                op, high, low = _as_greater(step)
                return self._exceeds(high, low) if op == "Greater" else self._reaches(high, low)
            case "Not":  # How "at least" is written before opset 12.
                if (inner := step[0].step) and inner.op in ("Greater", "Less"):
                    _, low, high = _as_greater(inner)
                    return self._reaches(high, low)
        return False

    def _reaches(self, high: Tensor, low: Tensor) -> bool:
        """Whether `high >= low` is sure to hold somewhere."""
        extreme = _extreme_of(high, low, "ReduceMax", "ReduceMean") or _extreme_of(low, high, "ReduceMin")
        return extreme or self._exceeds(high, low) or (_op(_source(high)) in _NEVER_NEGATIVE and low.scalar().high <= 0)

    def _exceeds(self, scores: Tensor, threshold: Tensor) -> bool:
        """Whether some score is sure to be above the threshold."""
        limit, scores = threshold.scalar().high, _source(scores)
        if limit <= -1e30 or scores.scalar().low > limit:
            return True
        if scores.array is not None:
            return bool(scores.array.size and scores.array.max() > limit)
        if (step := scores.step) is None or not self._may_look():
            return False
        if step.op in _NEVER_NEGATIVE:
            return limit < 0 or (limit == 0 and step.op == "Softmax")
        if step.op in ("Concat", "Max"):
            return any(self._exceeds(part, threshold) for part in step.given())
        if step.op == "Add":
            pairs = itertools.permutations(step.given())
            return any(_source(a) is _source(threshold) and b.scalar().low > 0 for a, b in pairs)
        if step.op == "Where":
            none_pass = frozenset({self._of_test("Greater", step[2], threshold)})
            return step[1].is_single and self._exceeds(step[1], threshold) and self._has_true(step[0], none_pass)
        return False


def _extreme_of(tensor: Tensor, other: Tensor, *reductions: str) -> bool:
    step = _source(other).step
    return step is not None and step.op in reductions and _source(step[0]) is _source(tensor)


def _is_position(positions: Tensor, chosen: Tensor) -> bool:
    """Whether `positions` counts up from 0, and `chosen` is 0 or the index of a largest or smallest element."""
    positions = _source(positions)
    if positions.array is not None:
        counts_up = np.array_equal(positions.array.ravel(), np.arange(positions.array.size))
    else:
        step = positions.step
        counts_up = (
            step is not None and step.op == "Range" and [step[0].scalar().value, step[2].scalar().value] == [0, 1]
        )
    return counts_up and (chosen.scalar().value == 0 or _op(_source(chosen)) in ("ArgMax", "ArgMin"))
