"""Follows the program and all that it starts with ptrace. A thread stops only at its start, exec, signals and end."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Generator
from contextlib import suppress

assert sys.platform != "win32"

from ortdoctor.facts.processes import Crash
from ortdoctor.observation.platforms.linux import crashes, procfs, ptrace
from ortdoctor.observation.platforms.linux.new_image import NewImage
from ortdoctor.observation.platforms.linux.tree import Tree
from ortdoctor.standalone.platforms import launching

NO_PTRACE_SETTING = "ORTDOCTOR_NO_PTRACE"  # For whoever wants to attach a debugger later.
_POLLED = "Libraries were only looked up now and then, and crashes may not have been seen, because {}."
_PRIVILEGED = "{} runs with other privileges, so neither it nor what it started was seen."
_EVENTS_AT_ONCE = 200


class Tracer:
    """`hear` reads what the loader has logged so far, which must come before whatever a process does next."""

    def __init__(self, tree: Tree, log_pipe: str | None, hear: Callable[[], None]) -> None:
        self._tree, self._log_pipe, self._hear = tree, log_pipe, hear
        self._threads: dict[int, int] = {}  # The pid of each.
        self._errands: dict[int, Generator[None, None, None]] = {}
        self._faults: dict[int, list[int]] = {}  # Each thread's registers at the last fault that it went on to handle.
        self._unwanted: set[int] = set()
        self.is_following = True

    def seize(self, pid: int) -> None:
        self._tree.forked(pid, 0)
        if os.environ.get(NO_PTRACE_SETTING):
            self._stand_back(f"{NO_PTRACE_SETTING} is set")
        elif not ptrace.IS_KNOWN:
            self._stand_back("ortdoctor cannot trace programs on this kind of computer")
        else:
            try:
                ptrace.request(ptrace.SEIZE, pid, ptrace.OPTIONS)
                self._threads[pid] = pid
            except OSError as failure:
                self._stand_back(f"the system does not let ortdoctor trace the program ({failure.strerror})")

    def _stand_back(self, why: str) -> None:
        if self.is_following:
            self.is_following = False
            self._tree.blind_spots[_POLLED.format(why)] = None
            for thread in self._threads.keys() - self._errands.keys():
                with suppress(OSError):
                    ptrace.request(ptrace.INTERRUPT, thread)

    def serve(self) -> bool:
        """Deals with the threads that have stopped. Whether there may be more."""
        for _ in range(_EVENTS_AT_ONCE):
            try:
                thread, status = os.waitpid(-1, os.WNOHANG | ptrace.ANY_THREAD)
            except ChildProcessError:
                return False
            if not thread:
                return False
            if os.WIFSTOPPED(status):
                self._stopped(thread, os.WSTOPSIG(status), status >> 16)
            elif self._forget(thread) == thread:
                self._hear()
                self._tree.ended(thread, os.waitstatus_to_exitcode(status))
        return True

    def finish_errands(self) -> None:
        """No process may be left halfway through one. The kernel lets all threads go when their tracer ends."""
        self.is_following, deadline = False, time.monotonic() + 2
        while self._errands and time.monotonic() < deadline:
            with suppress(Exception):  # Whatever has failed, the others must get to their end.
                self.serve()
            time.sleep(0.0005)

    def _forget(self, thread: int) -> int | None:
        with suppress(OSError, KeyError):
            self._errands.pop(thread).close()
        self._faults.pop(thread, None)
        self._unwanted.discard(thread)
        return self._threads.pop(thread, None)

    def _stopped(self, thread: int, number: int, event: int) -> None:
        is_signal = not event and number != ptrace.AT_SYSTEM_CALL
        try:
            with suppress(OSError):  # It has been killed meanwhile.
                if thread not in self._threads:
                    self._meet(thread)
                if is_signal:
                    self._signalled(thread, number)
                elif event == ptrace.EXEC_EVENT:
                    self._forget(ptrace.former_thread(thread))
                    self._threads[thread] = thread
                    self._errands[thread] = self._begin(thread)
                    self._advance(thread)
                elif event == ptrace.EXIT_EVENT and self._threads[thread] == thread:
                    self._hear()
                    self._tree.ending(thread)
                elif not event:
                    self._advance(thread)
        finally:
            is_paused = event == ptrace.STOP_EVENT and number != signal.SIGTRAP  # By Ctrl+Z or the like.
            with suppress(OSError):
                ptrace.request(self._next_step(thread, is_paused), thread, number if is_signal else 0)

    def _next_step(self, thread: int, is_paused: bool) -> int:
        if thread in self._errands:
            return ptrace.LISTEN if is_paused else ptrace.TO_SYSTEM_CALL
        if thread in self._unwanted or not self.is_following:
            self._forget(thread)
            return ptrace.DETACH
        return ptrace.LISTEN if is_paused else ptrace.CONTINUE

    def _meet(self, thread: int) -> None:
        status = procfs.text(thread, "status")
        self._threads[thread] = pid = int(procfs.field(status, "Tgid") or 0)
        if pid == thread:
            self._hear()
            self._tree.forked(pid, int(procfs.field(status, "PPid")))

    def _advance(self, thread: int) -> None:
        if errand := self._errands.pop(thread, None):
            with suppress(StopIteration):
                next(errand)
                self._errands[thread] = errand

    def _begin(self, pid: int) -> Generator[None, None, None]:
        self._hear()
        if (registers := ptrace.registers(pid)) is None:
            self._tree.began(pid, procfs.link(pid, "exe"))
            return
        image = NewImage(pid, registers[ptrace.LAYOUT.sp])
        if image.is_privileged():
            self._unwanted.add(pid)
            yield from image.start_again()
            self._tree.ended(pid)
            self._tree.blind_spots[_PRIVILEGED.format(os.path.basename(image.program) or "A program")] = None
            return
        process = self._tree.began(pid, image.program)
        if process.from_script:
            image.give_back_the_hook()
        traces, process.may_load = image.habits()
        if traces:
            self._stand_back(f"{os.path.basename(image.program)} may have to trace processes itself")
        if self._log_pipe and process.may_load and procfs.knows_own_pid(pid):
            process.is_starting = True
            try:
                process.log = yield from image.switch_log_on(self._log_pipe)
            finally:
                process.is_starting = False

    def _signalled(self, thread: int, number: int) -> None:
        """Runtimes cause faults on purpose, and often. So little is done until one comes that has no handler."""
        process = self._tree.living.get(self._threads[thread])
        if launching.ended_from_outside(-number) or not process or not (registers := ptrace.registers(thread)):
            return
        sender, earlier = ptrace.sender(thread), self._faults.get(thread)
        if sender not in (None, process.pid):
            return
        if sender and earlier and crashes.is_in_handler(thread, registers, earlier):
            registers = earlier
        self._faults[thread] = registers
        if not int(procfs.field(procfs.text(thread, "status"), "SigCgt") or "0", 16) >> number - 1 & 1:
            self._hear()
            if not process.may_load:
                process.read_maps()
            library = process.as_loaded(crashes.file_at_fault(thread, registers))
            process.fault = Crash(-number, library, process.loads.seeking(library))
