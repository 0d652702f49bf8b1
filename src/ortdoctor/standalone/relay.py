"""Copies its input to its output, for a process that goes on printing after the `ortdoctor` that started it."""

import contextlib
import sys

if __name__ == "__main__":
    with contextlib.suppress(OSError):
        for chunk in iter(sys.stdin.buffer.read1, b""):  # type: ignore[union-attr]
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
