"""One process of the program's tree: what it loaded, and how it ended."""

from __future__ import annotations

import _winapi
import os
import re
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

assert sys.platform == "win32"

from ortdoctor.facts.processes import Crash, SeenProcess, SoughtLibrary
from ortdoctor.observation.platforms.windows import threads
from ortdoctor.observation.platforms.windows.api import ExceptionRecord
from ortdoctor.observation.platforms.windows.loading import Loading
from ortdoctor.observation.platforms.windows.searching import (
    PROVIDER_PREFIX,
    Surroundings,
    absent_part,
    absent_provider,
    headers,
    name_of,
    only_absent_name,
)
from ortdoctor.observation.relevance import matters
from ortdoctor.platforms import this_platform
from ortdoctor.providers import component_of
from ortdoctor.standalone.installed import X86_64

# An invalid access, a mapped file that is gone, two kinds of bad instruction, a division by zero and an overflow.
FAULTS = (0xC0000005, 0xC0000006, 0xC000001D, 0xC0000096, 0xC0000094, 0xC0000095)
_STACK_OVERFLOW, _DELAY_LOAD_FAILED, _MODULE_NOT_FOUND = 0xC00000FD, 0xC06D007E, 126
_DOTNET_EXCEPTION = 0xE0434352
_DOTNET_SYMBOL_READER = "microsoft.diasymreader"  # It loads when a stack trace is printed.
_COULD_NOT_START = (0xC0000135, 0xC000007B)
_ERRORS = range(0xC0000000, 0xFFFF0000)  # Above lie -1, -2 and so on, which programs return of their own accord.
_INTERRUPTED = 0xC000013A
_EVERYDAY_FAILURES, _LOADER_ERRORS = (1, 2), (126, 127)
_JUST_NOW = 10.0  # Seconds. A runtime may take a while over its last words.
_MOST_WALKS = 50
_C_RUNTIME = re.compile(r"(?:ucrtbase|vcruntime|msvc[pr]|concrt|libstdc\+\+|libgcc|libc\+\+|libunwind)[\w-]*\.dll")


