"""Waits for the program, and meanwhile gives it each signal that was meant for it, once."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from contextlib import ExitStack, suppress

assert sys.platform != "win32"

from ortdoctor.observation.platforms.linux.aides import Aide, Conversation, ready, signal_bell
from ortdoctor.observation.platforms.linux.streams import Streams

_ALL = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_ENDING = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_PAUSING = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_IGNORED_BY_PYTHON = {signal.SIGPIPE, signal.SIGXFSZ}
_PATIENCE = 5  # Seconds.
_SAME_SENDING = 0.02  # Seconds. A service manager signals each process in turn.


class Signals:
    """The terminal and `killpg` signal a whole group, the program included, and a signal does not say how it was sent.

    So a witness stands in the group, whose pid nobody knows. What it gets too is not passed on.
    """

    def __init__(self, held: ExitStack, pass_on: bool) -> None:
        self._ignored = {number for number in _ALL if signal.getsignal(number) == signal.SIG_IGN} - _IGNORED_BY_PYTHON
        if signal.SIGCHLD in self._ignored and threading.current_thread() is threading.main_thread():
            held.callback(signal.signal, signal.SIGCHLD, signal.signal(signal.SIGCHLD, signal.SIG_DFL))
        self._taken = _ALL if pass_on else {signal.SIGCHLD}
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, self._taken)
        held.callback(signal.pthread_sigmask, signal.SIG_SETMASK, self._mask)
        self._bell = signal_bell(self._taken)
        held.callback(os.close, self._bell)
        self._held, self._passes_on = held, pass_on
        self._witness: Aide | None = None
        self._had_ending = self._had_pausing = False

    def as_they_were(self) -> None:
        """In the program's process, before it starts."""
        for number in _ALL:
            action = signal.SIG_IGN if number in self._ignored else signal.SIG_DFL
            if signal.getsignal(number) != action:
                signal.signal(number, action)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def program_started(self) -> None:
        """No sooner, or the witness would vouch for a signal that came before the program."""
        if self._passes_on:
            self._witness = Aide(_testify)
            self._held.callback(self._witness.end)

    def wait(self, pid: int, seconds: float, streams: Streams) -> int | None:
        """The program's status, or None if it has not ended in that time."""
        deadline = time.monotonic() + seconds
        while True:
            # A container's first process inherits all orphans.
            changed, status = os.waitpid(-1 if os.getpid() == 1 else pid, os.WNOHANG | os.WUNTRACED)
            if changed not in (0, pid):
                continue
            if changed and not os.WIFSTOPPED(status):
                return os.waitstatus_to_exitcode(status)
            if changed and self._witness:
                self._pause_too(os.WSTOPSIG(status), streams)
            if (left := deadline - time.monotonic()) <= 0 or not ready([self._bell], left):
                return None
            if (sent := signal.sigtimedwait(self._taken, 0)) and not _is_our_own(sent):
                self._pass_on(sent.si_signo, sent.si_pid, pid, streams)

    def _pass_on(self, number: int, sender: int, pid: int, streams: Streams) -> None:
        if not self._witness:
            return
        self._had_ending |= number in _ENDING and number not in self._ignored
        self._had_pausing = number in _PAUSING or (self._had_pausing and number != signal.SIGCONT)
        resized = number in (signal.SIGWINCH, signal.SIGCONT) and streams.follow_size()
        with suppress(ProcessLookupError, PermissionError):
            if _came_to_group(number, self._witness):
                receiver = pid if os.getpgid(pid) != os.getpgrp() else None
            else:
                receiver = os.getppid() if sender == pid else pid  # The program may signal its parent.
            if receiver and not _is_overtaken(number):
                os.kill(receiver, number)
            if resized:  # It may have asked for the size a moment too soon.
                os.killpg(0, signal.SIGWINCH)

    def _pause_too(self, number: int, streams: Streams) -> None:
        """The shell waits for that. But whoever stops only the program, by its pid, will not think of waking us."""
        if number in _PAUSING or self._had_pausing or _PAUSING & signal.sigpending():
            streams.catch_up()
            if signal.SIGCONT not in signal.sigpending():
                number = number if number in _PAUSING - self._ignored else signal.SIGSTOP
                os.kill(os.getpid(), number)
                signal.pthread_sigmask(signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_UNBLOCK, [number]))

    def asked_to_end(self, status: int) -> bool:
        """SIGKILL alone does not count, since that is also how the system answers a lack of memory."""
        waiting = (_ENDING - self._ignored) & signal.sigpending() & self._taken
        return self._had_ending or bool(waiting) or -status in _ENDING

    def program_ended(self) -> None:
        """What has arrived so far was for the program. From here on, signals are our own again."""
        while signal.sigtimedwait(self._taken, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)


def _came_to_group(number: int, witness: Aide) -> bool:
    """Two of a kind that come close together may be one to the witness, as to any process, and still two to us."""
    seen = bool(witness.ask(number, _PATIENCE))
    while seen and number < signal.SIGRTMIN and signal.sigtimedwait([number], 0):
        witness.ask(number, _PATIENCE)
    return seen


def _is_overtaken(number: int) -> bool:
    """A signal to go on wipes out one to pause that still waits, and the reverse: so the witness may have lost it."""
    opposites = _PAUSING if number == signal.SIGCONT else {signal.SIGCONT} if number in _PAUSING else set()
    return bool(opposites & signal.sigpending())


def _is_our_own(sent: signal.struct_siginfo) -> bool:
    """News of a child, a write of ours to a closed pipe, or a signal that we sent to the group."""
    return (sent.si_signo == signal.SIGCHLD and sent.si_code > 0) or sent.si_pid == os.getpid()


def _testify(line: Conversation) -> None:
    while number := line.receive():
        ready([bell := signal_bell([number])], _SAME_SENDING)
        os.close(bell)
        sent = signal.sigtimedwait([number], 0)
        line.send(sent is not None and sent.si_pid != os.getppid())
