"""How a Session and its worker talk: each message lies in one block of shared memory, and a pipe says where.

Each call that is under way has a lane to itself: a block, a pipe each way, and a thread in the worker. The worker's
standard input and output serve only to ask for lanes, cancel calls and close models.

A message is its arrays, then the rest in `marshal` form. Both sides run the same Python but may have different
releases of NumPy, whose pickles do not carry over. The worker makes the block, because Linux lets no other process
into the /proc folder of a server that has dropped its privileges. The block has no name in any file system, so it
goes with the last process that holds it, however that ends.
"""

from __future__ import annotations

import marshal
import mmap
import os
import struct
from typing import Any

from .platforms import this_process

# From the Session: where the request's marshalled part starts and ends, and which slots of `lending` it still holds.
# In place of the start, GROW and then the size that it needs, or QUIT.
SIGNAL = struct.Struct("<qqq")
GROW, QUIT = -1, -2
# From the worker: where the answer's marshalled part starts and ends. The block's address follows.
PLACE = struct.Struct("<qq")
# The worker prints this, with a lane's name, before it reports an error, so that the Session knows when it has read
# all that ORT logged.
END_OF_LOG = b"\x1eortdoctor:end of log %s\n"
# And this before it ends of an exception in its own Python code, for which no GPU is to blame.
OWN_ERROR = b"\x1eortdoctor:own error\n"

_ALIGNMENT = 64
_PLAIN = (type(None), bool, int, float, str, bytes, type(...))


class Unsendable(TypeError):
    pass


class SharedBlock:
    """Shared memory. It is never closed, only dropped, since an array may still look into it."""

    def __init__(self, address: str, memory: mmap.mmap, file: Any = None) -> None:
        self.address, self.memory, self.size = address, memory, len(memory)
        self._file = file

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    @classmethod
    def create(cls, size: int) -> SharedBlock:
        name, memory, file = this_process.create_shared_memory(size)
        return cls(f"{size} {os.urandom(8).hex()} {name}", memory, file)  # A later block may get the same name.

    @staticmethod
    def parts(address: str) -> tuple[int, str]:
        size, _, name = address.split(" ")
        return int(size), name

    @classmethod
    def open(cls, address: str) -> SharedBlock:
        size, name = cls.parts(address)
        return cls(address, this_process.open_shared_memory(name, size))


class Message:
    """`(head, values)` laid out from the offset `after` on. `head` is plain data; `values` a list, dict or None."""

    def __init__(self, numpy: Any, head: Any, values: Any, after: int) -> None:
        self._numpy, self.head, self.values, self.after, self.start = numpy, head, values, after, after
        self.arrays: list[tuple[int, Any]] = []
        self.body = marshal.dumps((head, self._encode(values)))
        self.end = self.start + len(self.body)

    def _encode(self, value: Any) -> Any:
        """An array becomes a tuple, and nothing else does."""
        kind = type(value)
        if kind is self._numpy.ndarray:
            if value.dtype.hasobject:
                return None, value.shape, value.ravel().tolist()
            offset = self.start + -self.start % _ALIGNMENT
            self.arrays.append((offset, value))
            self.start = offset + value.nbytes
            return value.dtype.str, value.shape, offset
        if kind is list:
            return [self._encode(item) for item in value]
        if kind is dict:
            return {key: self._encode(item) for key, item in value.items()}
        if kind in _PLAIN:
            return value
        raise Unsendable(f"A {kind.__name__} cannot be passed between processes. Use isolate=False.")


class Mailbox:
    """One side's use of a block.

    Most programs send the same shapes again and again, so the last layout each way is remembered. Just after a
    switch of processes all code runs from cold caches, and this saves far more than it seems to.
    """

    def __init__(self, numpy: Any, block: SharedBlock) -> None:
        self.block, self._numpy = block, numpy
        self.place = (0, 0)  # Of the marshalled part of what was written last.
        self._written: Any = None
        self._read: Any = (None, None, None)

    def write(self, message: Message) -> None:
        memory, ndarray, values = self.block.memory, self._numpy.ndarray, message.values
        views = [ndarray(array.shape, array.dtype, memory, offset) for offset, array in message.arrays]
        for view, (_, array) in zip(views, message.arrays):
            view[...] = array
        memory[message.start : message.end] = message.body
        self.place, self._written = (message.start, message.end), None
        items = values.values() if type(values) is dict else values
        if values is not None and all(type(item) is ndarray and not item.dtype.hasobject for item in items):
            self._written = (message.head, message.after, type(values) is dict and list(values)), views

    def rewrite(self, head: Any, values: Any, after: int) -> bool:
        """Write a message that differs from the last one only in its numbers. False if this is not one."""
        if self._written is None or values is None:
            return False
        form, views = self._written
        named, ndarray = type(values) is dict, self._numpy.ndarray
        if form != (head, after, named and list(values)) or len(views) != len(values):
            return False
        for view, array in zip(views, values.values() if named else values):
            if type(array) is not ndarray or array.shape != view.shape or array.dtype != view.dtype:
                return False
            view[...] = array
        return True

    def read(self, start: int, end: int, copy: bool) -> tuple[Any, Any]:
        """A message's `(head, values)`. Without `copy`, the arrays last only until the block is written again."""
        body = self.block.memory[start:end]
        if body != self._read[0]:
            head, encoded = marshal.loads(body)
            items = encoded.values() if type(encoded) is dict else encoded
            if encoded is None or not all(type(item) is tuple and item[0] for item in items):
                return head, self._decode(encoded, copy)
            self._read = body, head, self._decode(encoded, False)
        _, head, values = self._read
        if not copy:
            return head, values
        if type(values) is list:
            return head, [array.copy() for array in values]
        return head, {name: array.copy() for name, array in values.items()}

    def _decode(self, value: Any, copy: bool) -> Any:
        kind = type(value)
        if kind is tuple:
            dtype, shape, content = value
            if dtype is None:
                return self._numpy.array(content, object).reshape(shape)
            array = self._numpy.ndarray(shape, dtype, self.block.memory, content)
            return array.copy() if copy else array
        if kind is list:
            return [self._decode(item, copy) for item in value]
        if kind is dict:
            return {key: self._decode(item, copy) for key, item in value.items()}
        return value
