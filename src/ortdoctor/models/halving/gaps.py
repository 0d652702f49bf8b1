"""How far a tensor inside a model is from the CPU's. It may be far larger than any output, so it is read in parts."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ortdoctor.facts.models import shape_text
from ortdoctor.models.bench import opened
from ortdoctor.models.differences import Difference, values_at
from ortdoctor.models.reading import Array

_PART = 1 << 18
_MASK = 6e4  # Values below minus this are an attention mask, whose exact size does not matter.
_SPREAD = 4.0  # Rounding errs by a share of the terms that were added up, which reach a few times the usual value.
_LEAST_SCALE = 1e-3


def gap(result: Path, reference: Path, *, may_tip: bool) -> Difference:
    """Where rounding `may_tip` a decision, whole numbers are off by the share of them that differ."""
    got, wanted = opened(result), opened(reference)
    if got.shape != wanted.shape:
        text = f"is {shape_text(got.shape)} in place of {shape_text(wanted.shape)}"
        return Difference(None, abs(got.size - wanted.size) / max(wanted.size, 1) if may_tip else math.inf, text)
    floats = wanted.dtype.kind == "f"
    scale = _scale(reference) if floats else 0.0
    worst, where, unequal = 0.0, 0, 0
    for index, (ours, theirs) in enumerate(zip(_parts(result), _parts(reference), strict=True)):
        errors = _errors(ours, theirs, scale) if floats else np.asarray(ours != theirs, float)
        unequal += int(np.count_nonzero(errors))
        if errors.max() > worst:
            worst, where = float(errors.max()), index * _PART + int(errors.argmax())
    if not worst:
        return Difference(0.0, 0.0, "is the same")
    relative = worst if floats else unequal / wanted.size if may_tip else math.inf
    return Difference(None, relative, values_at(got, wanted, where), floats and math.isinf(worst))


def _parts(path: Path) -> Iterator[Array]:
    """Each is mapped anew, so that what has been read does not stay in memory."""
    for start in range(0, opened(path).size, _PART):
        yield np.array(opened(path).reshape(-1)[start : start + _PART])


def _scale(path: Path) -> float:
    squares, count, largest = 0.0, 0, 0.0
    for part in _parts(path):
        sizes = np.abs(part[np.isfinite(part) & (part > -_MASK) & (part != 0)], dtype=np.float64)
        with np.errstate(over="ignore"):
            squares += float(np.square(sizes).sum())
        count, largest = count + sizes.size, max(largest, float(sizes.max(initial=0)))
    return max(min(largest, _SPREAD * math.sqrt(squares / max(count, 1))), _LEAST_SCALE)


def _errors(result: Array, reference: Array, scale: float) -> Array:
    got, wanted = result.astype(np.float64), reference.astype(np.float64)
    both_masked = (got < -_MASK) & (wanted < -_MASK) & (np.isinf(got) | np.isinf(wanted))
    same = (got == wanted) | (np.isnan(got) & np.isnan(wanted)) | both_masked
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.abs(got - wanted) / np.maximum(np.abs(wanted), scale)
    return np.where(same, 0.0, np.where(np.isnan(errors), np.inf, errors))
