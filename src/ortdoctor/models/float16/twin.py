"""Runs a float16 model in float32, to learn each tensor's true range and whether float16's would change the results.

The model itself cannot tell: ORT's CPU provider computes most float16 nodes in float32, and so hides what a GPU shows.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import ModelProto

from ortdoctor.errors import FindingError
from ortdoctor.findings import Cause
from ortdoctor.models.bench import UNOPTIMIZED, Bench, Ran, RunSettings, Values, opened
from ortdoctor.models.differences import SINGLE, Rounding, difference
from ortdoctor.models.float16.divisions import Division, divisions, restore_epsilons
from ortdoctor.models.float16.probes import LARGEST, OVERFLOWS_FROM, add_bounds, add_floors, add_gauges, add_limits
from ortdoctor.models.float16.widening import computed_halves, widen
from ortdoctor.models.graphs import seeded
from ortdoctor.models.reading import Array
from ortdoctor.models.runner import ModelRunner
from ortdoctor.models.tensor_types import Types, is_tensor

# In the file's order, each gauge runs as soon as its tensor is there.
_IN_ORDER = RunSettings({**UNOPTIMIZED.session, "execution_order": "PRIORITY_BASED"})
_NEAR_A_MASK, _FLOAT32_MASK = 0.02, -1e9


class Range(NamedTuple):
    high: float
    low: float

    @property
    def size(self) -> float:
        return self.high if self.high >= -self.low else self.low

    @property
    def overflows(self) -> bool:
        return abs(self.size) >= OVERFLOWS_FROM

    @property
    def is_mask(self) -> bool:
        return self.high < OVERFLOWS_FROM and bool(_like_a_mask(np.array(self.low)))


def _like_a_mask(values: Array) -> Array:
    """Float16's lowest number with a score added, two such masks added up, or the mask of a float32 model."""
    masks = values / -LARGEST
    near = (np.abs(masks - 1) < _NEAR_A_MASK) | (np.abs(masks - 2) < _NEAR_A_MASK)
    return np.asarray(near | (values <= _FLOAT32_MASK))


class Twin:
    """Raises FindingError if it cannot be run.

    `spoiler` is the first tensor whose overflow changes the results. `by_zero` is the first division that makes them
    NaN or infinite since its divisor is too small. `unguarded` has the nodes whose epsilon is zero.
    """

    def __init__(self, bench: Bench, model: ModelProto, types: Types, inputs: Values, cpu: ModelRunner) -> None:
        self.bench, self._inputs, self.cpu = bench, inputs, cpu
        model = seeded(model)
        types, self.unguarded = restore_epsilons(model, types)
        self.makers = computed_halves(model, types)
        self.divisions = divisions(model, self.makers)
        self._names = [value.name for value in model.graph.output]
        self._model = deepcopy(model)
        widen(self._model, types, self.makers)
        self._effects: dict[frozenset[str], str] = {}

        gauged = deepcopy(self._model)
        output, measured = add_gauges(gauged, {name for name in self.makers if is_tensor(types.get(name))})
        ran = self._run(gauged, inputs, [*self._names, output])
        if ran.failure:
            raise FindingError(ran.failure)
        readings = np.maximum(opened(ran.values.pop(output)), 0).reshape(-1, 2).tolist()
        self.outputs = ran.values
        self.ranges: dict[str, Range] = {}
        for name, (high, depth) in zip(measured, readings, strict=True):  # Two branches may use one name.
            other = self.ranges.get(name, Range(0, 0))
            self.ranges[name] = Range(max(high, other.high), min(-depth, other.low))
        self.overflowing = [name for name, extent in self.ranges.items() if extent.overflows]
        self.spoiler = self._first_harm()
        self.by_zero = self._first_by_zero()

    def _run(self, model: ModelProto, inputs: Values, outputs: list[str]) -> Ran:
        return self.bench.run(model, inputs, outputs, self.cpu, _IN_ORDER)

    def run_on(self, inputs: Values) -> Ran:
        return self._run(self._model, inputs, self._names)

    def run_with_finite(self, weights: Collection[str]) -> Ran:
        bounded = deepcopy(self._model)
        add_bounds(bounded, weights)
        return self._run(bounded, self._inputs, self._names)

    def _run_limited(self, limited: ModelProto) -> Ran:
        """Raises a failure that says nothing of the limits."""
        ran = self._run(limited, self._inputs, self._names)
        if ran.failure and (ran.failure.cause.passing or ran.failure.cause is Cause.HANG):
            raise FindingError(ran.failure)
        return ran

    def effect_of(self, tensors: Collection[str]) -> str:
        """How the results change if just these overflow. Empty if they do not."""
        key = frozenset(tensors)
        if key and key not in self._effects:
            limited = deepcopy(self._model)
            add_limits(limited, key)
            ran = self._run_limited(limited)
            self._effects[key] = "the run fails" if ran.failure else departure(ran.values, self.outputs, SINGLE)
        return self._effects.get(key, "")

    def _first_harm(self) -> str | None:
        """An overflow may be meant, as in an attention mask, or be clipped at once. Those are passed over."""
        tensors = self.overflowing
        if not self.effect_of(tensors):
            return None
        likely = next((index for index, name in enumerate(tensors) if not self.ranges[name].is_mask), 0)

        def harms(last: int) -> bool:
            return bool(self.effect_of(tensors[: last + 1]))

        first = likely if harms(likely) and not harms(likely - 1) else bisect_left(range(len(tensors)), True, key=harms)
        return tensors[first]

    def _first_by_zero(self) -> Division | None:
        spoilt = count_spoilt(self.outputs, with_masks=True)

        def harms(last: int) -> bool:
            limited = deepcopy(self._model)
            add_floors(limited, {name for division in self.divisions[: last + 1] for name in division.tensors})
            return count_spoilt(self._run_limited(limited).values, with_masks=True) > spoilt

        last = len(self.divisions) - 1
        return self.divisions[bisect_left(range(last), True, key=harms)] if self.divisions and harms(last) else None


def count_spoilt(outputs: Values, *, with_masks: bool) -> int:
    """Minus infinity may be a mask that is meant."""
    floats = (array for array in map(opened, outputs.values()) if array.dtype.kind == "f")
    return sum(int(np.count_nonzero(~np.isfinite(array) if with_masks else ~(array < np.inf))) for array in floats)


def has_nan(path: Path) -> bool:
    return opened(path).dtype.kind == "f" and bool(np.isnan(opened(path)).any())


def departure(results: Values, references: Values, rounding: Rounding) -> str:
    """How the first output differs by more than rounding, if one does. A mask in it may be minus infinity."""
    for name, path in references.items():
        result, reference = opened(results[name]), opened(path)
        if result.shape == reference.shape and result.dtype.kind == "f" and np.isneginf(result).any():
            reference = np.where(np.isneginf(result) & _like_a_mask(reference.astype(float)), -np.inf, reference)
        found = difference(result, reference, rounding)
        if not found.within(rounding.tolerance):
            return f"'{name}' {found}"
    return ""
