"""Answers a process's exceptions so that it goes on as it would with no debugger."""

from __future__ import annotations

import re
import struct
import sys

assert sys.platform == "win32"

from ortdoctor.observation.platforms.windows import threads
from ortdoctor.observation.platforms.windows.api import ExceptionRecord
from ortdoctor.observation.platforms.windows.debuggee import FAULTS, Debuggee
from ortdoctor.observation.platforms.windows.searching import name_of

_BREAKPOINTS = (0x80000003, 0x4000001F)  # The second is that of 32-bit code.
_ONLY_UNDER_A_DEBUGGER = (
    0x406D1388,  # A thread's name.
    0x04242420,  # .NET's two notifications.
    0xE0444143,
    0xC0000008,  # CloseHandle of an invalid handle, and of a protected one.
    0xC0000235,
)
_DOTNET = re.compile(r"(?:core)?clr\.dll")
_PYTHON = re.compile(r"python3\w+\.dll")
_LOOK_BACK = 48


def is_for_the_debugger(process: Debuggee, record: ExceptionRecord, thread: int) -> bool:
    """Whether it would not have been raised without one."""
    if record.code not in _BREAKPOINTS:
        return record.code in _ONLY_UNDER_A_DEBUGGER
    place = record.address
    if process.has_our_registers and _is_windows(process, place):  # DebugBreak acts for its caller.
        with threads.stopped_thread(process.handle, thread) as stopped:
            is_whole_function = threads.read(process.handle, place, 2) == b"\xcc\xc3"
            place = stopped.return_address() if is_whole_function else place
    by_dotnet = _DOTNET.fullmatch(name_of(process.module_at(place) or ""))
    return bool(by_dotnet) or _is_windows(process, place) or _follows_the_question(process, place)


def _is_windows(process: Debuggee, address: int) -> bool:
    """Its loader stops at a breakpoint in every process that is being debugged."""
    path = process.module_at(address)
    return path is not None and process.is_windows(path)


def _follows_the_question(process: Debuggee, place: int) -> bool:
    """As in `if (IsDebuggerPresent()) DebugBreak();`. The code before it points at that function's import."""
    asking = {threads.address_of(library, "IsDebuggerPresent") for library in ("kernel32", "kernelbase")}
    start = place - _LOOK_BACK
    code = threads.read(process.handle, start, _LOOK_BACK)
    slots = (start + at + 4 + struct.unpack_from("<i", code, at)[0] for at in range(len(code) - 3))
    return any(threads.read_number(process.handle, slot) in asking for slot in slots)


def can_happen_again(process: Debuggee, record: ExceptionRecord, stopped: threads.StoppedThread) -> bool:
    """Windows skips a program's unhandled-exception filter while it is debugged: its crash report, or C++'s terminate.

    So an exception that nothing has handled is made to happen once more, for the debugger to leave in between.
    """
    if process.has_our_registers and stopped.rewind(record):
        return True
    # A faulting instruction is simply tried again. Python sets no filter, and would print its traceback twice.
    return record.code in FAULTS and not process.has(_PYTHON)
