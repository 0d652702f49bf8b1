"""A worker as a process: its start, what it prints, and its end."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any

from .. import helpers, wire
from ..channel import MARK
from ..installed import InstalledPack
from ..platforms import launching
from .engine import Failure
from .lane import Pipes

_PARTING = 2.0
_OUTPUT_KEPT = 64 * 1024
_LANE = (MARK + '{"event": "lane"').encode()
_OUR_LINES = re.compile(re.escape(MARK.encode()) + rb"[^\n]*")
# The signals that a process brings upon itself, by what `faulthandler` calls them.
_CRASHES = {
    b"Segmentation": "SIGSEGV",
    b"Aborted": "SIGABRT",
    b"Bus": "SIGBUS",
    b"Floating": "SIGFPE",
    b"Illegal": "SIGILL",
}


class WorkerProcess:
    def __init__(self, command: list[str], environment: dict[str, str], verbose: bool) -> None:
        self._command, self._environment, self._verbose = command, environment, verbose
        self.stage: str | None = "launch"  # Until it has given a lane.
        self.process: subprocess.Popen[bytes] | None = None
        self.pipes: Pipes | None = None
        self._given_up = False
        self._held = ExitStack()
        self.printed = 0, b""  # How much in all, and the end of it.
        self._unread, self._asides = b"", b""  # Of its answers: a line not yet whole, and those that offer no lane.
        self.lanes: list[list[str]] = []  # Offered, and not yet taken.

    def start(self, pack: InstalledPack) -> None:
        """Linux ends the worker with the thread that started it, so that is a thread which lives just as long.

        Nothing inside the worker could do this: a driver that hangs while a session is made holds Python's lock.
        """
        started, failures = threading.Event(), []

        def keep() -> None:
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            try:
                process = self.process = launching.start_helper(self._command, env=self._environment, **streams)
            except Exception as failure:  # noqa: BLE001 - raised in the thread that waits
                failures.append(failure)
                return
            finally:
                started.set()
            assert process.stderr
            if self._given_up:
                process.kill()
            for chunk in helpers.drain(process.stderr):
                count, kept = self.printed
                self.printed = count + len(chunk), (kept + chunk)[-_OUTPUT_KEPT:]
                if self._verbose and sys.stderr:
                    with suppress(OSError, ValueError):
                        sys.stderr.write(_text(chunk))

        self._keeper = threading.Thread(target=keep, name="ortdoctor-worker", daemon=True)
        self._keeper.start()
        started.wait()
        if self.process is None:
            raise OSError(failures[0]) from failures[0]
        assert self.process.stdin and self.process.stdout
        bell = f"ortdoctor-{os.urandom(8).hex()}"
        self.pipes = Pipes(self.process.stdin.fileno(), self.process.stdout.fileno(), bell, self._held)
        self._write({"pack": pack.to_request(), "bell": bell})

    def order(self, verb: str, subject: object = None) -> None:
        if self.stage is None:
            self._write([verb, subject])

    def _write(self, message: Any) -> None:
        with suppress(OSError):  # Whoever waits for it next learns that it has died.
            if self.pipes:
                self.pipes.send(json.dumps(message).encode() + b"\n")

    def listen(self) -> bool:
        """Read what is there, or say that nothing will come. A frozen app may print other lines as it starts."""
        data = self.pipes.read() if self.pipes else b""
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            if line.startswith(_LANE):
                self.lanes.append(json.loads(line[len(MARK) :])["ends"])
                self.stage = None
            elif self.stage and line.startswith(MARK.encode()):
                self.stage = "start"
            else:
                self._asides = (self._asides + line)[-_OUTPUT_KEPT:]
        return bool(data)

    def has_exited(self) -> bool:
        return self.process is not None and self.process.poll() is not None

    def said(self, since: int) -> str:
        return _text(self._printed_since(since))

    def _printed_since(self, since: int) -> bytes:
        count, kept = self.printed
        return kept[max(0, len(kept) - (count - since)) :]

    def log(self, since: int, lane: str) -> str:
        """All that came before a lane's error. cuDNN's own status is only here, and tells a lack of memory."""
        deadline, mark = time.monotonic() + _PARTING, (wire.END_OF_LOG % lane.encode()).strip()
        while mark not in self._printed_since(since) and time.monotonic() < deadline:
            time.sleep(0.001)
        return self.said(since)

    def death(self, stage: str, since: int, otherwise: str) -> Failure:
        """How it ended. One thread at a time may call this or `listen`."""
        try:
            status = self.process.wait(_PARTING) if self.process else None
        except subprocess.TimeoutExpired:
            status = None
        if status is None:
            return Failure("start", otherwise)
        self._keeper.join(_PARTING)
        while self.pipes and self.pipes.readable(0) and self.listen():
            pass
        status = status or _crash_status(self._asides + self._unread)
        incidental = wire.OWN_ERROR.strip() in self.printed[1] or status == 0 or launching.ended_from_outside(status)
        return Failure(self.stage or stage, output=self.said(since), status=status, incidental=incidental)

    def end(self, gently: bool) -> None:
        """Gently, it is left to close its models first. No call may be under way then."""
        self._given_up, process = True, self.process
        if process is None:
            return
        assert process.stdin
        if gently:
            self.pipes = None
            process.stdin.close()
        else:
            process.kill()
        if self._keeper is not threading.current_thread():  # The garbage collector runs in any thread.
            self._keeper.join(_PARTING if gently else 0.2)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
        process.kill()
        launching.end_leftovers(process)
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)  # A process stuck inside a driver cannot be ended, and must not take us with it.

    def close_pipes(self) -> None:
        self.pipes = None
        if self.process:
            for pipe in filter(None, (self.process.stdin, self.process.stdout)):
                pipe.close()
        self._held.close()

    def disown(self) -> None:
        """In a forked copy of the caller: let go of the original's worker without disturbing it."""
        self.close_pipes()
        process, self.process = self.process, None
        if process and process.stderr:
            process.returncode = 0
            process.stderr.close()


def _text(output: bytes) -> str:
    return helpers.decode_output(_OUR_LINES.sub(b"", output))


def _crash_status(last_words: bytes) -> int:
    """The status that a worker's last words stand for, or 0.

    A program that ignores SIGCHLD, or collects every child itself, reads each status as 0.
    """
    said = re.search(rb"Fatal Python error: ([A-Za-z]+)", last_words)
    return -int(getattr(signal, _CRASHES[said[1]], 0)) if said and said[1] in _CRASHES else 0
