"""Keeps a copy of what a program prints. A console and a file stay its own, and only a pipe is passed through."""

from __future__ import annotations

import _winapi
import ctypes
import msvcrt
import os
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

from ortdoctor import children
from ortdoctor.observation.output import KeptOutput, kept_of_file
from ortdoctor.observation.platforms.windows import api
from ortdoctor.observation.platforms.windows.api import kernel
from ortdoctor.standalone.platforms import launching

_CHUNK, _MOST_ROWS = 64 * 1024, 500
_DISK, _PIPE = 1, 3
_FILE_INTERNAL_INFORMATION = 6
_SCREEN_INFO_SIZE = 22  # Of a CONSOLE_SCREEN_BUFFER_INFO.


class Stream:
    """One of our own, which the program gets as it is."""

    for_program: int | None = None  # A descriptor to give it instead.
    blind_spot: str | None = None

    def started(self) -> None:
        """The program has its own handle now."""

    def finish(self, may_still_print: bool) -> bytes:
        """What was printed. `may_still_print` is about the processes that outlive the program."""
        return b""


class _Console(Stream):
    def __init__(self, handle: int) -> None:
        self._handle = handle
        self._before = self._rows()[:-1]

    def _rows(self) -> list[str]:
        """Down to the cursor's. Each ends with a line break, unless it is full and so goes on in the next."""
        facts, count, rows = ctypes.create_string_buffer(_SCREEN_INFO_SIZE), ctypes.c_ulong(), []
        kernel.GetConsoleScreenBufferInfo(self._handle, facts)
        width, cursor = struct.unpack_from("<H4xH", facts)
        for row in range(max(0, cursor - _MOST_ROWS), cursor + 1):
            text = ctypes.create_unicode_buffer(width + 1)
            kernel.ReadConsoleOutputCharacterW(self._handle, text, width, row << 16, ctypes.byref(count))
            line = text.value
            rows.append(f"{line.rstrip()}\n" if line.endswith("  ") else line)
        return rows

    def finish(self, may_still_print: bool) -> bytes:
        return "".join(rows_since(self._before, self._rows())).encode(errors="replace")


def rows_since(before: list[str], after: list[str]) -> list[str]:
    """The screen may have scrolled, so that only the end of what was there before is left at its top."""
    left = next(count for count in range(len(before), -1, -1) if after[:count] == before[len(before) - count :])
    return after[left:]


class _File(Stream):
    def __init__(self, descriptor: int, handle: int) -> None:
        self._path, self._start = api.path_of(handle), os.fstat(descriptor).st_size

    def finish(self, may_still_print: bool) -> bytes:
        try:
            return kept_of_file(Path(self._path), start=self._start)
        except OSError:
            self.blind_spot = "The program's output went to a file that could not be read."
            return b""


class _Pipe(Stream):
    def __init__(self, onward: int) -> None:
        self._onward, self._kept, self._finishing = onward, KeptOutput(), False
        self._handle, writing = _winapi.CreatePipe(None, _CHUNK)
        self._reading: int | None = msvcrt.open_osfhandle(self._handle, os.O_RDONLY)
        self.for_program = msvcrt.open_osfhandle(writing, os.O_WRONLY)
        self._thread = threading.Thread(target=self._pump, daemon=True)
        self._closing = threading.Lock()

    def started(self) -> None:
        assert self.for_program is not None
        os.close(self.for_program)
        self._thread.start()

    def _pump(self) -> None:
        while not self._finishing and self._pass_on():
            pass

    def _pass_on(self) -> bool:
        try:
            chunk = _winapi.ReadFile(self._handle, _CHUNK)[0]
        except OSError:  # The last writer has gone, or `finish` has cancelled the read.
            return False
        self._kept.add(chunk)
        try:
            while chunk:
                chunk = chunk[_winapi.WriteFile(msvcrt.get_osfhandle(self._onward), chunk)[0] :]
        except OSError:  # Our reader has gone, which the program must notice as it would have.
            self._close()
        return self._reading is not None

    def _close(self) -> None:
        with self._closing:
            if self._reading is not None:
                os.close(self._reading)
                self._reading = None

    def finish(self, may_still_print: bool) -> bytes:
        self._finishing = True
        while self._thread.is_alive():
            with self._closing:
                if self._reading is not None:
                    kernel.CancelIoEx(self._handle, None)
            self._thread.join(0.01)
        with suppress(OSError):  # Peeking fails once the pipe is empty and has no writer.
            if self._reading is not None and _winapi.PeekNamedPipe(self._handle)[0]:
                self._pass_on()
            if may_still_print and self._reading is not None and _winapi.PeekNamedPipe(self._handle):
                self._hand_over(self._reading)
        self._close()
        return bytes(self._kept)

    def _hand_over(self, reading: int) -> None:
        """A process that outlives us still writes to the pipe, and would fail if nothing read it."""
        command = [sys.executable, "-I", "-S", str(children.STANDALONE / "relay.py")]
        streams: dict[str, Any] = {"stdin": reading, "stdout": self._onward, "stderr": subprocess.DEVNULL}
        launching.start_apart(command, cwd=os.path.dirname(sys.executable), **streams)


class Streams:
    """For standard output and standard error. Where both are one, they stay one, and so keep their order."""

    def __init__(self) -> None:
        self.out = _stream(1)
        is_one = _are_one(1, 2)
        self.err = self.out if is_one else _stream(2)
        self.distinct = [self.out] if is_one else [self.out, self.err]


def _handle(descriptor: int) -> int:
    """Zero if there is none, as in a program without a console."""
    with suppress(OSError):
        return max(0, msvcrt.get_osfhandle(descriptor))
    return 0


def _is_console(handle: int) -> bool:
    return bool(kernel.GetConsoleScreenBufferInfo(handle, ctypes.create_string_buffer(_SCREEN_INFO_SIZE)))


def _stream(descriptor: int) -> Stream:
    handle = _handle(descriptor)
    if _is_console(handle):
        return _Console(handle)
    with suppress(OSError):
        if _winapi.GetFileType(handle) == _PIPE:
            return _Pipe(descriptor)
        if _winapi.GetFileType(handle) == _DISK:
            return _File(descriptor, handle)
    return Stream()


def _are_one(first: int, second: int) -> bool:
    one, other = _handle(first), _handle(second)
    if _is_console(one) and _is_console(other):
        return True
    if api.IS_WINE and _file_number(one) == _file_number(other) != 0:  # It makes two objects of a shell's 2>&1.
        return True
    return bool(api.kernel_base.CompareObjectHandles(one, other))


def _file_number(handle: int) -> int:
    number, status = ctypes.c_uint64(), ctypes.create_string_buffer(16)
    api.ntdll.NtQueryInformationFile(handle, status, ctypes.byref(number), 8, _FILE_INTERNAL_INFORMATION)
    return number.value
