"""What is done to a process between its exec and its program's first instruction.

LD_DEBUG cannot simply be put in the environment. The loader keeps its log on the lowest free descriptor, so that after
`exec 3>file` in a script, or a daemon's closing of all descriptors, it writes into the user's file or socket. And
wherever it cannot open the log, as in a sandbox or after our end, it writes to the standard output.

So two entries of the environment are swapped only while the loader reads them, and in place of the file that it opens
it gets our pipe, on a high descriptor. The program and its children find their environment as it was.
"""

from __future__ import annotations

import fcntl
import os
import re
import resource
import struct
import sys
from collections.abc import Generator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

assert sys.platform != "win32"

from ortdoctor.binaries.library import BadBinary, find_in_sections, read_library
from ortdoctor.children import HOOK_FOLDER
from ortdoctor.observation.platforms.linux import procfs, ptrace
from ortdoctor.observation.platforms.linux.ptrace import LAYOUT
from ortdoctor.observation.platforms.linux.starting import SET_DUMPABLE
from ortdoctor.observation.relevance import is_python
from ortdoctor.standalone.watching import RECORD_SETTING

# Work on a stopped thread. Each `yield` lets it run until it next enters or leaves a system call.
Errand = Generator[None, None, int]

_AT_HEADERS, _AT_HEADER_COUNT, _AT_SECURE, _AT_FILE_NAME = 3, 5, 23, 31
_PT_INTERP, _PT_PHDR, _HERE = 3, 6, -100
_NOWHERE = b"/dev/null/log"
_SETTINGS = (b"LD_DEBUG_OUTPUT=" + _NOWHERE, b"LD_DEBUG=libs,files")
_READ_BY_LOADER = (b"LD_", b"GLIBC_", b"MALLOC_")
_BELOW_STACK = 32 * 1024  # Where our few words go. The kernel has mapped four times as much, and the loader uses less.
_MOST_CALLS_BEFORE_LOG = 16
_FAILURES = range(-4095, 0)
_HIGHEST_DESCRIPTOR, _NO_DESCRIPTOR = 4095, 0x7FFFFFF0
# Reading too, so that no write can raise SIGPIPE or wait, even after our end.
_LOG_FLAGS = os.O_RDWR | os.O_NONBLOCK | os.O_CLOEXEC
_BASIC_LIBRARY = re.compile(r"ld-linux|lib(?:c|m|acl|attr|gmp|pcre2-8|selinux|tinfo)\.so\.")
_OPENS = re.compile(rb"dl(?:m?open|sym)\0")
_TRACES = re.compile(rb"[\0/=: ](?:ptrace\0|__(?:a|l|hwa)san_init|lib(?:clang_rt\.)?(?:a|l|hwa)san[.-])")


class Habits(NamedTuple):
    traces: bool = False  # As debuggers and leak checkers do. A process can have only one tracer.
    loads: bool = True  # The small tools that scripts start by the thousand load nothing worth the cost of a log.


