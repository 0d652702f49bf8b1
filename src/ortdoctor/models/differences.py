"""How far one result is from another."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ortdoctor.models.contract import shape_text
from ortdoctor.models.reading import Array


@dataclass(frozen=True)
class Difference:
    """`relative` is `largest` over the largest reference value. Both are None if there is a `fault` to name instead."""

    largest: float | None
    relative: float | None
    fault: str = ""
    not_finite: bool = False

    def within(self, tolerance: float) -> bool:
        return self.relative is not None and self.relative <= tolerance

    def __str__(self) -> str:
        return self.fault or f"differs by up to {self.largest:.3g}, {self.relative:.2g} of its largest value"


def difference(result: Array | None, reference: Array | None) -> Difference:
    if result is None or reference is None:
        return Difference(None, None, "is missing on one side")
    if result.shape != reference.shape:
        return Difference(None, None, f"is {shape_text(result.shape)} in place of {shape_text(reference.shape)}")
    if np.array_equal(result, reference):
        return Difference(0.0, 0.0)
    if reference.dtype.kind not in "biuf":
        return Difference(None, None, "holds other text")
    got, wanted = result.astype(np.float64), reference.astype(np.float64)
    finite = np.isfinite(got) & np.isfinite(wanted)
    if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True):
        return Difference(None, None, "has NaN or infinite values in other places", not_finite=True)
    largest = float(np.abs(got[finite] - wanted[finite]).max(initial=0))
    # A result that should be all but zero has no scale of its own.
    return Difference(largest, largest / max(float(np.abs(wanted[finite]).max(initial=0)), 1e-3))
