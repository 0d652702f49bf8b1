"""Runs set-up in a forked process that is killed just before its Nth operation on a file, a socket or a child."""

import itertools
import os
import signal
import sys
import threading
import traceback

OPERATIONS = {
    *("open", "write", "flush", "fsync", "close", "replace", "rename", "link", "unlink", "mkdir", "rmdir", "utime"),
    *("flock", "recv", "send", "fork_exec"),
}


def run_until(point, action):
    """Returns None if it was killed, and otherwise how many operations the whole of `action` took."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        counter = itertools.count()

        def watch(frame, event, function):
            if event == "c_call" and function.__name__ in OPERATIONS and next(counter) == point:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            threading.setprofile(watch)
            sys.setprofile(watch)
            action()
            sys.setprofile(None)
            os.write(writer, str(next(counter)).encode())
        except BaseException:  # noqa: BLE001 - a forked child must never return into pytest
            os.write(writer, traceback.format_exc().encode())
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        answer = pipe.read()
    os.waitpid(pid, 0)
    assert not answer or answer.isdigit(), answer
    return int(answer) if answer else None
