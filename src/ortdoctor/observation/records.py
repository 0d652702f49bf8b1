"""Reads the records that `standalone/watching` writes, and keeps their number bounded while the program runs."""

from __future__ import annotations

import json
import marshal
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ortdoctor.facts.observation import Call, Input, OutOfReach, SeenPython, SeenSession
from ortdoctor.facts.speed import Pace, Readings
from ortdoctor.findings import Finding
from ortdoctor.observation.output import kept_of_file
from ortdoctor.standalone import notes
from ortdoctor.standalone.watching import record as layout

_MOST_FILES, _MOST_EVENTFUL, _MOST_ERRORS = 32, 16, 4
_SECONDS_BETWEEN_FOLDS = 1.0
_LARGEST_NUMBER = 1e18  # More, or no number, was scribbled there.
_STACK_READ = 16384
_FRAME = re.compile(r'^  File "(.*)", line (\d{1,9}) in ', re.MULTILINE)
_FATAL = re.compile(r"^(?:Fatal Python error|Windows fatal exception)", re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:x([89a-f][0-9a-f])|u([0-9a-f]{4}))")
_SESSION_FIELDS = {field.name for field in fields(SeenSession)}
_COUNTS = ("made", "cpu_runs", "gpu_runs", "failures", "seconds")
_DAMAGE = (ValueError, TypeError, LookupError, EOFError, AttributeError, OverflowError)


