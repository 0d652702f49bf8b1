"""Reads a process that stands still at a debug event: its memory, and a thread's registers and callers."""

from __future__ import annotations

import _winapi
import ctypes
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t
from functools import cache

assert sys.platform == "win32"

from ortdoctor.observation.platforms.windows.api import ExceptionRecord, declare, kernel, ntdll

SUSPEND_RESUME, _CONTEXT_AND_QUERY = 0x2, 0x58  # Rights to a thread.
# An x86-64 CONTEXT: its size, and the places of its fields.
_CONTEXT_SIZE, _FLAGS, _RCX, _RSP, _RIP = 1232, 0x30, 0x80, 0x98, 0xF8
_RBP, _SIXTH_X87_REGISTER = 0xA0, 0x170
_CONTROL_AND_INTEGER = 0x100003
_AMD64, _DEEPEST = 0x8664, 64
_QUIET_AND_LAZY = 0x4 | 0x200 | 0x1000 | 0x80000  # Deferred loads, no dialogs, and no symbol server from a variable.
_LAST_ERROR_IN_TEB = 0x68
_PE_HEADER_OFFSET, _SIZE_OF_IMAGE = 0x3C, 80  # The places of these fields, in the DOS header and in the PE header.


def read(process: int, address: int, size: int) -> bytes:
    """Empty unless all of it can be read."""
    data = ctypes.create_string_buffer(size)
    return data.raw if address > 0 and kernel.ReadProcessMemory(process, address, data, size, None) else b""


def read_number(process: int, address: int, size: int = 8) -> int:
    return int.from_bytes(read(process, address, size), "little")


def read_text(process: int, address: int) -> str:
    """A short one that ends with a zero. The next page may be absent."""
    data = read(process, address, 260) or read(process, address, 4096 - address % 4096)
    return data.partition(b"\0")[0].decode("mbcs", "replace")


def address_of(library: str, function: str) -> int:
    """Windows' own libraries lie at the same address in every process."""
    return ctypes.cast(getattr(ctypes.WinDLL(library), function), ctypes.c_void_p).value or 0


@cache
def _debug_help() -> ctypes.CDLL:
    library = ctypes.WinDLL("dbghelp", winmode=0x800)  # From System32 alone.
    declare(library, "SymInitializeW", c_int, "ppd")
    declare(library, "SymLoadModuleExW", c_size_t, "ppppzdpd")
    declare(library, "SymCleanup", c_int, "p")
    declare(library, "StackWalk64", c_int, "dpppppppp")
    library.SymSetOptions(_QUIET_AND_LAZY)
    return library


class StoppedThread:
    """Of x86-64 code. Where its registers cannot be read, they are zero."""

    def __init__(self, process: int, handle: int) -> None:
        self._process, self._handle = process, handle

    def _context(self) -> ctypes.Array[ctypes.c_char]:
        room = ctypes.create_string_buffer(_CONTEXT_SIZE + 16)
        context = (ctypes.c_char * _CONTEXT_SIZE).from_buffer(room, -ctypes.addressof(room) % 16)
        struct.pack_into("<I", context, _FLAGS, _CONTROL_AND_INTEGER)
        kernel.GetThreadContext(self._handle, context)
        return context

    def address(self) -> int:
        return _register(self._context(), _RIP)

    def return_address(self) -> int:
        """That of a function which has put nothing on the stack."""
        return read_number(self._process, _register(self._context(), _RSP))

    def last_error(self) -> int:
        basics = (c_size_t * 6)()
        ntdll.NtQueryInformationThread(self._handle, 0, basics, ctypes.sizeof(basics), None)
        return read_number(self._process, basics[1] + _LAST_ERROR_IN_TEB, 4)

    def callers(self, modules: dict[int, str], empty_folder: str) -> Iterator[int]:
        """The address in each frame, the innermost first. Symbols are looked for in `empty_folder`."""
        helper, context = _debug_help(), self._context()
        if not helper.SymInitializeW(self._process, empty_folder, False):
            return
        try:
            for base, path in modules.items():
                helper.SymLoadModuleExW(self._process, None, path, None, base, image_size(self._process, base), None, 0)
            frame, flat = ctypes.create_string_buffer(512), 3  # A STACKFRAME64: its code, frame and stack addresses.
            for place, register in ((0, _RIP), (32, _RSP), (48, _RSP)):
                struct.pack_into("<Q4xI", frame, place, _register(context, register), flat)
            tables = helper.SymFunctionTableAccess64, helper.SymGetModuleBase64
            for _ in range(_DEEPEST):
                if not helper.StackWalk64(_AMD64, self._process, self._handle, frame, context, None, *tables, None):
                    return
                yield _register(frame, 0)
        finally:
            helper.SymCleanup(self._process)

    def mend_for_wine(self, record: ExceptionRecord) -> None:
        """Under a debugger Wine 8 loses RBP at each C++ throw, which crashes the program once that is caught.

        It moves the registers that it has saved on the stack, and then reads RBP from the old place. An x87 register
        has come to lie there. Those hold nothing across a call, so that one is given the same value.
        """
        saved = _register(self._context(), _RSP) - _CONTEXT_SIZE - 16
        if read_number(self._process, saved + _RIP) == record.address:
            self._write(saved + _SIXTH_X87_REGISTER, read_number(self._process, saved + _RBP))

    def _write(self, address: int, number: int) -> bool:
        return bool(kernel.WriteProcessMemory(self._process, address, byref(c_size_t(number)), 8, None))

    def rewind(self, record: ExceptionRecord) -> bool:
        """If the exception was raised by a call, set the thread to make that same call again."""
        context = self._context()
        top, address = _register(context, _RSP), _register(context, _RIP)
        # RaiseException keeps the record in its own small frame, and has just handed it to RtlRaiseException.
        frame, start = read(self._process, top, 192), struct.pack("<II", record.code, record.flags)
        places = (at for at in range(0, len(frame) - 24, 8) if frame.startswith(start, at))
        place = next((at for at in places if _register(frame, at + 16) == record.address), None)
        if place is None or not self._write(top - 8, address):
            return False
        for register, value in ((_RCX, top + place), (_RSP, top - 8), (_RIP, address_of("ntdll", "RtlRaiseException"))):
            struct.pack_into("<Q", context, register, value)
        return bool(kernel.SetThreadContext(self._handle, context))


def _register(data: bytes | ctypes.Array[ctypes.c_char], place: int) -> int:
    return int(struct.unpack_from("<Q", data, place)[0])


def image_size(process: int, base: int) -> int:
    pe_header = base + read_number(process, base + _PE_HEADER_OFFSET, 4)
    return read_number(process, pe_header + _SIZE_OF_IMAGE, 4)


@contextmanager
def stopped_thread(process: int, thread: int) -> Iterator[StoppedThread]:
    handle = kernel.OpenThread(_CONTEXT_AND_QUERY, False, thread) or 0
    try:
        yield StoppedThread(process, handle)
    finally:
        if handle:
            _winapi.CloseHandle(handle)
