"""Keeps this process's record: its sessions, their calls, and what our other code in the program has to say."""

from __future__ import annotations

import atexit
import faulthandler
import marshal
import os
import re
import sys
from _thread import get_ident
from itertools import count

from .. import notes
from ..installed import python_key
from ..platforms import linker, this_process
from ..providers import is_accelerator
from ..sessions import error_text
from . import CAPTURE_SETTING, RECORD_SETTING
from . import record as layout
from .inputs import Capture
from .pace import MemoryLog, Pacer
from .record import COLUMNS, CPU_RUNS, GPU_RUNS, PLACE_SIZE, SECONDS, Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ATTRIBUTE = "_ortdoctor_watched"  # Of a session: its `Watched`.
_EVENTS_OF_A_ROW, _MOST_REMARKS, _LONGEST_TEXT, _MOST_CALLERS = 8, 32, 1200, 12
# Where ORT's and pybind11's messages repeat the inputs' values.
_VALUES = re.compile(r"(?<=Invoked with: ).*|(?<=idx=)-?\d+", re.DOTALL)
_OTHERS = {"model": layout.OTHER_MODELS, "asked": []}


class Watched:
    """One session's part of the record. `facts` describe it, and hold at least its `model` and what it `asked` for."""

    def __init__(self, facts: dict[str, Any], provider: str) -> None:
        self.facts, self.provider = facts, provider
        self.record: Record | None = None  # The one that has its row. A forked process gets another.
        self.key, self.row, self.runs, self.seconds = "", 0, 0, 0  # The last two are places in `Record.counts`.
        self.fell = False  # Whether the GPU has failed in the call that is under way.
        self.pacer = Pacer()


class Recorder:
    def __init__(self) -> None:
        self.record = Record(_folder)
        self.capture = Capture(self.record.path) if _capturing else None
        self.memory_log = MemoryLog(self.record)
        self._rows = count()
        self._alike: dict[str, int] = {}
        self._events: dict[int, int] = {}  # How many each row has had.
        self._remarks: set[str] = set()
        self._memory, self._free_places = self.record.memory, list(reversed(layout.PLACES_OF_CALLS))
        self._placed: dict[int, Any] = dict.fromkeys(self._free_places)  # What was last written in each.
        self._creating: dict[int, list[tuple[str, dict[str, Any]]]] = {}  # By thread, notes that await their session.
        search = {name: os.environ.get(name) for name in linker.SEARCH_VARIABLES}
        self.record.event("process", version=layout.VERSION, python=sys.executable, key=python_key(), search=search)

    def enter(self, watched: Watched) -> None:
        """Give it a row, where it has none in this process."""
        is_new, likeness = not watched.key, repr((watched.facts, watched.provider))
        row = self._alike.get(likeness)
        if row is None or len(self._events) < layout.ROWS_OF_THEIR_OWN:
            row = min(next(self._rows), layout.ROWS - 1)
        if row not in self._events:
            self._events[row] = 0
            is_last = row == layout.ROWS - 1
            if not is_last:
                self._alike[likeness] = row
            key = watched.key or f"{self.record.name}:{row}"
            self.record.event("session", row=row, key=key, **(_OTHERS if is_last else watched.facts))
        watched.record, watched.row, watched.key = self.record, row, watched.key or f"{self.record.name}:{row}"
        watched.seconds = row * COLUMNS + SECONDS
        self.record.counts[row * COLUMNS + layout.MADE] += is_new
        self.move(watched, watched.provider)

    def move(self, watched: Watched, provider: str) -> None:
        watched.provider = provider
        watched.runs = watched.row * COLUMNS + (GPU_RUNS if is_accelerator(provider) else CPU_RUNS)
        self.record.set_provider(watched.row, provider)
        if is_accelerator(provider):
            self.tell(watched, layout.ON_GPU, provider=provider)

    def tell(self, watched: Watched, kind: str, **facts: Any) -> None:
        if watched.record is not self.record:
            self.enter(watched)
        self._events[watched.row] += 1
        if self._events[watched.row] <= _EVENTS_OF_A_ROW:
            self.record.event(kind, row=watched.row, **facts)

    def remark(self, kind: str, **facts: Any) -> None:
        """An event that is about no session. Each is written once."""
        said = repr((kind, facts))
        if said not in self._remarks and len(self._remarks) < _MOST_REMARKS:
            self._remarks.add(said)
            self.record.event(kind, **facts)

    def begin_call(self, row: int, caller: Any, about: Any) -> int:
        """`about` is the inputs' description, or for CREATING the session's facts. Gives its place, or 0 for none."""
        if not self._free_places:
            return 0
        place, call = self._free_places.pop(), (row, caller.f_code, caller.f_lasti, about)
        if self._placed[place] != call:  # Most calls are like the last one, which is still written there.
            self._placed[place] = call
            content = _marshalled(row, caller, about)
            self._memory[place + 1 : place + 1 + len(content)] = content
        self._memory[place] = 1
        return place

    def end_call(self, place: int) -> None:
        if place:
            self._memory[place] = 0
            self._free_places.append(place)
            if self.capture:
                self.capture.forget(place)

    def failed(self, watched: Watched, failure: BaseException, caller: Any, inputs: list[Any], place: int) -> None:
        call = {"file": caller.f_code.co_filename[-400:], "line": caller.f_lineno, "inputs": inputs[:32]}
        call["error"], call["stack"] = error_of(failure), _callers(caller)
        self.record.counts[watched.row * COLUMNS + layout.FAILURES] += 1
        self.record.set_last_failure({"row": watched.row, "runs": layout.runs_in(self.record.counts), **call})
        if self.capture:
            self.capture.keep(place)

    def await_session(self) -> None:
        self._creating[get_ident()] = []

    def made(self, session: Any, facts: dict[str, Any], provider: str) -> Watched:
        """`provider` is empty where it could not be made."""
        watched = Watched(facts, provider)
        self.enter(watched)
        for kind, noted in self._creating.pop(get_ident(), ()):
            self.tell(watched, kind, **noted)
        if session is not None:
            setattr(session, ATTRIBUTE, watched)
        return watched

    def took_to_make(self, watched: Watched, seconds: float) -> None:
        self.record.counts[watched.row * COLUMNS + layout.MAKING] += seconds

    def note(self, kind: str, session: Any, facts: dict[str, Any]) -> None:
        facts = {name: _cut(value) if isinstance(value, str) else value for name, value in facts.items()}
        watched, waiting = getattr(session, "__dict__", {}).get(ATTRIBUTE), self._creating.get(get_ident())
        if kind == notes.OUT_OF_REACH:
            self.remark(kind, **facts)
        elif watched is None:
            if waiting is not None:
                waiting.append((kind, facts))
        else:
            self.tell(watched, kind, **facts)
            watched.fell = watched.fell or kind in (notes.FELL_BACK, notes.REFUSED)
            self.move(watched, session.get_providers()[0])


