"""Finds a function's caller in a stopped thread, from the tables (.eh_frame) that C++ exceptions use.

It knows what compilers write for ordinary functions, which is enough to climb out of the C and C++ libraries. Merely
searching the stack for addresses would blame libraries whose calls had returned long before.
"""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace

ReadMemory = Callable[[int, int], bytes]

_PT_LOAD, _PT_GNU_EH_FRAME = 1, 0x6474E550
_USUAL_INDEX = bytes([1, 0x1B, 0x03, 0x3B])  # Its version, and that all its numbers have four bytes.
_ADVANCES = {0x02: "B", 0x03: "H", 0x04: "I"}
_ADDRESS = (1 << 48) - 1  # Arm signs a return address in the bits above.


class UnknownFrame(Exception):
    """The tables say nothing of this code, or something unusual."""


class _Bytes:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, layout: str) -> int:
        (value,) = struct.unpack_from(layout, self.data, self.at)
        self.at += struct.calcsize(layout)
        return int(value)

    def number(self, signed: bool = False) -> int:
        value, shift, byte = 0, 0, 0x80
        while byte & 0x80:
            byte = self.take("B")
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value - (1 << shift) if signed and byte & 0x40 else value

    def skip_block(self) -> None:
        length = self.number()
        self.at += length


@dataclass(frozen=True)
class _Rules:
    """The frame begins at a register plus an offset, and saved registers lie at offsets from there."""

    register: int = 0
    offset: int = 0
    saved: dict[int, int] = field(default_factory=dict)


def caller(read: ReadMemory, file_start: int, pc: int, registers: dict[int, int], sp: int) -> int:
    """The return address. `registers`, by DWARF's numbers, of which `sp` is one, become the caller's."""
    try:
        rules, return_register = _rules_at(read, file_start, pc)
        frame = registers[rules.register] + rules.offset
        registers |= {number: _Bytes(read(frame + offset, 8)).take("Q") for number, offset in rules.saved.items()}
        registers[sp] = frame
        return registers[return_register] & _ADDRESS
    except (struct.error, LookupError, ValueError) as failure:
        raise UnknownFrame from failure


def _entry_for(read: ReadMemory, file_start: int, pc: int) -> tuple[int, int]:
    """Where the nearest function before `pc` starts, and where its entry is."""
    table, count = struct.unpack("32xQ16xH", read(file_start, 58))
    segments = dict(reversed(list(struct.iter_unpack("I12xQ32x", read(file_start + table, 56 * count)))))
    index = file_start - segments[_PT_LOAD] + segments[_PT_GNU_EH_FRAME]
    form, functions = struct.unpack("4s4xI", read(index, 12))
    rows = memoryview(read(index + 12, 8 * min(functions, 1 << 20))).cast("i")
    if form != _USUAL_INDEX or not (row := bisect_right(rows[::2], pc - index)):
        raise UnknownFrame
    return index + rows[2 * row - 2], index + rows[2 * row - 1]


def _record(read: ReadMemory, address: int) -> _Bytes:
    return _Bytes(read(address + 4, min(_Bytes(read(address, 4)).take("I"), 1 << 16)))


def _rules_at(read: ReadMemory, file_start: int, pc: int) -> tuple[_Rules, int]:
    start, address = _entry_for(read, file_start, pc)
    entry = _record(read, address)
    common = _record(read, address + 4 - entry.take("I"))
    entry.take("i")
    if pc >= start + entry.take("i") or common.data[5:6] != b"z":
        raise UnknownFrame
    common.at = common.data.index(0, 5) + 1
    steps, return_register = (common.number(), common.number(signed=True)), common.take("B")
    common.skip_block()
    entry.skip_block()
    first = _follow(common, _Rules(), 0, *steps)
    return _follow(entry, first, pc - start, *steps), return_register


def _follow(code: _Bytes, first: _Rules, distance: int, code_step: int, data_step: int) -> _Rules:
    """The rules that hold so many bytes into the function."""
    rules, remembered = first, []
    while distance >= 0 and code.at < len(code.data):
        kind, low = divmod(operation := code.take("B"), 0x40)
        if kind == 1 or operation in _ADVANCES:
            distance -= code_step * (low if kind else code.take(_ADVANCES[operation]))
        elif kind == 2 or operation in (0x05, 0x11):  # A register is saved.
            number = low if kind else code.number()
            rules = replace(rules, saved=rules.saved | {number: data_step * code.number(signed=operation == 0x11)})
        elif kind == 3 or operation in (0x06, 0x07, 0x08):  # It no longer is.
            number = low if kind else code.number()
            rules = replace(rules, saved=first.saved | {key: at for key, at in rules.saved.items() if key != number})
        elif operation == 0x0A:
            remembered.append(rules)
        elif operation == 0x0B:
            rules = remembered.pop()
        elif operation == 0x0C:
            rules = replace(rules, register=code.number(), offset=code.number())
        elif operation == 0x0D:
            rules = replace(rules, register=code.number())
        elif operation == 0x0E:
            rules = replace(rules, offset=code.number())
        elif operation == 0x2E:  # The size of the arguments.
            code.number()
        elif operation not in (0x00, 0x2D):  # Nothing, and Arm's signing.
            raise UnknownFrame
    return rules