class Records:
    """Those in one folder. A program may start Pythons for days, so those that have ended are folded into a sum."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._eventful: list[SeenPython] = []
        self._sums: dict[str, SeenPython] = {}
        self._next_fold = time.monotonic() + _SECONDS_BETWEEN_FOLDS

    def fold(self) -> None:
        if time.monotonic() < self._next_fold:
            return
        self._next_fold = time.monotonic() + _SECONDS_BETWEEN_FOLDS
        paths = self._paths()
        if len(paths) <= _MOST_FILES:
            return
        import psutil

        for path in paths:
            if not psutil.pid_exists(_pid(path)):
                self._add(read_record(path))
                for suffix in (layout.RECORD, layout.STACK):
                    with suppress(OSError):
                        path.with_suffix(suffix).unlink()

    def _add(self, python: SeenPython | None) -> None:
        if python is None:
            return
        if python.under_way or python.stack or python.last_failure or python.import_error:
            self._eventful.append(python)
            if len(self._eventful) <= _MOST_EVENTFUL:
                return
            python = self._eventful.pop(_MOST_EVENTFUL // 2)  # The first and the last are kept.
        before = self._sums.get(python.executable) or SeenPython(None, python.executable, python.key, python.search)
        sessions = bounded([*before.sessions, *python.sessions])
        remarks = tuple(dict.fromkeys(before.out_of_reach + python.out_of_reach))
        self._sums[python.executable] = replace(before, sessions=sessions, out_of_reach=remarks, ended=True)

    def pythons(self) -> tuple[SeenPython, ...]:
        found = [*self._sums.values(), *self._eventful, *filter(None, map(read_record, self._paths()))]
        return _with_forks_counted(found)

    def copy_to(self, folder: Path) -> None:
        for path in self._paths():
            for file in (path, path.with_suffix(layout.STACK)):
                with suppress(OSError):
                    (folder / file.name).write_bytes(file.read_bytes())

    def _paths(self) -> list[Path]:
        with suppress(OSError):
            return sorted(self.folder.glob(f"[0-9]*-*{layout.RECORD}"), key=_pid)
        return []


def _pid(path: Path) -> int:
    return int(path.name.partition("-")[0])


def sum_of_sessions(first: SeenSession, later: SeenSession) -> SeenSession:
    return replace(
        first,
        **{name: getattr(first, name) + getattr(later, name) for name in _COUNTS},
        pace=Pace.sum_of([first.pace, later.pace]),
        provider=later.provider if later.runs else first.provider,
        gpu_provider=first.gpu_provider or later.gpu_provider,
        errors=tuple(dict.fromkeys(first.errors + later.errors))[:_MOST_ERRORS],
        refused=first.refused or later.refused,
        fallback=first.fallback or later.fallback,
    )


def bounded(sessions: Iterable[SeenSession]) -> tuple[SeenSession, ...]:
    """The first ones each for itself, later ones added to the last that is alike, and the rest as "other models"."""
    kept: list[SeenSession] = []
    places: dict[object, int] = {}
    for session in sessions:
        if len(kept) >= layout.ROWS and _likeness(session) not in places:
            session = replace(session, model=layout.OTHER_MODELS, path=None, asked=())
        place = places.get(_likeness(session))
        if place is not None and (len(kept) >= layout.ROWS_OF_THEIR_OWN or not session.made):
            kept[place] = sum_of_sessions(kept[place], session)
        else:
            places[_likeness(session)] = len(kept)
            kept.append(session)
    return tuple(kept)


def _likeness(session: SeenSession) -> object:
    return session.model, session.path, session.asked, session.provider, session.ort_path


def _with_forks_counted(pythons: list[SeenPython]) -> tuple[SeenPython, ...]:
    """What a forked process did with a session that it inherited counts for that session."""
    originals = {session.key: session for python in pythons for session in python.sessions if session.made}
    for python in pythons:
        for session in python.sessions:
            if not session.made and session.key in originals:
                originals[session.key] = sum_of_sessions(originals[session.key], session)

    def own(python: SeenPython) -> Iterator[SeenSession]:
        for session in python.sessions:
            if session.made or session.key not in originals:
                yield originals.get(session.key, session)

    return tuple(replace(python, sessions=tuple(own(python))) for python in pythons)


def read_record(path: Path) -> SeenPython | None:
    """None for one that is not whole. Its process may have died at any point, and have scribbled on it first."""
    try:
        with path.open("rb") as file:
            tables, lines = file.read(layout.EVENTS), file.read(layout.MOST_EVENT_BYTES).splitlines()
        return _python(path, tables, list(_events(lines)))
    except (OSError, *_DAMAGE):
        return None


def _events(lines: list[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        with suppress(ValueError):
            yield json.loads(line)


def _python(path: Path, tables: bytes, events: list[dict[str, Any]]) -> SeenPython | None:
    first = events[0]
    if first["version"] != layout.VERSION:
        return None
    rows: dict[int, SeenSession] = {}
    for event in sorted((event for event in events if "row" in event), key=lambda event: event["kind"] != "session"):
        row = event["row"]
        rows[row] = _counted(event, tables) if event["kind"] == "session" else _after(rows[row], event)

    def all_of(kind: str) -> list[dict[str, Any]]:
        return [event for event in events if event["kind"] == kind]

    return SeenPython(
        _pid(path),
        first["python"],
        first["key"],
        first["search"],
        sessions=tuple(rows.values()),
        under_way=tuple(_calls_under_way(tables, rows)),
        last_failure=_last_failure(tables, rows),
        stack=_stack(path.with_suffix(layout.STACK)),
        memory=_memory(tables),
        ended=bool(all_of("ended")),
        import_error=next((event["error"] for event in all_of("import-failed")), ""),
        out_of_reach=tuple(
            OutOfReach(one["package"], one["option"], one["reason"], one.get("set_up", ""))
            for one in all_of(notes.OUT_OF_REACH)
        ),
    )


def _counted(event: dict[str, Any], tables: bytes) -> SeenSession:
    row = event["row"]
    counts = memoryview(tables)[: layout.NAMES].cast("d")[row * layout.COLUMNS :]
    return SeenSession(
        **_session_facts(event),
        provider=_text(tables, layout.NAMES + row * layout.NAME_SIZE, layout.NAME_SIZE),
        made=int(counts[layout.MADE]),
        cpu_runs=int(counts[layout.CPU_RUNS]),
        gpu_runs=int(counts[layout.GPU_RUNS]),
        failures=int(counts[layout.FAILURES]),
        seconds=counts[layout.SECONDS],
        pace=Pace.of(_sound(counts[layout.MAKING : layout.COLUMNS])),
    )


def _session_facts(event: dict[str, Any]) -> dict[str, Any]:
    facts = {name: value for name, value in event.items() if name in _SESSION_FIELDS}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in facts.items()}


def _sound(numbers: Iterable[float]) -> list[float]:
    return [number if abs(number) < _LARGEST_NUMBER else 0 for number in numbers]


def _memory(tables: bytes) -> Readings:
    numbers = _sound(memoryview(tables)[layout.MEMORY : layout.EVENTS].cast("d"))
    return tuple((runs, size) for runs, size in zip(numbers[::2], numbers[1::2], strict=True) if size > 0)


def _text(tables: bytes, start: int, size: int) -> str:
    return tables[start : start + size].rstrip(b"\0").decode(errors="replace")


def _after(session: SeenSession, event: dict[str, Any]) -> SeenSession:
    kind = event["kind"]
    if said := "\n".join(filter(None, (event.get("output"), event.get("error")))):
        session = replace(session, errors=tuple(dict.fromkeys((*session.errors, said))))
    if kind == layout.ON_GPU:
        return replace(session, gpu_provider=session.gpu_provider or event["provider"])
    if kind == layout.ASKED_AGAIN:
        return replace(session, **_session_facts(event), steered_device=None)
    if kind == notes.DEVICE:
        return replace(session, steered_device=str(event["device"]))
    if kind == notes.FELL_BACK:
        return replace(session, fallback=session.fallback or Finding.from_json(event["finding"]))
    if kind == notes.CPU_WON:
        return replace(session, cpu_won=True)
    if kind == notes.REFUSED:
        return replace(session, refused=event["provider"])
    return replace(session, moved=True) if kind == notes.MOVED else session


def _calls_under_way(tables: bytes, rows: dict[int, SeenSession]) -> Iterator[Call]:
    for place in layout.PLACES_OF_CALLS:
        if not tables[place]:
            continue
        with suppress(*_DAMAGE):
            row, file, line, about = marshal.loads(tables[place + 1 : place + layout.PLACE_SIZE])
            if row == layout.CREATING:
                model, path, asked = about or ("a model", None, ())
                yield Call(model, path, next(iter(asked), ""), True, file, line)
            else:
                yield _call_of(rows[row], file, line, about)


def _last_failure(tables: bytes, rows: dict[int, SeenSession]) -> Call | None:
    with suppress(*_DAMAGE):
        call = json.loads(_text(tables, layout.LAST_FAILURE, layout.FAILURE_SIZE))
        failed = _call_of(rows[call["row"]], call["file"], call["line"], call["inputs"])
        stack = tuple((file, line) for file, line in call["stack"])
        runs = layout.runs_in(memoryview(tables)[: layout.NAMES].cast("d"))
        return failed._replace(error=call["error"], stack=stack, outlived=runs > call["runs"])
    return None


def _call_of(session: SeenSession, file: str, line: int, described: Any) -> Call:
    inputs = tuple(Input(name, dtype, shape and tuple(shape)) for name, dtype, shape in described or ())
    provider = session.provider or next(iter(session.asked), "")
    return Call(session.model, session.path, provider, not session.provider, file, line, inputs)


def _stack(path: Path) -> tuple[tuple[str, int], ...]:
    """The last that was written. On Windows, faulthandler also writes one for an exception that is then handled."""
    try:
        last = _FATAL.split(kept_of_file(path, _STACK_READ).decode(errors="replace"))[-1]
    except OSError:
        return ()
    # faulthandler writes what is not ASCII as Python's escapes.
    return tuple((_ESCAPE.sub(_character, file), int(line)) for file, line in _FRAME.findall(last))


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1] or escape[2], 16))
