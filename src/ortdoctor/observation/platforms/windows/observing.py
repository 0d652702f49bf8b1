"""Starts the program under the debugger, and waits for its end."""

from __future__ import annotations

import ctypes
import errno
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

assert sys.platform == "win32"

from ortdoctor.facts.processes import Outside, Program
from ortdoctor.observation.output import kept_of_file
from ortdoctor.observation.platforms.windows.api import DEBUG_PROCESS, kernel
from ortdoctor.observation.platforms.windows.debugger import UNDEBUGGED, Debugger
from ortdoctor.observation.platforms.windows.streams import Streams
from ortdoctor.observation.platforms.windows.tree import Tree
from ortdoctor.platforms.loader.windows import windows_folder
from ortdoctor.standalone.platforms.windows.quoting import windows_command
from ortdoctor.trace import log

NO_DEBUGGER_SETTING = "ORTDOCTOR_NO_DEBUGGER"
_NEEDS_ELEVATION = 740
_ELEVATED = "The program runs as an administrator, so nothing of it could be seen. Start ortdoctor as one too."
_BETWEEN_LOOKS = 0.1  # Seconds.
_EVENT_WAIT = 20  # Milliseconds.
_CTRL_C_AND_BREAK = (0, 1)


def observe(program: Program, scratch: Path, look: Callable[[], bool]) -> Outside:
    asked_to_end = threading.Event()
    with ExitStack() as held:
        streams = Streams() if program.log is None else None
        own_streams = streams.distinct if streams else []
        if streams:
            held.enter_context(_keys_go_to_the_program(asked_to_end))
        watcher = _Watcher(program, scratch, _stream_options(program, streams, held))
        watcher.start()
        try:
            try:
                process = watcher.started.result()
            finally:
                for stream in own_streams:
                    stream.started()
            while not _has_ended(process):
                if look():
                    asked_to_end.set()
                    watcher.tree.stop()
                    with suppress(OSError):
                        process.terminate()
        finally:
            watcher.finish()
            printed = [stream.finish(watcher.tree.may_still_print()) for stream in own_streams]
    if program.log:
        with suppress(OSError):
            printed = [kept_of_file(program.log)]
    blind_spots = [*watcher.tree.blind_spots, *(stream.blind_spot for stream in own_streams)]
    output = b"\n".join(filter(None, [*printed, bytes(watcher.debugger.text)]))
    return Outside(
        process.returncode, output, tuple(watcher.tree.seen), tuple(filter(None, blind_spots)), asked_to_end.is_set()
    )


def end_as(status: int) -> NoReturn:
    sys.exit(status - 2**32 if status >= 2**31 else status)


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(_BETWEEN_LOOKS)
    return process.returncode is not None


@contextmanager
def _keys_go_to_the_program(pressed: threading.Event) -> Iterator[None]:
    """Every process of a console gets Ctrl+C and Ctrl+Break. This one lets them pass, so that the program decides."""

    def on_key(key: int) -> bool:
        pressed.set()
        return key in _CTRL_C_AND_BREAK

    handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)(on_key)
    kernel.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        kernel.SetConsoleCtrlHandler(handler, False)


def _stream_options(program: Program, streams: Streams | None, held: ExitStack) -> dict[str, Any]:
    if streams:
        return {"stdout": streams.out.for_program, "stderr": streams.err.for_program, "close_fds": False}
    assert program.log
    return {
        "stdin": subprocess.DEVNULL,
        "stdout": held.enter_context(program.log.open("wb")),
        "stderr": subprocess.STDOUT,
    }


class _Watcher(threading.Thread):
    """The program stands still at each of its events, so they have a thread to themselves."""

    def __init__(self, program: Program, scratch: Path, streams: dict[str, Any]) -> None:
        super().__init__(daemon=True)
        self._program, self._streams = program, streams
        self._finishing = False
        self.started: Future[subprocess.Popen[bytes]] = Future()
        self.tree = Tree(program, scratch)
        self.debugger = Debugger(self.tree)

    def run(self) -> None:
        try:
            process = self._start()
        except Exception as failure:  # noqa: BLE001 - it is raised again in the thread that waits
            self.started.set_exception(failure)
            return
        self.started.set_result(process)
        with self._faults_are_ours():
            try:
                while not self._finishing:
                    self.debugger.take(_EVENT_WAIT)
                    self.tree.ask_the_undebugged()
                self.debugger.take_the_last()
            finally:
                self.debugger.leave()
        with self._faults_are_ours():
            self.tree.close()

    def finish(self) -> None:
        self._finishing = True
        self.join()

    @contextmanager
    def _faults_are_ours(self) -> Iterator[None]:
        try:
            yield
        except Exception as failure:  # noqa: BLE001 - no fault of ours may stop the program
            log.exception("Watching failed")
            self.tree.blind_spots[f"Watching ended early, through a fault of ortdoctor's: {failure!r}"] = None

    def _start(self) -> subprocess.Popen[bytes]:
        command = self._program.command
        is_script = command[0].lower().endswith((".bat", ".cmd"))
        refusal = f"{NO_DEBUGGER_SETTING} is set." if self._program.environment.get(NO_DEBUGGER_SETTING) else None
        if not refusal:
            try:
                # Under a debugger, Windows would give the program a slower heap that behaves differently.
                process = self._create(is_script, DEBUG_PROCESS, _NO_DEBUG_HEAP="1")
            except OSError as failure:
                refusal = f"Windows would not start the program under a debugger ({failure.strerror})."
            else:
                kernel.DebugSetProcessKillOnExit(False)
                return process
        try:
            process = self._create(is_script)
        except OSError as failure:
            if failure.winerror != _NEEDS_ELEVATION:
                raise
            self.tree.blind_spots[_ELEVATED] = None
            return self._create(through_cmd=True)  # It has Windows ask for consent, and waits.
        self.tree.blind_spots[f"{UNDEBUGGED}: {refusal}"] = None
        self.tree.add_undebugged(process.pid, command[0])
        return process

    def _create(self, through_cmd: bool, flags: int = 0, **settings: str) -> subprocess.Popen[bytes]:
        program = self._program
        flags |= subprocess.CREATE_NO_WINDOW if program.log else 0
        command = _for_cmd(program.command) if through_cmd else program.command
        environment = {**program.environment, **settings}
        return subprocess.Popen(command, cwd=program.folder, env=environment, creationflags=flags, **self._streams)


def _for_cmd(command: tuple[str, ...]) -> str:
    """Windows would start cmd for a script by itself, but with `&` and `%` in the arguments left to be acted on."""
    if any("\n" in text or "\r" in text for text in command):
        raise OSError(errno.EINVAL, "cmd cannot pass on an argument that has a line break")
    cmd = windows_folder(os.environ) / "System32" / "cmd.exe"
    return f'"{cmd}" /s /c "{windows_command([os.path.normpath(command[0]), *command[1:]])}"'
