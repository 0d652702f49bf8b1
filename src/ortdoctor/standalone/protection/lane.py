"""The caller's side of the pipes to a worker."""

from __future__ import annotations

import os
from contextlib import ExitStack, suppress
from typing import Any, Callable

import numpy

from .. import lending, wire
from ..platforms import launching, this_process


class Pipes:
    """One each way. `readable` waits up to so many milliseconds for an answer, or for the end of the pipe."""

    def __init__(self, requests: int, answers: int, bell: str, held: ExitStack) -> None:
        self._requests, self._answers = requests, answers
        self.readable = launching.watch_pipe(answers, bell, held)
        self._own_reader = launching.own_reader(requests)
        if self._own_reader is not None:
            held.callback(os.close, self._own_reader)

    def send(self, data: bytes) -> None:
        os.write(self._requests, data)

    def read(self) -> bytes:
        return os.read(self._answers, 4096)

    @property
    def shows_unread(self) -> bool:
        return self._own_reader is not None

    def has_unread(self) -> bool:
        """Whether a worker that has died had not yet taken the last request."""
        with suppress(OSError):
            return self._own_reader is not None and bool(os.read(self._own_reader, 1))
        return False


class Lane:
    """The way of one call at a time to the worker and back. Its methods raise OSError if the worker is gone."""

    def __init__(self, name: str, address: str, requests: str, answers: str) -> None:
        self.name, self._address = name, address.encode()
        self._mailbox: Any = wire.Mailbox(numpy, wire.SharedBlock.open(address))
        self._borrower = lending.Borrower(numpy)
        with ExitStack() as held:
            ends = []
            for pipe, mode in (requests, os.O_WRONLY), (answers, os.O_RDONLY):
                ends.append(this_process.open_pipe(pipe, mode))
                held.callback(os.close, ends[-1])
            self.pipes = Pipes(ends[0], ends[1], name, held)
            self._held = held.pop_all()

    def exchange(self, head: Any, values: Any, wait: Callable[[], None]) -> tuple[bool, Any, Any]:
        """Whether the request worked, and the answer's head and values. `wait` returns when there is that to read."""
        if not self._mailbox.rewrite(head, values, 0):
            message = wire.Message(numpy, head, values, 0)
            if message.end > self._mailbox.block.size:
                self._signal(wire.GROW, message.end, wait)
            self._mailbox.write(message)
        start, end = self._mailbox.place
        start, end = self._signal(start, end, wait)
        try:
            (worked, answer), values = self._mailbox.read(start, end, copy=True)
        except (ValueError, EOFError, TypeError):  # Windows opens a dead worker's block as a new, empty one.
            raise BrokenPipeError("It stopped answering.") from None
        if worked and answer and head[0] == "run":
            for index, loan in answer.items():
                values.insert(index, self._borrower.borrow(loan))
        return worked, answer, values

    def _signal(self, start: int, end: int, wait: Callable[[], None]) -> tuple[int, ...]:
        self.pipes.send(wire.SIGNAL.pack(start, end, self._borrower.held()))
        wait()
        data = self.pipes.read()
        if not data:
            raise BrokenPipeError("It stopped answering.")
        address = data[wire.PLACE.size :]
        if address != self._address:
            self._mailbox, self._address = wire.Mailbox(numpy, wire.SharedBlock.open(address.decode())), address
        return wire.PLACE.unpack_from(data)

    def quit(self) -> None:
        """Its thread in the worker ends, once that has done what it is doing."""
        with suppress(OSError):
            self.pipes.send(wire.SIGNAL.pack(wire.QUIT, 0, 0))

    def has_ended(self) -> bool:
        """After `quit`: whether the worker has lived to finish the call."""
        with suppress(OSError):
            return bool(self.pipes.readable(0) and self.pipes.read())
        return False

    def close(self) -> None:
        self._mailbox, self._borrower = None, lending.Borrower(numpy)
        self._held.close()
