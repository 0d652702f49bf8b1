"""The conversation between the window and its worker: a task goes in; events, questions and one ending come out."""

from __future__ import annotations

import binascii
import os
import pickle
import queue
import signal
import threading
from collections.abc import Callable
from typing import Any

from ortdoctor.errors import Cancelled, FindingError, InputError
from ortdoctor.gui.phrases import as_a_whole
from ortdoctor.gui.values import JobFailure
from ortdoctor.progress import Progress
from ortdoctor.standalone.platforms import this_process

Message = tuple[str, Any]
_MARK = b"ortdoctor-window "
_ORPHAN_SECONDS = 60


def encode(kind: str, value: object) -> bytes:
    return b"\n" + _MARK + binascii.b2a_base64(pickle.dumps((kind, value)))


def decode(line: bytes) -> Message | None:
    """None for what something else printed, such as a site's start-up script."""
    whole = line.startswith(_MARK) and line.endswith(b"\n")
    return pickle.loads(binascii.a2b_base64(line[len(_MARK) :])) if whole else None


class Line(Progress):
    """A task's progress, through which it can also ask the user."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        super().__init__(lambda event: self.send("event", event))
        self._write, self._writing = write, threading.Lock()
        self._answers: queue.SimpleQueue[object] = queue.SimpleQueue()

    def send(self, kind: str, value: object) -> None:
        data = encode(kind, value)
        with self._writing:
            try:
                self._write(data)
            except OSError:
                self.cancel()  # The window is gone.

    def ask(self, question: object) -> Any:
        self.check()
        self.send("question", question)
        answer = self._answers.get()
        self.check()
        return answer

    def unasked(self) -> Any:
        """The next answer that the window has sent unasked, or None."""
        return None if self._answers.empty() else self._answers.get()

    def cancel(self) -> None:
        super().cancel()
        self._answers.put(None)

    def receive(self, answer: object) -> None:
        self._answers.put(answer)

    def perform(self, task: Callable[..., object], arguments: tuple[object, ...]) -> None:
        try:
            self.send("done", task(self, *arguments))
        except Cancelled:
            self.send("failed", JobFailure(cancelled=True))
        except FindingError as failure:
            self.send("failed", JobFailure(findings=(failure.finding,)))
        except InputError as failure:
            self.send("failed", JobFailure(as_a_whole(str(failure))))
        except Exception:  # noqa: BLE001 - the job's boundary: the window logs it and says so
            import traceback

            self.send("crashed", traceback.format_exc())


def serve() -> None:
    """The worker process's main function."""
    signal.signal(signal.SIGINT, lambda *_: None)  # The window decides, and closes our input when it ends.
    inward = open(this_process.detach_stream(0), "rb")  # noqa: SIM115 - both are open for the process's life
    outward = open(this_process.detach_stream(1), "wb")  # noqa: SIM115
    messages = filter(None, map(decode, inward))

    def write(data: bytes) -> None:
        outward.write(data)
        outward.flush()

    line = Line(write)

    def listen() -> None:
        for _, answer in messages:
            line.receive(answer)
        line.cancel()
        threading.Event().wait(_ORPHAN_SECONDS)
        os._exit(1)

    if first := next(messages, None):
        threading.Thread(target=listen, daemon=True).start()
        line.perform(*first[1])
    os._exit(0)  # An orderly exit would wait for the lock on `inward`, which the listener holds.
