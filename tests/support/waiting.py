"""Waiting for what another process or thread does."""

import time


def wait_for(condition, what="the condition", seconds=60, pause=0.01):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(pause)
    return found
