"""How a Session and its worker talk: each message lies in one block of shared memory, and a pipe says where.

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
import sys
from typing import Any

# From the Session: where the request's marshalled part starts and ends, or GROW and the size that it needs.
SIGNAL = struct.Struct("<qq")
GROW = -1
# The worker prints this before it reports an error, so that the Session knows when it has read all that ORT logged.
END_OF_LOG = b"\x1eortdoctor:end of log\n"

_ALIGNMENT = 64
_PLAIN = (type(None), bool, int, float, str, bytes)


class Block:
    """Shared memory. It is never closed, only dropped, since an array may still look into it."""

    def __init__(self, address: str, memory: mmap.mmap, file: Any = None) -> None:
        self.address, self.memory, self.size = address, memory, len(memory)
        self._file = file

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    @classmethod
    def create(cls, size: int) -> Block:
        token = os.urandom(8).hex()
        if sys.platform == "win32":
            name = f"Local\\ortdoctor-{token}"
            return cls(f"{size} {token} {name}", mmap.mmap(-1, size, name))
        else:  # noqa: RET505 - mypy follows only this form of platform check
            file = _nameless_file()
            file.truncate(size)
            name = f"/proc/{os.readlink('/proc/self')}/fd/{file.fileno()}"
            return cls(f"{size} {token} {name}", mmap.mmap(file.fileno(), size), file)

    @classmethod
    def open(cls, address: str) -> Block:
        size, _, name = address.split(" ")
        if sys.platform == "win32":
            return cls(address, mmap.mmap(-1, int(size), name))
        else:  # noqa: RET505
            with open(name, "r+b", buffering=0) as file:
                return cls(address, mmap.mmap(file.fileno(), int(size)))


def _nameless_file() -> Any:
    """Not in /dev/shm, of which a container has only 64 MB."""
    try:
        return open(getattr(os, "memfd_create")("ortdoctor"), "r+b", buffering=0)  # noqa: B009
    except (AttributeError, OSError):  # A Python built against an old glibc, or a sandbox.
        import tempfile

        return tempfile.TemporaryFile(buffering=0)


class Message:
    """`(head, values)` laid out from the offset `start` on. `head` is plain data, and `values` may hold arrays."""

    __slots__ = ("_arrays", "_body", "_numpy", "end", "start")

    def __init__(self, numpy: Any, head: Any, values: Any, start: int = 0) -> None:
        self._numpy, self.start = numpy, start
        self._arrays: list[tuple[int, Any]] = []
        self._body = marshal.dumps((head, self._encode(values)))
        self.end = self.start + len(self._body)

    def _encode(self, value: Any) -> Any:
        """An array becomes a tuple, and nothing else does."""
        kind = type(value)
        if kind is self._numpy.ndarray:
            if value.dtype.hasobject:
                return None, value.shape, value.ravel().tolist()
            offset = self.start + -self.start % _ALIGNMENT
            self._arrays.append((offset, value))
            self.start = offset + value.nbytes
            return value.dtype.str, value.shape, offset
        if kind is list:
            return [self._encode(item) for item in value]
        if kind is dict:
            return {key: self._encode(item) for key, item in value.items()}
        if kind in _PLAIN:
            return value
        raise TypeError(f"A {kind.__name__} cannot be passed between processes. Use isolate=False.")

    def write(self, block: Block) -> None:
        for offset, array in self._arrays:
            self._numpy.ndarray(array.shape, array.dtype, block.memory, offset)[...] = array
        block.memory[self.start : self.end] = self._body


def read(numpy: Any, block: Block, start: int, end: int, copy: bool) -> tuple[Any, Any]:
    """The `(head, values)` of a Message. Without `copy`, its arrays last only until the block is written again."""
    head, values = marshal.loads(block.memory[start:end])
    return head, _decode(numpy, block.memory, values, copy)


def _decode(numpy: Any, memory: mmap.mmap, value: Any, copy: bool) -> Any:
    kind = type(value)
    if kind is tuple:
        dtype, shape, content = value
        if dtype is None:
            return numpy.array(content, object).reshape(shape)
        array = numpy.ndarray(shape, dtype, memory, content)
        return array.copy() if copy else array
    if kind is list:
        return [_decode(numpy, memory, item, copy) for item in value]
    if kind is dict:
        return {key: _decode(numpy, memory, item, copy) for key, item in value.items()}
    return value