def _marshalled(row: int, caller: Any, about: Any) -> bytes:
    """As much as fits a place. A language model has dozens of inputs, of which the first few tell most."""
    file, line = caller.f_code.co_filename, caller.f_lineno
    content = marshal.dumps((row, file, line, about), 2)
    if len(content) >= PLACE_SIZE:
        content = marshal.dumps((row, file, line, about[:8]), 2)
    return content if len(content) < PLACE_SIZE else marshal.dumps((row, file[-200:], line, None), 2)


_folder, _capturing = os.environ.get(RECORD_SETTING, ""), bool(os.environ.get(CAPTURE_SETTING))
active: Recorder | None = None  # What `current` has made.
_broken = False


def current() -> Recorder | None:
    """None where no record can be written, as when the watcher has ended."""
    global active, _broken
    if active is None and not _broken:
        try:
            active = Recorder()
            _trace_crashes(active.record)
        except (OSError, ValueError):
            _broken = active is None
    return active


def guarded(action: Any, *arguments: Any, **named: Any) -> Any:
    """What `action` gives, or None if it fails or is none."""
    try:
        return action and action(*arguments, **named)
    except Exception:  # noqa: BLE001 - the program goes on unwatched
        return None


def _callers(frame: Any) -> list[tuple[str, int]]:
    """The nearest line of each file, for the program's own may lie far above a package's."""
    lines: dict[str, int] = {}
    while frame and len(lines) < _MOST_CALLERS:
        lines.setdefault(frame.f_code.co_filename[-400:], frame.f_lineno)
        frame = frame.f_back
    return list(lines.items())


def error_of(failure: BaseException) -> str:
    return _cut(error_text(failure))


def _cut(text: str) -> str:
    """ORT puts the reason last, and cuDNN's log has it first."""
    text = _VALUES.sub("...", text)
    return text if len(text) <= 2 * _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]} ... {text[-_LONGEST_TEXT:]}"


def begin() -> None:
    """Before a watched package is imported, since a crash may come as early as that."""
    if not hasattr(sys, notes.LISTENER):
        setattr(sys, notes.LISTENER, _listen)
        this_process.after_fork(_forget)
        atexit.register(_end)
    current()


def _end() -> None:
    if active:
        active.record.event("ended")


def import_failed(failure: Exception) -> None:
    if active:
        active.remark("import-failed", error=error_of(failure))


def _listen(kind: str, session: Any, facts: dict[str, Any]) -> None:
    recorder = current()
    guarded(recorder and recorder.note, kind, session, facts)


_stack_file = None


def _trace_crashes(record: Record) -> None:
    """Unless the program has arranged that itself."""
    global _stack_file
    if _stack_file is not None or not faulthandler.is_enabled():
        _stack_file = os.open(record.path + layout.STACK, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        faulthandler.enable(_stack_file, all_threads=False)


def _forget() -> None:
    """A forked process begins a record of its own when it first has something to write."""
    global active
    active = None
