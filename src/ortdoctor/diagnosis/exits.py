"""What a process's exit status says: a POSIX signal, or a Windows NTSTATUS."""

from __future__ import annotations

from typing import NamedTuple

from ortdoctor.actions import Action, Command
from ortdoctor.findings import Cause, Finding, MakersPage, error
from ortdoctor.platforms import MSVC_PAGE


class _Remedy(NamedTuple):
    text: str
    action: Action | None = None
    page: MakersPage | None = None


_FIND_THE_PLACE = Action(Command.CHECK, purpose="To repeat the work step by step")
_CRASH = _Remedy("The status does not say why. Mixed library versions are a common reason.", _FIND_THE_PLACE)
_ABORT = _Remedy("cuDNN ends a process like this when it cannot load one of its own libraries.", _FIND_THE_PLACE)
_FAIL_FAST = _Remedy(
    "cuDNN ends a process like this when it cannot load one of its own libraries, or zlibwapi.dll (cuDNN 8).",
    _FIND_THE_PLACE,
)
_VIOLATION = _Remedy(
    "Install the latest Microsoft Visual C++ Redistributable (x64): an old msvcp140.dll crashes ONNX Runtime like "
    "this. Mixed library versions do too.",
    _FIND_THE_PLACE,
    MSVC_PAGE,
)
_DIVISION = _Remedy("A model can cause this by dividing by the size of an empty tensor.", Action(Command.MODEL_CHECK))
_INSTRUCTION = _Remedy(
    "A library was built for a newer processor. In a virtual machine, pass the host's CPU type through; "
    "otherwise use a build made for this processor."
)
_KILLED = _Remedy(
    'Linux and container runtimes do this when main memory runs out; `dmesg` then shows "Out of memory". '
    "If so, raise the memory limit or use a smaller batch."
)
_NAME_THE_DLL = _Remedy("", Action(Command.CHECK, purpose="For a check that names the DLL"))
_MSVC = _Remedy("Install the latest Microsoft Visual C++ Redistributable (x64).", _NAME_THE_DLL.action, MSVC_PAGE)
_X64 = _Remedy(f"Build for x64. {_MSVC.text}", _MSVC.action, MSVC_PAGE)
_MEMORY = _Remedy("Close other programs, or enlarge the Windows page file.")
_AGAIN = _Remedy("Start it again.")


class _Meaning(NamedTuple):
    text: str
    remedy: _Remedy = _CRASH
    cause: Cause = Cause.PROCESS_CRASH


# Linux's numbers, not the `signal` module's: a log from Linux may be read on Windows.
_SIGNALS = {
    1: ("SIGHUP", _Meaning("its terminal closed", _AGAIN)),
    2: ("SIGINT", _Meaning("an interrupt from the keyboard", _AGAIN)),
    3: ("SIGQUIT", _Meaning("a request to quit", _AGAIN)),
    4: ("SIGILL", _Meaning("an instruction that this processor lacks", _INSTRUCTION)),
    5: ("SIGTRAP", _Meaning("a failed internal check")),
    6: ("SIGABRT", _Meaning("a library gave up and aborted", _ABORT)),
    7: ("SIGBUS", _Meaning("a mapped file that is cut short, or full shared memory")),
    8: ("SIGFPE", _Meaning("an integer division by zero", _DIVISION)),
    9: ("SIGKILL", _Meaning("killed from outside, often for lack of memory", _KILLED)),
    11: ("SIGSEGV", _Meaning("an invalid memory access")),
    13: ("SIGPIPE", _Meaning("the reader of its output went away", _AGAIN)),
    15: ("SIGTERM", _Meaning("another program asked it to stop", _AGAIN)),
    31: (
        "SIGSYS",
        _Meaning("a system call that its sandbox forbids", _Remedy("Check the container's seccomp profile.")),
    ),
}
SIGNAL_NUMBERS = {name: number for number, (name, _) in _SIGNALS.items()}

