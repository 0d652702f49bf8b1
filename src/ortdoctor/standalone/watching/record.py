"""One process's record. It lies in files, so that it outlives a crash. `observation/records.py` reads it.

NAME.record begins with tables that are written through a memory map, at almost no cost to a call. Lines of JSON follow
them, one for each event. NAME.stack takes Python's traceback of a crash. All of it has a fixed limit.
"""

from __future__ import annotations

import json
import mmap
import os
import struct

from .trend import MOST_READINGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 2
RECORD, STACK, INPUTS, FAILED_INPUTS = ".record", ".stack", ".inputs", ".failed"

# Each row of the first table counts for one session, or for all later ones that are alike, in doubles.
ROWS, ROWS_OF_THEIR_OWN = 512, 128
MADE, CPU_RUNS, GPU_RUNS, SECONDS, FAILURES = range(5)
MAKING, FIRST_RUNS, CHANGES, NEW_SHAPES, REPEATS, RETURNS, COLUMNS = 5, 6, 7, 8, 9, 12, 15  # As `facts.speed.Pace`.
OTHER_MODELS = "other models"  # The last row counts for all that find no room.
# The second holds the name of each row's provider.
NAME_SIZE = 48
NAMES = ROWS * COLUMNS * 8
# Each place of the third holds a call that is under way: a byte that says so, and then the call in `marshal` form.
PLACES, PLACE_SIZE = 64, 1024
CREATING = -1  # In place of a row, for a call that makes a session.
CALLS = NAMES + ROWS * NAME_SIZE
# Then comes the last failure, as JSON.
LAST_FAILURE, FAILURE_SIZE = CALLS + PLACES * PLACE_SIZE, 16384
PLACES_OF_CALLS = range(CALLS, LAST_FAILURE, PLACE_SIZE)
# Last come the readings of the process's memory, as pairs of doubles. Those not yet taken are zeros.
MEMORY, MEMORY_SIZE = LAST_FAILURE + FAILURE_SIZE, MOST_READINGS * 16
EVENTS = MEMORY + MEMORY_SIZE
MOST_EVENT_BYTES = 2**20
ON_GPU, ASKED_AGAIN, RAISED = "on-gpu", "asked", "raised"  # Kinds of event about a session, besides those of `notes`.

_BINARY = getattr(os, "O_BINARY", 0)


def runs_in(counts: Any) -> float:
    return float(sum(counts[CPU_RUNS::COLUMNS]) + sum(counts[GPU_RUNS::COLUMNS]))


class Record:
    def __init__(self, folder: str) -> None:
        self.name = f"{os.getpid()}-{os.urandom(4).hex()}"
        self.path = os.path.join(folder, self.name)
        self._room = MOST_EVENT_BYTES
        with open(self.path + RECORD, "x+b") as file:
            file.write(bytes(EVENTS))  # With holes in the file, a full disk would end the program with SIGBUS.
            file.flush()
            self.memory = memoryview(mmap.mmap(file.fileno(), EVENTS))
        self.counts = self.memory[:NAMES].cast("d")

    def event(self, kind: str, **facts: Any) -> None:
        """The file is opened each time, because a program that closes every descriptor may reuse ours."""
        line = json.dumps({"kind": kind, **facts}, default=str).encode() + b"\n"
        self._room -= len(line)
        if self._room < 0:
            return
        try:
            descriptor = os.open(self.path + RECORD, os.O_WRONLY | os.O_APPEND | _BINARY)
            try:
                os.write(descriptor, line)
            finally:
                os.close(descriptor)
        except OSError:  # The watcher has gone, or the disk is full.
            pass

    def set_provider(self, row: int, provider: str) -> None:
        self._put(NAMES + row * NAME_SIZE, NAME_SIZE, provider.encode())

    def set_last_failure(self, facts: dict[str, Any]) -> None:
        self._put(LAST_FAILURE, FAILURE_SIZE, json.dumps(facts).encode())

    def set_memory(self, readings: list[tuple[float, float]]) -> None:
        self._put(MEMORY, MEMORY_SIZE, b"".join(struct.pack("dd", *reading) for reading in readings))

    def _put(self, start: int, size: int, text: bytes) -> None:
        self.memory[start : start + size] = text[:size].ljust(size, b"\0")
