"""A watched program at a real shell's prompt, on a terminal."""

import fcntl
import os
import select
import shlex
import struct
import subprocess
import sys
import termios

import pytest

from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


class Shell:
    def __init__(self, watcher):
        self.watcher, self.unread = watcher, b""
        self.master, self.slave = os.openpty()
        self.resize(30, 100)
        settings = os.environ | {"PS1": "PROMPT>", "TERM": "xterm", "HISTFILE": ""}
        command = ["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = subprocess.Popen(command, env=settings, cwd=watcher.folder, **streams)
        self.expect("PROMPT>")

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def watch(self, *program):
        self.type(shlex.join(self.watcher.command(*program)) + "\n")
        self.expect("\n")

    def watch_python(self, code):
        (self.watcher.folder / "program.py").write_text(code)
        self.watch(sys.executable, "-S", "program.py")

    def expect(self, text):
        """What was shown before it."""
        while text.encode() not in self.unread:
            assert select.select([self.master], [], [], 30)[0], self.unread
            self.unread += os.read(self.master, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before

    def echoes(self):
        return bool(termios.tcgetattr(self.slave)[3] & termios.ECHO)


@pytest.fixture
def shell(watcher):
    yield (started := Shell(watcher))
    os.close(started.master)
    os.close(started.slave)
    started.process.wait(60)


def test_it_is_a_terminal_with_a_size_that_follows(shell, watcher):
    shell.watch_python("""
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
print("\\33[31m", [*map(os.isatty, (0, 1, 2))], *os.get_terminal_size(1), "\\r\\n!")
while os.get_terminal_size(1) != (70, 20):
    signal.sigwait([signal.SIGWINCH])
""")
    assert shell.expect("!") == b"\33[31m [True, True, True] 100 30 \r\r\n"
    shell.resize(20, 70)
    shell.expect("PROMPT>")
    assert watcher.seen.output == b"\33[31m [True, True, True] 100 30 \r\n!\n"


def test_ctrl_z_fg_and_ctrl_c(shell, watcher):
    shell.watch_python("print('ready')\nwhile True: print(input().upper())")
    shell.expect("ready")
    for word in ("one", "two"):
        shell.type("\x1a")
        assert b"Stopped" in shell.expect("PROMPT>")
        shell.type("fg\n")
        shell.expect("program.py")
        shell.type(f"{word}\n")
        shell.expect(word.upper())
    shell.type("\x03")
    assert shell.expect("PROMPT>").count(b"KeyboardInterrupt") == 1
    assert (watcher.seen.status, watcher.seen.stopped) == (-2, True)


def test_a_job_in_the_background_stops_when_it_reads(shell):
    shell.type("set -b; " + shlex.join(shell.watcher.command("sh", "-c", "read word; echo got$word")) + " &\n")
    shell.expect("Stopped")
    shell.type("fg\nit\n")
    shell.expect("gotit")


def test_prompts_hide_passwords_and_edit_lines(shell):
    shell.watch_python("import getpass, readline\nprint(getpass.getpass().upper())\nprint(input('name?').upper())")
    shell.expect("Password:")
    shell.type("secret\n")
    assert b"secret" not in shell.expect("SECRET")
    shell.expect("name?")
    shell.type("bc\x01a\n")
    shell.expect("ABC")


def test_curses_gets_single_keys_and_gives_the_terminal_back(shell):
    shell.watch_python("""
import curses
def main(screen):
    screen.addstr("ready")
    return screen.getkey()
print("key", curses.wrapper(main))
""")
    shell.expect("ready")
    assert not shell.echoes()
    shell.type("\x1bOA")
    shell.expect("key KEY_UP")
    shell.expect("PROMPT>")
    assert shell.echoes()


def test_a_pager_reads_its_keys_from_its_error_stream(shell, watcher):
    shell.watch("sh", "-c", "seq 1000 | more")
    shell.expect("--More--")
    wait_for(lambda: not shell.echoes())
    shell.type(" ")
    shell.expect("50")
    shell.expect("--More--")
    shell.type("q")
    shell.expect("PROMPT>")


def test_a_watched_shell_controls_its_own_jobs(shell, watcher):
    shell.watch("bash", "--norc", "--noediting")
    shell.type("echo flags=$-=end; exit\n")
    shell.expect("=end")
    assert b"m" in shell.expect("=end").rpartition(b"flags=")[2]
    wait_for((watcher.folder / "seen").exists)