# From ntstatus.h, but for the last four, which are exception codes of Visual C++ and .NET.
WINDOWS_STATUSES = {
    0x40000015: _Meaning("a library gave up and aborted", _FAIL_FAST),
    0x80000003: _Meaning("a failed internal check"),
    0xC0000005: _Meaning("an invalid memory access", _VIOLATION),
    0xC0000006: _Meaning(
        "a mapped file could not be read", _Remedy("Check the disk or network drive that holds the program.")
    ),
    0xC0000017: _Meaning("no memory was left", _MEMORY, Cause.OUT_OF_MEMORY),
    0xC000001D: _Meaning("an instruction that this processor lacks", _INSTRUCTION),
    0xC000007B: _Meaning("a 32-bit and a 64-bit file were mixed", _X64, Cause.SYSTEM_RUNTIME),
    0xC000008E: _Meaning("a division by zero", _DIVISION),
    0xC0000094: _Meaning("an integer division by zero", _DIVISION),
    0xC00000FD: _Meaning("a stack overflow"),
    0xC000012D: _Meaning("the page file is full", _MEMORY, Cause.OUT_OF_MEMORY),
    0xC0000135: _Meaning("a DLL was not found", _NAME_THE_DLL, Cause.LIBRARY_MISSING),
    0xC0000138: _Meaning("a DLL is of the wrong version", _NAME_THE_DLL, Cause.LIBRARY_CONFLICT),
    0xC0000139: _Meaning("a DLL is of the wrong version", _NAME_THE_DLL, Cause.LIBRARY_CONFLICT),
    0xC000013A: _Meaning("an interrupt from the keyboard", _AGAIN),
    0xC0000142: _Meaning("a DLL failed to initialise", _MSVC, Cause.SYSTEM_RUNTIME),
    0xC0000374: _Meaning("a corrupted heap"),
    0xC0000409: _Meaning("a library gave up and ended the process at once", _FAIL_FAST),
    0xC000041D: _Meaning("an exception in a callback"),
    0xC0000602: _Meaning("a library gave up and ended the process at once", _FAIL_FAST),
    0xC06D007E: _Meaning("a DLL that is loaded on first use was not found", _NAME_THE_DLL, Cause.LIBRARY_MISSING),
    0xC06D007F: _Meaning("a DLL that is loaded on first use is the wrong one", _NAME_THE_DLL, Cause.LIBRARY_CONFLICT),
    0xE0434352: _Meaning(
        "an unhandled .NET exception", _Remedy("Event Viewer has its text, under Windows Logs, Application.")
    ),
    0xE06D7363: _Meaning("an unhandled C++ exception"),
}

_LAST_SIGNAL = 64
SHELL_OFFSET = 128  # Shells and container runtimes report signal N as 128 + N.


def describe_exit(status: int) -> str:
    """Such as "SIGSEGV (an invalid memory access)". A negative status is a signal, or a signed NTSTATUS."""
    name, meaning = _look_up(status)
    return f"{name} ({meaning.text})" if meaning else name


def is_fatal(status: int) -> bool:
    """Whether it tells of a signal or an exception of the system's, and not of a program's own choice."""
    return _look_up(status)[1] is not None or not 0 <= status <= 0xFFFF


def exit_finding(status: int) -> Finding:
    """The finding for a process that ended with this status before it had done its work."""
    meaning = _look_up(status)[1] or _Meaning("")
    summary = f"The process ended with {describe_exit(status)}."
    text, action, page = meaning.remedy
    return error(meaning.cause, summary, f"exit status {status}", remedy=text, action=action, page=page)


def _look_up(status: int) -> tuple[str, _Meaning | None]:
    if -_LAST_SIGNAL <= status < 0:
        return _SIGNALS.get(-status, (f"signal {-status}", None))
    if status - SHELL_OFFSET in _SIGNALS:
        name, meaning = _SIGNALS[status - SHELL_OFFSET]
        return f"exit status {status}, which stands for {name}", meaning
    if 0 <= status <= 0xFFFF:
        return f"exit status {status}", None
    code = status & 0xFFFFFFFF
    return f"0x{code:08X}", WINDOWS_STATUSES.get(code)