class Debuggee:
    def __init__(self, pid: int, handle: int, around: Surroundings, scratch: Path) -> None:
        """This takes over `handle`, and closes it."""
        self.pid, self.handle, self.program = pid, handle, around.program
        self._scratch = scratch
        self._windows = [os.path.join(around.windows, "").lower()]
        self.loading = Loading(around)
        self._fault: Crash | None = None  # The last, which a handler may have dealt with.
        self._crash: Crash | None = None
        self._walks = 0

    def is_windows(self, path: str) -> bool:
        """Whether a file is part of Windows. Users copy cuDNN into System32, and drivers lie there too."""
        inside = path.lower().startswith(tuple(self._windows)) and "\\temp\\" not in path.lower()
        return inside and not matters(path)

    def has(self, name: re.Pattern[str]) -> bool:
        return any(name.fullmatch(name_of(path)) for path in self.loading.modules.values())

    @cached_property
    def has_our_registers(self) -> bool:
        program = headers(self.program)
        is_x86_64 = program is not None and (program.machine == "x86-64" or program.any_cpu)
        return is_x86_64 and this_platform().architecture == X86_64

    def module_at(self, address: int) -> str | None:
        modules = self.loading.modules
        base = max((base for base in modules if base <= address), default=0)
        return modules[base] if base and address < base + threads.image_size(self.handle, base) else None

    def _first_own(self, addresses: Iterable[int]) -> str | None:
        """The first file beyond Windows and the C runtime. Code in no file, such as C#'s, ends the search."""
        for path in map(self.module_at, addresses):
            if path is None or not (self.is_windows(path) or _C_RUNTIME.fullmatch(name_of(path))):
                return path
        return None

    def _caller(self, thread: int) -> str | None:
        if not self.has_our_registers:
            return None
        with threads.stopped_thread(self.handle, thread) as stopped:
            if self.module_at(stopped.address()) is None:  # It has called a function that is not there.
                return self._first_own([stopped.return_address()])
            return self._first_own(stopped.callers(self.loading.modules, str(self._scratch)))

    def _rationed_caller(self, thread: int) -> str | None:
        """Walking a stack is slow, so it is rationed for events that a program may survive any number of times."""
        self._walks += 1
        return self._caller(thread) if self._walks <= _MOST_WALKS else None

    def _reread_surroundings(self) -> Surroundings:
        """A program may change its PATH and its folder, and once it has ended they cannot be read."""
        import psutil

        with suppress(psutil.Error, OSError):
            process = psutil.Process(self.pid)
            self.loading.around = Surroundings(self.program, process.environ(), Path(process.cwd()))
        return self.loading.around

    def started(self, base: int) -> None:
        file = self.loading.mapped(base, self.program, examine=not self.is_windows(self.program))
        file.asker = self.program

    def mapped(self, base: int, path: str, thread: int) -> None:
        if name_of(path) == "ntdll.dll" and len(self._windows) == 1:  # Windows' files are wherever this one is.
            self._windows.append(os.path.join(os.path.dirname(path), "").lower())
        is_own = not (self.is_windows(path) or name_of(path).startswith(_DOTNET_SYMBOL_READER))
        file = self.loading.mapped(base, path, examine=is_own)

        def may_fail() -> bool:  # The answer may change once the process's own PATH has been read.
            return not all(self.loading.around.first_file(name, path) for name in file.awaited.values())

        # Python's modules search folders that cannot be seen from here, and Python itself tells of a failure.
        if not path.endswith(".pyd") and (matters(path) or may_fail()):
            file.around = self._reread_surroundings()
            file.asker = self._rationed_caller(thread) if may_fail() else None

    def first_chance(self, record: ExceptionRecord, thread: int) -> None:
        if record.code == _DELAY_LOAD_FAILED:
            self._delay_load_failed(record.values[0])
        elif record.code in (*FAULTS, _STACK_OVERFLOW):
            # .NET and Java fault in their own compiled code all the time, so that must stay cheap.
            has_caller = record.address < 0x10000 or self.module_at(record.address)
            place = self._first_own([record.address]) or (self._rationed_caller(thread) if has_caller else None)
            self._fault = Crash(record.code, place)

    def _delay_load_failed(self, details: int) -> None:
        """`details` is the address of a DelayLoadInfo, whose third and fourth fields are the import and the name."""
        width = 8 if threads.read_number(self.handle, details, 4) > 36 else 4
        slot, text = (threads.read_number(self.handle, details + place * width, width) for place in (2, 3))
        name, importer = threads.read_text(self.handle, text), self.module_at(slot)
        failure = self.loading.fresh_failure()
        if name and not (failure and name_of(failure.sought.for_library or "") == name.lower()):
            self.loading.add_sought(SoughtLibrary(name, importer))

    def last_chance(self, record: ExceptionRecord, thread: int) -> None:
        if self._crash or record.code in _COULD_NOT_START:
            return
        self._reread_surroundings()
        if self._fault and self._fault.status == record.code:  # .NET passes a fault on from its own handler.
            library = self._fault.library
        else:
            library = self._first_own([record.address]) or self._caller(thread)
        if record.code == _DOTNET_EXCEPTION:  # The runtime raises it for C# code, which is in no library.
            library = None
        seeking = self._just_missed(recoverable_too=record.code not in FAULTS)
        if library and not seeking and record.code not in FAULTS:
            with threads.stopped_thread(self.handle, thread) as stopped:
                sought = self._opened_by_name(library, stopped.last_error() == _MODULE_NOT_FOUND)
            seeking = sought.name if sought else None
        self._crash = Crash(record.code, library, seeking)

    def _just_missed(self, *, recoverable_too: bool) -> str | None:
        """The library that it has just failed to find. Where a provider needed it, the failure is recoverable."""
        failure = self.loading.fresh_failure()
        if failure is None or time.monotonic() - failure.when > _JUST_NOW:
            return None
        recoverable = name_of(failure.sought.for_library or "").startswith(PROVIDER_PREFIX)
        return failure.sought.name if recoverable_too or not recoverable else None

    def _opened_by_name(self, library: str, a_search_failed: bool) -> SoughtLibrary | None:
        """A library that is not there at all leaves no event, so only the one that gave up can tell."""
        around, libraries = self.loading.around, self.loading.libraries()
        loaded, component = set(map(name_of, (self.program, *libraries))), component_of(name_of(library))
        kin = (path for path in libraries if matters(path) and component_of(name_of(path)) == component)
        sought = next(filter(None, (absent_part(path, around, loaded) for path in kin)), None)
        sought = sought or (only_absent_name(library, around, loaded) if a_search_failed else None)
        if sought:
            self.loading.add_sought(sought)
        return sought

    def _crash_of(self, status: int, passed_on: bool) -> Crash | None:
        if status in (0, _INTERRUPTED):
            return None
        if self._crash:
            return self._crash
        if self._fault and self._fault.status == status:
            return self._fault
        failure = self.loading.fresh_failure()
        if failure and self._just_missed(recoverable_too=status in _ERRORS):
            return Crash(status, failure.asker, failure.sought.name)
        if status not in _EVERYDAY_FAILURES:
            suspects = [path for path in reversed(self.loading.libraries()) if matters(path)]
            for path in suspects:
                if sought := self._opened_by_name(path, status in _LOADER_ERRORS and path == suspects[0]):
                    return Crash(status, sought.wanted_by, sought.name)
        return Crash(status) if status in _ERRORS and not passed_on else None

    def close(self, status: int | None, *, running: bool, passed_on: bool) -> SeenProcess:
        """With no `status`, it is still running or was stopped by us. A launcher has `passed_on` a child's status."""
        try:
            crash = None if status is None else self._crash_of(status, passed_on)
        finally:
            _winapi.CloseHandle(self.handle)
        libraries, sought = self.loading.libraries(), self.loading.sought()
        if provider := absent_provider(libraries):
            sought += (provider,)
        return SeenProcess(self.pid, self.program, libraries, sought, crash, running=running)
