"""Takes the debug events of a program and of all that it starts. It sets no breakpoint, and adds no code."""

from __future__ import annotations

import _winapi
import sys
import time
from collections.abc import Callable
from ctypes import byref

assert sys.platform == "win32"

from ortdoctor.observation.output import KeptOutput
from ortdoctor.observation.platforms.windows import api, exceptions, threads
from ortdoctor.observation.platforms.windows.api import HANDLED, NOT_HANDLED, DebugEvent, EventKind, kernel
from ortdoctor.observation.platforms.windows.debuggee import Debuggee
from ortdoctor.observation.platforms.windows.searching import headers
from ortdoctor.observation.platforms.windows.tree import Tree

# Copy protection that refuses to run under a debugger: Themida, WinLicense, VMProtect, Enigma and Steam's.
_PROTECTORS = (".themida", ".winlice", ".vmp", ".enigma", ".bind")
UNDEBUGGED = "Only the libraries that stayed loaded were seen, and not the place of a crash"
_LAST_EVENTS = 0.2  # Seconds.
_TEXT_KEPT = 16 * 1024


class Debugger:
    """Windows ties a debuggee to the thread that started it, so only that thread may use this."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._event = DebugEvent()
        self._first_chances: dict[int, tuple[int, int, int, int]] = {}  # Each process's last.
        self._afterwards: Callable[[], object] | None = None
        self.text = KeptOutput(_TEXT_KEPT)  # From OutputDebugString.

    def take(self, milliseconds: int) -> bool:
        """Whether there was an event."""
        event = self._event
        if not kernel.WaitForDebugEvent(byref(event), milliseconds):
            return False
        answer = NOT_HANDLED if event.kind == EventKind.EXCEPTION else HANDLED
        try:
            answer = self._answer(event)
        finally:
            kernel.ContinueDebugEvent(event.pid, event.thread, answer)
            afterwards, self._afterwards = self._afterwards, None
            if afterwards:
                afterwards()
        return True

    def leave(self) -> None:
        for pid in self._tree.running.keys() - self._tree.undebugged:
            self._let_go(pid)

    def take_the_last(self) -> None:
        """A process that has only just been started is still on its way to the loader's breakpoint."""
        deadline = time.monotonic() + _LAST_EVENTS
        while time.monotonic() < deadline and self.take(50 if self._tree.running else 0):
            pass

    def _let_go(self, pid: int) -> None:
        kernel.DebugActiveProcessStop(pid)
        self._tree.undebugged.add(pid)
        self._first_chances.pop(pid, None)

    def _answer(self, event: DebugEvent) -> int:
        process = self._tree.running.get(event.pid)
        if event.kind == EventKind.PROCESS_STARTED:
            self._started(event)
        elif process is None:
            return NOT_HANDLED if event.kind == EventKind.EXCEPTION else HANDLED
        elif event.kind == EventKind.EXCEPTION:
            return self._exception(process, event.exception.record, event.thread, event.exception.first_chance)
        elif event.kind == EventKind.MAPPED:
            path = _take_path(event.mapping.file, process.handle, event.mapping.base)
            process.mapped(event.mapping.base, path, event.thread)
            self._tree.gpu_users.loaded(event.pid, path)
        elif event.kind == EventKind.UNMAPPED:
            process.loading.unmapped(event.unmapped)
        elif event.kind == EventKind.TEXT:
            text = threads.read(process.handle, event.text.address, event.text.length)
            decoded = text.decode("utf-16-le" if event.text.wide else "mbcs", "replace")
            self.text.add(decoded.partition("\0")[0].encode())
        elif event.kind == EventKind.PROCESS_ENDED:
            self._first_chances.pop(event.pid, None)
            self._tree.remove(event.pid, event.status)
        return HANDLED

    def _started(self, event: DebugEvent) -> None:
        pid, start, this = event.pid, event.start, _winapi.GetCurrentProcess()
        program = _take_path(start.file, start.process, start.base)
        # Windows closes the event's own handles, but for that of the file.
        handle = _winapi.DuplicateHandle(this, start.process, this, 0, False, _winapi.DUPLICATE_SAME_ACCESS)
        self._tree.add(pid, handle, program).started(start.base)
        library = headers(program)
        if library and any(section.name.startswith(_PROTECTORS) for section in library.sections):
            self._tree.blind_spots[f"{UNDEBUGGED}: {library.path.name} is protected against debuggers."] = None
            self._let_go_afterwards(pid, event.thread)

    def _exception(self, process: Debuggee, record: api.ExceptionRecord, thread: int, first_chance: bool) -> int:
        this = thread, record.code, record.flags, record.address
        if first_chance:
            if exceptions.is_for_the_debugger(process, record, thread):
                return HANDLED
            self._first_chances[process.pid] = this
            process.first_chance(record, thread)
            if api.IS_WINE and process.has_our_registers:
                with threads.stopped_thread(process.handle, thread) as stopped:
                    stopped.mend_for_wine(record)
            return NOT_HANDLED
        process.last_chance(record, thread)
        if self._first_chances.get(process.pid) == this:  # A fail-fast has no first chance, and no handler sees it.
            with threads.stopped_thread(process.handle, thread) as stopped:
                if exceptions.can_happen_again(process, record, stopped):
                    self._let_go_afterwards(process.pid, thread)
                    return HANDLED
        return NOT_HANDLED

    def _let_go_afterwards(self, pid: int, thread: int) -> None:
        """The thread is held from this event until the debugger has gone."""
        handle = kernel.OpenThread(threads.SUSPEND_RESUME, False, thread)
        kernel.SuspendThread(handle)

        def let_go() -> None:
            self._let_go(pid)
            if handle:
                kernel.ResumeThread(handle)
                _winapi.CloseHandle(handle)

        self._afterwards = let_go


def _take_path(file: int, process: int, base: int) -> str:
    """A file that stayed open could not be replaced or deleted by the program."""
    path = api.path_of(file) if file else ""
    if file:
        _winapi.CloseHandle(file)
    return path or api.mapped_path(process, base)
