"""What the size of a YOLO model's output says about its classes and its input size.

The head predicts on grids at strides 8, 16 and 32, so an input of H x W gives 21 * (H/32) * (W/32) cells.
From YOLOv8 on each cell has 4 + classes values. YOLOv5 and YOLOv7 have three anchors a cell, with 5 + classes each.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isqrt

_STRIDE = 32
_CELLS_PER_TILE = 21  # 4x4 + 2x2 + 1 in each square of 32 pixels.
_SIDES = range(160 // _STRIDE, 4096 // _STRIDE + 1)  # In tiles.
_MOST_CLASSES = 1300  # LVIS has 1,203.
_WIDEST = 2.5
_USUAL_SIDE = 640
_USUAL_CLASSES = 80
_MASK_VALUES = 32


@dataclass(frozen=True)
class Head:
    """One reading of an output. `anchors` is 1 for YOLOv8 and later, and 3 for YOLOv5 and YOLOv7."""

    classes: int
    height: int
    width: int
    anchors: int = 1

    @property
    def rows(self) -> int:
        """The values for each box."""
        return _box_values(self.anchors) + self.classes

    @property
    def cells(self) -> int:
        """The number of boxes."""
        return self.anchors * cells_for(self.height, self.width)

    def describe(self) -> str:
        """The classes and the input size, in words."""
        text = f"{self.classes} {'class' if self.classes == 1 else 'classes'} at {self.height}×{self.width}"
        if self.classes == _USUAL_CLASSES + _MASK_VALUES:
            text += f" (or {_USUAL_CLASSES} classes and {_MASK_VALUES} mask values)"
        return text if self.anchors == 1 else f"{text}, with anchors as in YOLOv5"


def cells_for(height: int, width: int) -> int:
    return sum(-(-height // stride) * -(-width // stride) for stride in (8, 16, 32))


def heads_for_shape(shape: Sequence[int]) -> list[Head]:
    """The readings of a shape such as (1, 84, 8400) or (1, 25200, 85), likeliest first; none if it is no such head."""
    if len(shape) not in (2, 3):
        return []
    first, second = shape[-2:]
    heads = [*_heads(first, second), *_heads(second, first)]
    # 25200 boxes are a square with anchors, and also an oblong without: the square is meant.
    return sorted([head for head in heads if head.height == head.width] or heads, key=_strangeness)


def heads_for_count(count: int, assumed: Sequence[int] = ()) -> list[Head]:
    """The readings of an output of `count` values, likeliest first.

    `assumed` holds the dimensions that the program expected, if any are known. A reading that keeps one of them
    comes first, and only such a reading may have an input that is not square.
    """
    kept = [
        head for size in assumed if size > 1 and not count % size for head in heads_for_shape((size, count // size))
    ]
    tiles = (anchors * _CELLS_PER_TILE * side * side for anchors in (1, 3) for side in _SIDES)
    free = [head for cells in tiles if not count % cells for head in _heads(count // cells, cells)]
    squares = sorted((head for head in free if head.height == head.width), key=_strangeness)
    return list(dict.fromkeys([*sorted(kept, key=_strangeness), *squares]))


def _box_values(anchors: int) -> int:
    return 4 if anchors == 1 else 5


def _heads(rows: int, cells: int) -> Iterator[Head]:
    for anchors in (1, 3):
        classes = rows - _box_values(anchors)
        tiles, rest = divmod(cells, anchors * _CELLS_PER_TILE)
        if rest or tiles < 1 or not 1 <= classes <= _MOST_CLASSES:
            continue
        for short in range(_SIDES.start, min(isqrt(tiles) + 1, _SIDES.stop)):
            long, rest = divmod(tiles, short)
            if not rest and long in _SIDES and long <= short * _WIDEST:
                yield Head(classes, short * _STRIDE, long * _STRIDE, anchors)


def _strangeness(head: Head) -> tuple[bool, bool, bool, int, int]:
    usual_classes = head.classes in (_USUAL_CLASSES, _USUAL_CLASSES + _MASK_VALUES)
    return head.height != head.width, not usual_classes, head.width != _USUAL_SIDE, head.anchors, head.classes
