"""How far one result is from another."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ortdoctor.facts.models import shape_text
from ortdoctor.models.reading import Array
from ortdoctor.models.scales import scales


@dataclass(frozen=True)
class Rounding:
    """A model's floats: how many bits they have, and the share of a value's scale that their rounding may cost."""

    precision: int
    tolerance: float


# GPUs round float32 to TF32 by default, which costs about 3e-4 in one matrix product.
SINGLE = Rounding(24, 1e-2)
HALF = Rounding(11, 5e-2)
BRAIN_FLOAT = Rounding(8, 5e-2)
_LEAST_STEP = 0.25  # A whole number that is off by this much has not merely been rounded.


@dataclass(frozen=True)
class Difference:
    """`relative` is the worst error as a share of its value's scale, and is infinite where no rounding explains it."""

    largest: float | None
    relative: float
    text: str
    not_finite: bool = False

    def within(self, tolerance: float) -> bool:
        return self.relative <= tolerance

    def __str__(self) -> str:
        return self.text


def difference(result: Array | None, reference: Array | None, rounding: Rounding = SINGLE) -> Difference:
    if result is None or reference is None:
        return Difference(None, math.inf, "is missing on one side")
    if result.shape != reference.shape:
        return Difference(None, math.inf, f"is {shape_text(result.shape)} in place of {shape_text(reference.shape)}")
    if np.array_equal(result, reference):
        return Difference(0.0, 0.0, "is the same")
    if reference.dtype.kind == "f":
        return _between_floats(result, reference, rounding)
    unequal = np.asarray(result != reference)
    if reference.dtype.kind not in "biu":
        return Difference(None, math.inf, f"holds other text{_place(reference, unequal.argmax())}")
    errors = np.maximum(np.abs(result.astype(np.float64) - reference.astype(np.float64)), unequal)
    return _other_whole_numbers(result, reference, errors, unequal)


def _between_floats(result: Array, reference: Array, rounding: Rounding) -> Difference:
    got, wanted = np.array(result, np.float64, ndmin=1), np.array(reference, np.float64, ndmin=1)
    finite = np.isfinite(got) & np.isfinite(wanted)
    stray = ~finite & (got != wanted) & ~(np.isnan(got) & np.isnan(wanted))
    if stray.any():
        return Difference(None, math.inf, values_at(result, reference, stray.argmax()), not_finite=True)
    got[~finite] = wanted[~finite] = 0
    errors = np.abs(got - wanted)
    measure = scales(got, wanted, rounding.precision)
    if (unequal := measure.whole & (errors > _LEAST_STEP)).any():
        return _other_whole_numbers(result, reference, errors, unequal)
    shares = np.where(measure.whole, errors / np.maximum(measure.size, np.abs(wanted)), errors / measure.size)
    scale = np.broadcast_to(measure.size, shares.shape).flat[shares.argmax()]
    text = f"{values_at(result, reference, shares.argmax())}, among values of up to {scale:.3g}"
    return Difference(float(errors.max()), float(shares.max()), text)


def _other_whole_numbers(result: Array, reference: Array, errors: Array, unequal: Array) -> Difference:
    count = f"{np.count_nonzero(unequal)} of its whole numbers"
    text = f"differs in {count}: it {values_at(result, reference, (errors * unequal).argmax())}"
    return Difference(float(errors.max()), math.inf, text)


def values_at(result: Array, reference: Array, position: int | np.intp) -> str:
    """`position` counts through all the values."""
    got, wanted = (array.flat[position].item() for array in (result, reference))
    values = f"{got:.6g} in place of {wanted:.6g}" if isinstance(wanted, float) else f"{got!r} in place of {wanted!r}"
    return f"has {values}{_place(reference, position)}"


def _place(array: Array, position: int | np.intp) -> str:
    index = [int(along) for along in np.unravel_index(position, array.shape)]
    return f" at {index}" if index else ""
