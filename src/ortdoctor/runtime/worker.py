"""The Session's side of a worker process."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
import time
import weakref
from contextlib import ExitStack, suppress
from typing import Any

import numpy

from ortdoctor import children
from ortdoctor.errors import Cancelled
from ortdoctor.runtime.engine import Failure, Job, RunRequest
from ortdoctor.standalone import wire
from ortdoctor.standalone.channel import MARK
from ortdoctor.standalone.platforms import launching, this_process
from ortdoctor.standalone.sessions import error_text

_SLICE = 100  # Milliseconds between looks at the clock, the process and `terminate`.
_LONGEST_STEP = 0.5  # Seconds. Where more lie between two looks, this process was paused or the computer asleep.
_START_LIMIT = 60.0  # For Python and NumPy alone. The caller's limit is for ORT.
_PARTING = 2.0
_OUTPUT_KEPT = 64 * 1024
_ANSWER = (MARK + '{"event": "at"').encode()

_workers: weakref.WeakSet[Worker] = weakref.WeakSet()


class Worker:
    """One thread at a time may use it, but for `interrupt`."""

    def __init__(self, job: Job) -> None:
        self.job, self.usable = job, True
        self.description: dict[str, Any] = {}
        self._stage, self._busy = "launch", True
        self._process: subprocess.Popen[bytes] | None = None
        self._mailbox: wire.Mailbox | None = None
        self._held = ExitStack()
        self._output, self._unread = bytearray(), b""
        self._asides = b""  # The lines among its answers that are none.
        self._own_reader: int | None = None  # Of the requests.
        self._place = (0, 0)
        _workers.add(self)

    def open(self) -> None:
        job = self.job.to_request()
        try:
            self._start()
            self._receive(_START_LIMIT)
        except (OSError, RuntimeError, MemoryError) as failure:
            self.close()
            raise Failure("start", error_text(failure)) from failure
        except BaseException:
            self.close()
            raise
        self._stage = "session"
        self.description = self._ask("open", job, None, self.job.load_limit)[0]
        self._stage = "run"

    def run(self, request: RunRequest) -> list[Any]:
        head = request.names, request.settings and tuple(request.settings)
        outputs: list[Any] = self._ask("run", head, request.feed, self.job.run_limit, request.options)[1]
        return outputs

    def end_profiling(self) -> str:
        return str(self._ask("end_profiling", None, None, self.job.load_limit)[0])

    def _start(self) -> None:
        """Linux ends the worker with the thread that started it, so that is a thread which lives just as long.

        Nothing inside the worker could do this: a driver that hangs while a session is made holds Python's lock.
        """
        started, failures = threading.Event(), []
        verbose = 0 <= self.job.options.attributes.get("log_severity_level", -1) <= 2

        def keep() -> None:
            try:
                command = children.helper_command("session_worker")
                process = self._process = children.start(command, children.child_environment())
            except Exception as failure:  # noqa: BLE001 - raised in the thread that waits
                failures.append(failure)
                return
            finally:
                started.set()
            assert process.stderr
            if not self.usable:  # Given up while it was being started.
                process.kill()
            children.keep_output(process.stderr, self._output, _OUTPUT_KEPT, _echo if verbose else None)

        self._keeper = threading.Thread(target=keep, name="ortdoctor-worker", daemon=True)
        self._keeper.start()
        started.wait()
        if self._process is None:
            raise Failure("start", error_text(failures[0])) from failures[0]
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin.fileno(), self._process.stdout.fileno()
        bell = f"ortdoctor-{os.urandom(8).hex()}"
        self._readable = launching.watch_pipe(self._answers, bell, self._held)
        self._own_reader = launching.own_reader(self._requests)
        if self._own_reader is not None:
            self._held.callback(os.close, self._own_reader)
        request = {"pack": self.job.pack.to_request(), "bell": bell}
        self._send(json.dumps(request).encode() + b"\n")

    def _ask(self, verb: str, head: Any, values: Any, limit: float | None, options: Any = None) -> tuple[Any, Any]:
        assert self._mailbox
        try:
            self._busy = True
            self._output.clear()
            if not self._mailbox.rewrite((verb, head), values, 0):
                message = wire.Message(numpy, (verb, head), values, 0)
                if message.end > self._mailbox.block.size:
                    self._send(wire.SIGNAL.pack(wire.GROW, message.end))
                    self._receive(limit)
                self._mailbox.write(message)
            self._send(wire.SIGNAL.pack(*self._mailbox.place))
            self._receive(limit, options)
            try:
                (worked, head), values = self._mailbox.read(*self._place, copy=True)
            except (ValueError, EOFError, TypeError):  # Windows opens a dead worker's block as a new, empty one.
                raise self._death() from None
            self._busy = False
        except BaseException:
            self.close()  # After Ctrl+C too: the answer that is still to come must never be taken for the next one.
            raise
        if not worked:
            raise Failure(head[0], head[1], output=self._log())
        return head, values

    def _send(self, data: bytes) -> None:
        # A dead worker's pipe may still take a request. With no reader of our own, nothing would show that later.
        if self._own_reader is None and self._process and self._process.poll() is not None:
            raise self._death(idle=True)
        try:
            os.write(self._requests, data)
        except OSError:
            raise self._death(idle=True) from None

    def _receive(self, limit: float | None, options: Any = None) -> None:
        waited, looked = 0.0, time.monotonic()
        while True:
            if self._readable(_SLICE if limit is None or limit > 1 else 10):
                data = os.read(self._answers, 4096)
                if data == wire.SAME_PLACE:
                    return
                if not data:
                    raise self._death()
                if self._understand(data):
                    return
            elif not self.usable or (self._process and self._process.poll() is not None and not self._readable(0)):
                raise self._death()
            if getattr(options, "terminate", False):
                raise Cancelled("The run was stopped by RunOptions.terminate.")
            now = time.monotonic()
            waited, looked = waited + min(now - looked, _LONGEST_STEP, (limit or 0) / 4), now
            if limit is not None and waited > limit:
                raise self._silence(limit)

    def _understand(self, data: bytes) -> bool:
        """Other lines may come first: the helper's greeting, and whatever a frozen app prints as it starts."""
        *lines, self._unread = (self._unread + data).split(b"\n")
        if self._stage == "launch" and any(line.startswith(MARK.encode()) for line in lines):
            self._stage = "start"
        if not lines or not lines[-1].startswith(_ANSWER):
            self._asides = (self._asides + b"\n".join(lines))[-_OUTPUT_KEPT:]
            return False
        address, start, end = json.loads(lines[-1][len(MARK) :])["at"]
        self._place = start, end
        if self._mailbox is None or address != self._mailbox.block.address:
            try:
                self._mailbox = wire.Mailbox(numpy, wire.SharedBlock.open(address))
            except OSError as failure:
                raise self._death(f"Its shared memory could not be opened: {failure}") from failure
        return True

    def _silence(self, limit: float) -> Failure:
        from ortdoctor.runtime import endings

        assert self._process
        return Failure(self._stage, output=self._said(), waited=limit, incidental=endings.was_paused(self._process.pid))

    def _death(self, otherwise: str = "It stopped answering.", idle: bool = False) -> Failure:
        from ortdoctor.runtime import endings

        assert self._process
        try:
            status = self._process.wait(_PARTING) or endings.crash_status(self._asides)
        except subprocess.TimeoutExpired:
            return Failure("start", otherwise)
        self._keeper.join(_PARTING)
        incidental = idle or self._request_is_unread() or wire.OWN_ERROR.strip() in self._output
        incidental = incidental or status == 0 or launching.ended_from_outside(status)
        return Failure(self._stage, output=self._said(), status=status, incidental=incidental)

    def _request_is_unread(self) -> bool:
        with suppress(OSError):
            return self._own_reader is not None and bool(os.read(self._own_reader, 1))
        return False

    def _log(self) -> str:
        """cuDNN's own status is only here, and tells a lack of memory from other faults."""
        deadline = time.monotonic() + _PARTING
        while wire.END_OF_LOG.strip() not in self._output and time.monotonic() < deadline:
            time.sleep(0.001)
        return self._said()

    def _said(self) -> str:
        return _text(bytes(self._output))

    def interrupt(self) -> None:
        if self._busy:
            self.usable = False
            if process := self._process:
                process.kill()

    def abandon(self) -> None:
        self._busy = True  # So that it is killed, and not asked to end.

    def close(self) -> None:
        self.usable = False
        process, self._process, self._mailbox = self._process, None, None
        if process is None:
            return
        assert process.stdin and process.stdout
        process.stdin.close()
        if self._busy:
            process.kill()
        if self._keeper is not threading.current_thread():  # The garbage collector runs in any thread.
            self._keeper.join(_PARTING)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
        children.end_tree(process)
        process.stdout.close()
        self._held.close()

    def disown(self) -> None:
        """In a forked copy of the caller: let go of the original's worker without disturbing it."""
        self.usable = False
        process, self._process, self._mailbox = self._process, None, None
        if process:
            process.returncode = 0
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                pipe.close()
            self._held.close()


def _text(output: bytes) -> str:
    return children.decode_output(output.replace(wire.END_OF_LOG.strip(), b"").replace(wire.OWN_ERROR.strip(), b""))


def _echo(chunk: bytes) -> None:
    if sys.stderr:
        with suppress(OSError, ValueError):
            sys.stderr.write(_text(chunk))


def _disown_all() -> None:
    for worker in _workers:
        worker.disown()


this_process.after_fork(_disown_all)
