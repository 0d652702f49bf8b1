"""The parts of Windows' API that the standard library lacks, as Microsoft declares them for a 64-bit process."""

from __future__ import annotations

import ctypes
import sys
from ctypes import c_int, c_size_t, c_void_p
from ctypes.wintypes import DWORD, WORD
from enum import IntEnum
from typing import Any

assert sys.platform == "win32"

kernel = ctypes.WinDLL("kernel32", use_last_error=True)
kernel_base, ntdll = ctypes.WinDLL("kernelbase"), ctypes.WinDLL("ntdll")
IS_WINE = hasattr(ntdll, "wine_get_version")


def declare(library: ctypes.CDLL, name: str, result: Any, arguments: str) -> None:
    """`arguments` has a letter for each: p for a pointer or handle, d for 32 bits, and z for a size."""
    function = getattr(library, name)
    function.restype = result
    function.argtypes = [{"p": c_void_p, "d": DWORD, "z": c_size_t}[letter] for letter in arguments]


declare(kernel, "CancelIoEx", c_int, "pp")
declare(kernel, "ContinueDebugEvent", c_int, "ddd")
declare(kernel, "GetConsoleScreenBufferInfo", c_int, "pp")
declare(kernel, "GetFinalPathNameByHandleW", DWORD, "ppdd")
declare(kernel, "GetThreadContext", c_int, "pp")
declare(kernel, "K32GetMappedFileNameW", DWORD, "pppd")
declare(kernel, "OpenThread", c_void_p, "ddd")
declare(kernel, "ReadConsoleOutputCharacterW", c_int, "ppddp")
declare(kernel, "ReadProcessMemory", c_int, "pppzp")
declare(kernel, "ResumeThread", DWORD, "p")
declare(kernel, "SetThreadContext", c_int, "pp")
declare(kernel, "SuspendThread", DWORD, "p")
declare(kernel, "TerminateProcess", c_int, "pd")
declare(kernel, "WriteProcessMemory", c_int, "pppzp")
declare(kernel_base, "CompareObjectHandles", c_int, "pp")
declare(ntdll, "NtQueryInformationFile", c_int, "pppdd")
declare(ntdll, "NtQueryInformationThread", c_int, "pdpdp")

DEBUG_PROCESS = 1
HANDLED, NOT_HANDLED = 0x00010002, 0x80010001  # DBG_CONTINUE and DBG_EXCEPTION_NOT_HANDLED.
_LONGEST_PATH = 32768


class EventKind(IntEnum):
    """Those that are looked at."""

    EXCEPTION = 1
    PROCESS_STARTED = 3
    PROCESS_ENDED = 5
    MAPPED = 6
    UNMAPPED = 7
    TEXT = 8


class ExceptionRecord(ctypes.Structure):
    _fields_ = (
        ("code", DWORD),
        ("flags", DWORD),
        ("nested", c_size_t),
        ("address", c_size_t),
        ("count", DWORD),
        ("values", c_size_t * 15),
    )


class _Exception(ctypes.Structure):
    _fields_ = (("record", ExceptionRecord), ("first_chance", DWORD))


class _Start(ctypes.Structure):
    _fields_ = (("file", c_size_t), ("process", c_size_t), ("thread", c_size_t), ("base", c_size_t))


class _Mapping(ctypes.Structure):
    _fields_ = (("file", c_size_t), ("base", c_size_t))


class _Text(ctypes.Structure):
    _fields_ = (("address", c_size_t), ("wide", WORD), ("length", WORD))


class _Details(ctypes.Union):
    _fields_ = (
        ("exception", _Exception),
        ("start", _Start),
        ("status", DWORD),
        ("mapping", _Mapping),
        ("unmapped", c_size_t),
        ("text", _Text),
    )


class DebugEvent(ctypes.Structure):
    _anonymous_ = ("details",)
    _fields_ = (("kind", DWORD), ("pid", DWORD), ("thread", DWORD), ("details", _Details))


def path_of(file: int) -> str:
    """Empty for a handle that has none."""
    name = ctypes.create_unicode_buffer(_LONGEST_PATH)
    kernel.GetFinalPathNameByHandleW(file, name, len(name), 0)
    return name.value.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")


def mapped_path(process: int, address: int) -> str:
    """For a file that has no handle or no drive letter. The path goes by its device."""
    name = ctypes.create_unicode_buffer(_LONGEST_PATH)
    return f"\\\\?\\GLOBALROOT{name.value}" if kernel.K32GetMappedFileNameW(process, address, name, len(name)) else ""
