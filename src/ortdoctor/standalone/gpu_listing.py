"""The helper that keeps asking the driver which processes hold a GPU. Each line of input asks for an answer at once."""

from __future__ import annotations

import queue
import sys
import threading
import time

from . import providers
from .channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Seconds. A process takes a GPU soon after it has loaded the libraries, if at all, and then keeps it until it ends.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSES_IN_A_WAIT = 0.005, 0.25, 20


def main(request: dict[str, Any], channel: Channel) -> None:
    questions: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read, args=(questions,), daemon=True).start()
    answers, last_asked = 0, time.monotonic()
    for users in providers.gpu_users(channel):
        channel.send("listed", users=users, answers=answers)
        pause = min(max((time.monotonic() - last_asked) / _PAUSES_IN_A_WAIT, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        try:
            while questions.get(timeout=pause):
                answers, last_asked, pause = answers + 1, time.monotonic(), 0
        except queue.Empty:
            continue
        return


def _read(questions: queue.SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        questions.put(line)
    questions.put(b"")
