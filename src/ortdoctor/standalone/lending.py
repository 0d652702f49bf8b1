"""Large outputs are not copied out of shared memory: the caller's array lives in a block that the worker lends it.

A lane has a few slots for such blocks. With each request the caller says which of them its arrays still look into,
and the worker writes only to the others. It may let go of any block: that lasts for as long as the caller's array.
"""

from __future__ import annotations

import mmap
import weakref
from typing import Any, Tuple

from .platforms import this_process
from .wire import SharedBlock

# The slot, the block's address, and the array's type, shape and size.
Loan = Tuple[int, str, str, Tuple[int, ...], int]

SMALLEST = 256 * 1024  # Less is quicker to copy.
_SLOTS, _ALL = 8, -1
_PATIENCE = 50  # A block is let go when so many requests have not used it.
_MOST_BORROWED = 32  # In a process. Each takes one of its file descriptors.

_borrowed: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_forks = 0


class Lender:
    """The worker's side."""

    def __init__(self, numpy: Any) -> None:
        self._numpy, self._taken, self._requests = numpy, 0, 0
        self._blocks: dict[int, tuple[SharedBlock, int]] = {}  # By slot, with the request that last used it.

    def begin(self, held: int) -> None:
        """Before each request. `held` has a bit for each slot."""
        self._taken, self._requests = held, self._requests + 1
        if self._blocks:
            self._blocks = {slot: kept for slot, kept in self._blocks.items() if self._requests - kept[1] < _PATIENCE}

    def lend(self, dtype: Any, shape: tuple[int, ...], size: int) -> tuple[Loan, Any] | None:
        """An array of `size` bytes to fill, if a slot is free."""
        if self._taken == _ALL:
            return None
        free = [slot for slot in range(_SLOTS) if slot not in self._blocks or not self._taken >> slot & 1]
        fitting = [slot for slot in free if slot in self._blocks and size <= self._blocks[slot][0].size <= 4 * size]
        if not free:
            return None
        slot = fitting[0] if fitting else min(free, key=lambda slot: self._blocks.get(slot, (None, 0))[1])
        block = self._blocks[slot][0] if fitting else SharedBlock.create(size + size // 4)
        self._blocks[slot] = block, self._requests
        self._taken |= 1 << slot
        return (slot, block.address, dtype.str, shape, size), self._numpy.ndarray(shape, dtype, block.memory)


class Borrower:
    """The caller's side."""

    def __init__(self, numpy: Any) -> None:
        self._numpy = numpy
        self._loans: dict[int, tuple[weakref.ref[mmap.mmap], int]] = {}

    def held(self) -> int:
        """A forked copy of this process may look into whatever was borrowed at the time, so that is held for good."""
        if len(_borrowed) >= _MOST_BORROWED:
            return _ALL
        if not self._loans:
            return 0
        self._loans = {slot: loan for slot, loan in self._loans.items() if loan[0]() is not None or loan[1] != _forks}
        return sum(1 << slot for slot in self._loans)

    def borrow(self, loan: Loan) -> Any:
        """Raises OSError if the worker has died."""
        slot, address, dtype, shape, size = loan
        memory = SharedBlock.view(address, size)
        _borrowed.add(memory)
        self._loans[slot] = weakref.ref(memory), _forks
        return self._numpy.ndarray(shape, dtype, memory)


def _count_fork() -> None:
    global _forks
    _forks += 1


this_process.around_fork(_count_fork)
