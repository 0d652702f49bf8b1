"""Large outputs are not copied out of shared memory: the caller's array lives in a block that the worker lends it.

A lane has a few slots for such blocks. With each request the caller says which of them its arrays still look into,
and the worker writes only to the others. It may let go of any block: that lasts for as long as the caller's array.
"""

from __future__ import annotations

import weakref
from typing import Any, Callable, Tuple

from .platforms import this_process
from .wire import SharedBlock

# The slot, the block's address, and the array's type, shape and size.
Loan = Tuple[int, str, str, Tuple[int, ...], int]

SMALLEST = 256 * 1024  # Less is quicker to copy.
_SLOTS, _ALL = 8, -1
_PATIENCE = 50  # A block is let go when so many requests have not used it.
_MOST_BORROWED = 32  # In a process. Each takes two of its file descriptors.

_borrowed: dict[int, _View] = {}  # By the identity of the weak reference to its array.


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
        """An array of `size` bytes to fill, if that is worth while and a slot is free."""
        if size < SMALLEST or self._taken == _ALL:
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


class _View:
    """A block as the caller has it. It stays mapped between loans: to map it anew would cost more than a copy."""

    def __init__(self, address: str) -> None:
        size, name = SharedBlock.parts(address)
        self.address, self.last_used = address, 0
        self.memory, self.make_private = this_process.view_shared_memory(name, size)
        self.is_private = False  # Once it is, it does not show what the worker writes, and cannot be lent again.
        self.array: Callable[[], Any] = lambda: None  # The one on which all of the caller's arrays are based.


class Borrower:
    """The caller's side."""

    def __init__(self, numpy: Any) -> None:
        self._numpy, self._requests = numpy, 0
        self._views: dict[int, _View] = {}

    def held(self) -> int:
        """Before each request."""
        self._requests += 1
        held = 0
        for slot, view in list(self._views.items()):
            if view.is_private or view.array() is not None:
                held |= 1 << slot
            elif self._requests - view.last_used > _PATIENCE:
                del self._views[slot]
        return held if len(_borrowed) < _MOST_BORROWED else _ALL

    def borrow(self, loan: Loan) -> Any:
        """Raises OSError if the worker has died."""
        slot, address, dtype, shape, size = loan
        view = self._views.get(slot)
        if view is None or view.is_private or view.address != address:
            view = self._views[slot] = _View(address)
        array = self._numpy.frombuffer(view.memory, "u1", size)
        view.last_used, view.array = self._requests, weakref.ref(array, _repaid)
        _borrowed[id(view.array)] = view
        return array.view(dtype).reshape(shape)


def _repaid(array: object, forget: Callable[[int, None], object] = _borrowed.pop) -> None:
    forget(id(array), None)  # As Python ends, this module's names may be gone before the array.


def _before_fork() -> None:
    """Neither this process nor its copy may see what the other then writes to an array."""
    for view in list(_borrowed.values()):
        if not view.is_private:
            view.is_private = True
            view.make_private()


this_process.before_fork(_before_fork)
