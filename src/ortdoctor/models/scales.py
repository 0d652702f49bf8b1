"""What each value of an output is measured against.

Rounding errs by a share of the terms that were added up, so a value near zero is as uncertain as its large neighbours,
and the output's largest value is the right measure. But one output may hold several kinds of value, each in channels of
its own: pixels, scores and class numbers. A channel is one position along any axis.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ortdoctor.models.reading import Array

_LEAST_SCALE = 1e-3
_RESIDUE = 1e-5  # All that float32 leaves when terms of ordinary size cancel.
_BOX, _LEAST_BOX = 4, 16.0  # A box's channels, and the size from which they are taken to be pixels.
_GAP = 8.0  # Channels are of another kind if all the larger ones are this many times as large,
_LEAST_VALUES = 16  # and they hold too many values to be small by chance.
_CANCELLED = 1e-3  # Of the largest value. Signed values below this may be the rounding of large terms.
_SMALL_SCORES = 10.0  # A small score is the exponential of a large logit, whose error it has as a share of itself.
_SURE_BITS = 12  # Whole numbers are not taken for chance if that is less likely than one in two to this power.


@dataclass(frozen=True)
class Scales:
    """For each value: the size that its error is a share of, and whether it is a whole number such as a class."""

    size: Array
    whole: Array


@dataclass(frozen=True)
class _Channels:
    """Along one axis of the reference. Each array keeps every axis, so that it spreads over the output."""

    others: tuple[int, ...]
    largest: Array
    lowest: Array
    whole: Array
    filled: Array

    @classmethod
    def of(cls, reference: Array, axis: int) -> _Channels:
        others = tuple(other for other in range(reference.ndim) if other != axis)
        return cls(
            others,
            largest=np.abs(reference).max(others, keepdims=True),
            lowest=reference.min(others, keepdims=True),
            whole=(reference == np.rint(reference)).all(others, keepdims=True),
            filled=(reference != 0).sum(others, keepdims=True),
        )

    @property
    def like_scores(self) -> Array:
        return np.asarray((self.largest <= 1) & (self.lowest >= 0))

    @property
    def positions(self) -> Array:
        return np.arange(self.largest.size).reshape(self.largest.shape)

    def like_a_box(self, start: int) -> bool:
        """A box may reach a little past the picture's edge, but logits are as often below zero as above."""
        largest, lowest = (values.ravel()[start : start + _BOX] for values in (self.largest, self.lowest))
        return bool(largest.max() >= _LEAST_BOX and lowest.min() >= -largest.max() / 4)


def scales(result: Array, reference: Array, precision: int) -> Scales:
    """Both arrays are finite and not empty. `precision` is the number of bits in the model's floats."""
    axes = _axes(reference)
    for channels in reversed(axes):
        if not channels.whole.all() and (box := _box(channels)) is not None:
            scores = channels.like_scores & ~box
            size = np.where(scores, _score_scale(channels, scores), channels.largest[box].max())
            return Scales(size, ~box & ~scores)
    whole = np.zeros(reference.shape, bool)
    score = np.zeros(reference.shape, bool)
    for channels in axes:
        whole |= _whole_by_design(channels, result, reference, precision)
        if _starts_with_a_detection(channels):
            score |= channels.positions == _BOX
            whole |= channels.positions == _BOX + 1
    measured = np.where(whole, 0, reference)
    size = np.where(score, 1.0, _overall(measured))
    for channels in _axes(measured) if whole.any() else axes:
        size = np.minimum(size, _by_kind(channels))
    return Scales(size, whole)


def _axes(reference: Array) -> list[_Channels]:
    return [_Channels.of(reference, axis) for axis in range(reference.ndim)]


def _overall(values: Array) -> float:
    largest = float(np.abs(values).max(initial=0))
    return 1.0 if largest < _RESIDUE else max(largest, _LEAST_SCALE)


def _box(channels: _Channels) -> Array | None:
    """Which channels are a box in pixels, if the rest are its scores and class numbers. One row is enough to tell."""
    largest, scores, whole = channels.largest.ravel(), channels.like_scores.ravel(), channels.whole.ravel()
    last, fitting = largest.size - _BOX, []
    for start in (start for start in (0, 1, 2, 3, last) if 0 <= start <= last):  # Scores and classes may come first.
        box = np.zeros(largest.size, bool)
        box[start : start + _BOX] = True
        numbers = ~box & ~scores
        described = scores[~box].any() and whole[numbers].all() and numbers.sum() <= 2
        if described and channels.like_a_box(start):
            fitting.append(box)
    if not fitting:
        return None
    clear = [box for box in fitting if not scores[box].any()]  # At the picture's edge, a side looks like a score.
    return max(clear, key=lambda box: largest[box].sum(), default=fitting[0]).reshape(channels.largest.shape)


def _starts_with_a_detection(channels: _Channels) -> bool:
    """Whether a box, a score and a class come first, as they do before an angle, key points or a mask's weights."""
    scores, whole = channels.like_scores.ravel(), channels.whole.ravel()
    if scores.size <= _BOX + 1 or not channels.like_a_box(0):
        return False
    return bool(scores[_BOX] and not whole[_BOX] and whole[_BOX + 1] and not scores[_BOX + 1])


def _score_scale(channels: _Channels, scores: Array) -> float:
    return min(1.0, _SMALL_SCORES * _overall(channels.largest[scores]))


def _whole_by_design(channels: _Channels, result: Array, reference: Array, precision: int) -> Array:
    """The channels that hold whole numbers, on both sides, though the floats had room for fractions."""
    if not channels.whole.any():
        return channels.whole
    agreeing = result == np.rint(result)
    mostly = agreeing.mean(None if channels.whole.all() else channels.others, keepdims=True) >= 0.5
    whole = channels.whole & mostly
    empty_bits = sum(_fraction_bits(values, precision) for values in (result, reference))
    sure = np.sum(empty_bits, channels.others, keepdims=True) >= _SURE_BITS + math.log2(whole.size)
    return np.asarray(whole & sure)


def _fraction_bits(values: Array, precision: int) -> Array:
    return np.where((values == 0) | (values != np.rint(values)), 0, np.maximum(precision - np.frexp(values)[1], 0))


def _by_kind(channels: _Channels) -> Array:
    """For channels that lie below a wide gap in size, the largest value on their side of it."""
    order = np.argsort(channels.largest, axis=None)
    rising = np.maximum(channels.largest.ravel()[order], 1)
    values_so_far = np.cumsum(channels.filled.ravel()[order])
    before_gap = (rising[1:] >= _GAP * rising[:-1]) & (values_so_far[:-1] >= _LEAST_VALUES)
    tops = np.append(rising[:-1][before_gap], np.inf)
    size = tops[np.searchsorted(tops, channels.largest)]
    apart = np.isfinite(size)
    scores = channels.like_scores & apart
    if scores.any() and not apart.ravel()[:_BOX].any():  # A box, then scores among key points or a mask's weights.
        size[scores] = _score_scale(channels, scores)
    size[(channels.lowest < 0) & (channels.largest < _CANCELLED * channels.largest.max())] = np.inf
    return np.asarray(size)
