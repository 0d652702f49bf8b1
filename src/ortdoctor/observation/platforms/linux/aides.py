"""The small processes that work beside a program. Each is a fork of this one, which takes a millisecond to start."""

from __future__ import annotations

import ctypes
import gc
import os
import pickle
import select
import signal
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from ortdoctor.trace import log

assert sys.platform != "win32"

_NAME = b"(watching)"
_ARGUMENTS_START = 45  # Among the fields of /proc/PID/stat that follow the name.


class Conversation:
    """One end of a conversation between two processes of ours."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming, self.outgoing = incoming, outgoing

    def send(self, message: object) -> None:
        data = pickle.dumps(message)
        data = len(data).to_bytes(4, "little") + data
        with suppress(BrokenPipeError):  # The next `receive` tells.
            while data:
                data = data[os.write(self.outgoing, data) :]

    def receive(self, seconds: float | None = None) -> Any:
        """None if the other side has gone, or says nothing in that time."""
        if not ready([self.incoming], seconds):
            return None
        size = int.from_bytes(self._read(4), "little")
        data = self._read(size)
        return pickle.loads(data) if size and len(data) == size else None

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size and (chunk := os.read(self.incoming, size - len(data))):
            data += chunk
        return data

    def close(self) -> None:
        os.close(self.incoming)
        os.close(self.outgoing)


class Aide(Conversation):
    """Runs `work` with every signal blocked, and with no descriptors but its line and those in `keep`.

    If the system has no room for another process, its pid is None, and it answers nothing.
    """

    def __init__(self, work: Callable[[Conversation], None], keep: Iterable[int] = ()) -> None:
        (questions, asking), (answers, answering) = os.pipe(), os.pipe()
        super().__init__(answers, asking)
        theirs = Conversation(questions, answering)
        self.pid: int | None = None
        with suppress(OSError):
            self.pid = fork()
        if self.pid == 0:
            try:
                signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
                gc.freeze()  # Our parent's garbage would close descriptors whose numbers are in use again.
                close_all_but({questions, answering, *keep})
                _rename()
                work(theirs)
            except BaseException:  # noqa: BLE001 - the process boundary
                log.debug("a process beside the program failed", exc_info=True)
            finally:
                os._exit(0)
        theirs.close()

    def ask(self, question: object, seconds: float | None = None) -> Any:
        self.send(question)
        return self.receive(seconds)

    def end(self) -> None:
        self.close()
        with suppress(ChildProcessError):
            if self.pid and not os.waitpid(self.pid, os.WNOHANG)[0]:
                os.kill(self.pid, signal.SIGKILL)
                os.waitpid(self.pid, 0)


def fork() -> int:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # The window's worker has threads.
        return os.fork()


def ready(descriptors: Iterable[int], seconds: float | None, event: int = select.POLLIN) -> list[int]:
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, event)
    return [descriptor for descriptor, _ in poll.poll(None if seconds is None else 1000 * seconds)]


def signal_bell(numbers: Iterable[int]) -> int:
    """A descriptor that is ready while one of these blocked signals waits.

    Python's `sigtimedwait` cannot do the waiting: stopped for longer than its time, it makes a signal up.
    """
    mask = (ctypes.c_uint64 * 16)(sum(1 << number - 1 for number in numbers))
    if (bell := int(ctypes.CDLL(None, use_errno=True).signalfd(-1, mask, os.O_CLOEXEC))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return bell


def close_all_but(keep: set[int]) -> None:
    """A standard stream that is not kept leads nowhere."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in {0, 1, 2} - keep:
        os.dup2(nothing, stream)
    try:
        opened: Iterable[int] = [int(name) for name in os.listdir("/proc/self/fd")]
    except OSError:
        opened = range(4096)
    for descriptor in set(opened) - keep - {0, 1, 2}:
        with suppress(OSError):
            os.close(descriptor)


def _rename() -> None:
    """`pkill ortdoctor` must not find it: a signal that reaches the witness is taken to have reached the program."""
    with suppress(OSError, ValueError), open("/proc/self/stat", "rb") as stat:
        start, end = map(int, stat.read().rpartition(b")")[2].split()[_ARGUMENTS_START : _ARGUMENTS_START + 2])
        with open("/proc/self/comm", "wb") as name, open("/proc/self/mem", "r+b", buffering=0) as memory:
            name.write(_NAME)
            os.pwrite(memory.fileno(), _NAME[: end - start - 1].ljust(end - start, b"\0"), start)