class NewImage:
    """The arguments, environment and auxiliary vector that the kernel has put on the stack."""

    def __init__(self, pid: int, sp: int) -> None:
        self.pid, self._sp = pid, sp
        self._read()

    def _read(self) -> None:
        pid, sp = self.pid, self._sp
        self._stack = ptrace.read(pid, sp, 1 << 16)
        while self._stack and (more := ptrace.read(pid, sp + len(self._stack), len(self._stack))):
            self._stack += more
        words = (word for (word,) in struct.iter_unpack("Q", self._stack[: len(self._stack) // 8 * 8]))
        arguments = list(iter(lambda: next(words, 0), 0))  # With their count before them.
        self._environment_at = sp + 8 * (len(arguments) + 1)
        self._environment = list(iter(lambda: next(words, 0), 0))
        self._auxiliary = {key: next(words, 0) for key in iter(lambda: next(words, 0), 0)}
        self._settings = [self._text(address) for address in self._environment]
        self._started_as = os.fsdecode(self._text(self._auxiliary.get(_AT_FILE_NAME, sp)))
        self.program = procfs.link(pid, "exe") or self._started_as

    def _text(self, address: int) -> bytes:
        return self._stack[address - self._sp : self._stack.find(0, address - self._sp)]

    def is_privileged(self) -> bool:
        """As sudo is. The kernel gives a traced program no privileges, and shows nothing of an unreadable one."""
        with suppress(OSError):
            return bool(os.getxattr(self.program, "security.capability"))
        return not self._stack or bool(self._auxiliary.get(_AT_SECURE))

    def habits(self) -> Habits:
        preloads = [setting for setting in self._settings if setting.startswith(b"LD_PRELOAD=")]
        habits = Habits()
        with suppress(OSError):
            habits = _habits_of(self.program, os.stat(self.program).st_mtime_ns)
        return Habits(habits.traces or any(map(_TRACES.search, preloads)), habits.loads or bool(preloads))

    def give_back_the_hook(self) -> None:
        """Many start scripts replace PYTHONPATH. Their Python starts on a longer copy of the vectors, further down."""
        named = [setting.partition(b"=") for setting in self._settings]
        values = {name: value for name, _, value in named}
        hook, search = os.fsencode(HOOK_FOLDER), values.get(b"PYTHONPATH", b"")
        if not is_python(self.program) or RECORD_SETTING.encode() not in values or hook in search.split(b":"):
            return
        setting = b"PYTHONPATH=%s\0" % b":".join(filter(None, [hook, search]))
        setting_at = self._sp - len(setting)
        kept = [at for at, (name, _, _) in zip(self._environment, named, strict=True) if name != b"PYTHONPATH"]
        words = [*kept, setting_at, 0, *(word for entry in self._auxiliary.items() for word in entry), 0, 0]
        vectors = self._stack[: self._environment_at - self._sp] + struct.pack(f"{len(words)}Q", *words)
        sp = (setting_at - len(vectors)) & -16
        if self._sp - sp < _BELOW_STACK:
            ptrace.write(self.pid, sp, vectors.ljust(setting_at - sp, b"\0") + setting)
            registers = _registers(self.pid)
            registers[LAYOUT.sp] = sp
            ptrace.set_registers(self.pid, registers)
            self._sp = sp
            self._read()

    def start_again(self) -> Errand:
        """Leaves it about to repeat its exec, for the caller to let go."""
        yield from _to_end_of_first_call()
        if not self._stack:
            yield from _call(self.pid, "prctl", SET_DUMPABLE, 1)  # The exec takes that back.
            self._read()
        path = self.program
        with suppress(OSError):
            if os.path.isabs(self._started_as) and os.path.samefile(self._started_as, path):
                path = self._started_as
        ptrace.write(self.pid, self._sp - _BELOW_STACK, os.fsencode(path) + b"\0")
        _prepare_call(self.pid, "execve", self._sp - _BELOW_STACK, self._sp + 8, self._environment_at)
        return 0

    def switch_log_on(self, pipe: str) -> Errand:
        """Returns the log's descriptor, or 0 if there is none."""
        spare = [index for index, setting in enumerate(self._settings) if not setting.startswith(_READ_BY_LOADER)][:2]
        if len(spare) < 2 or any(setting.startswith(b"LD_DEBUG") for setting in self._settings) or not self._on_glibc():
            return 0
        start, texts = self._sp - _BELOW_STACK, b"\0".join([*_SETTINGS, os.fsencode(pipe), b""])
        ptrace.write(self.pid, start, texts)
        try:
            for index, setting in zip(spare, _SETTINGS, strict=True):
                self._point(index, start + texts.index(setting))
            at_open = yield from self._to_end_of_open()
        finally:
            for index in spare:
                self._point(index, self._environment[index])
        if at_open is None:
            return 0
        descriptor = 0
        try:
            descriptor = yield from self._open_high(start + texts.index(os.fsencode(pipe)))
        finally:
            at_open[LAYOUT.result] = descriptor or _NO_DESCRIPTOR
            ptrace.set_registers(self.pid, at_open)
        return descriptor

    def _point(self, index: int, address: int) -> None:
        ptrace.write(self.pid, self._environment_at + 8 * index, struct.pack("Q", address))

    def _on_glibc(self) -> bool:
        start, count = self._auxiliary.get(_AT_HEADERS, 0), self._auxiliary.get(_AT_HEADER_COUNT, 0)
        places = dict(struct.iter_unpack("I12xQ32x", ptrace.read(self.pid, start, 56 * count).ljust(56 * count)))
        if _PT_INTERP not in places or _PT_PHDR not in places:
            return False
        loader = ptrace.read(self.pid, start - places[_PT_PHDR] + places[_PT_INTERP], 512).partition(b"\0")[0]
        return os.path.basename(loader).startswith((b"ld-linux", b"ld-2.", b"ld.so"))

    def _to_end_of_open(self) -> Generator[None, None, list[int] | None]:
        """The registers as the loader's attempt to open its log fails."""
        yield  # The end of the exec.
        for _ in range(_MOST_CALLS_BEFORE_LOG):
            yield
            paths = [_registers(self.pid)[place] for place in LAYOUT.arguments[:2]]  # Those of open and of openat.
            yield
            values = _registers(self.pid)
            texts = (ptrace.read(self.pid, path, len(_NOWHERE)) for path in paths)
            if _result(values) in _FAILURES and _NOWHERE in texts:
                return values
        return None

    def _open_high(self, path: int) -> Errand:
        """Above its limit where that is allowed, so that it can never be given the same number for a file."""
        if (low := (yield from _call(self.pid, "openat", _HERE, path, _LOG_FLAGS))) < 0:
            return 0
        try:
            soft, hard = resource.prlimit(self.pid, resource.RLIMIT_NOFILE)
            wanted = min(hard - 1, _HIGHEST_DESCRIPTOR)
            resource.prlimit(self.pid, resource.RLIMIT_NOFILE, (max(soft, wanted + 1), hard))
        except PermissionError:  # It has become another user's.
            soft, wanted = 0, min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 1, _HIGHEST_DESCRIPTOR)
        high = (yield from _call(self.pid, "fcntl", low, fcntl.F_DUPFD_CLOEXEC, wanted)) if wanted > 1000 else 0
        if soft:
            resource.prlimit(self.pid, resource.RLIMIT_NOFILE, (soft, hard))
        yield from _call(self.pid, "close", low)
        return max(high, 0)


@lru_cache(maxsize=1024)
def _habits_of(program: str, changed: int) -> Habits:
    with suppress(BadBinary):
        file = read_library(program)
        traces, opens = (any(find_in_sections(file, [".dynstr"], names)) for names in (_TRACES, _OPENS))
        is_plain = file.section(".dynstr") and file.imports and all(map(_BASIC_LIBRARY.match, file.imports))
        return Habits(traces, opens or not is_plain)
    return Habits()


def _to_end_of_first_call() -> Generator[None, None, None]:
    """Only there is an instruction at hand that makes a system call."""
    for _ in ("the end of the exec", "the start of the call", "its end"):
        yield


def _registers(pid: int) -> list[int]:
    values = ptrace.registers(pid)
    assert values
    return values


def _prepare_call(pid: int, name: str, *arguments: int) -> None:
    """It stands at the end of a system call, and is put back before that instruction."""
    values = _registers(pid)
    values[LAYOUT.pc] -= LAYOUT.call_length
    values[LAYOUT.call] = LAYOUT.calls[name]
    for place, argument in zip(LAYOUT.arguments, arguments, strict=False):
        values[place] = argument
    ptrace.set_registers(pid, values)


def _call(pid: int, name: str, *arguments: int) -> Errand:
    _prepare_call(pid, name, *arguments)
    yield
    yield
    return _result(_registers(pid))


def _result(values: list[int]) -> int:
    result = values[LAYOUT.result]
    return result - (1 << 64) if result >> 63 else result
