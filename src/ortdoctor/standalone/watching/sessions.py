"""Wraps the methods of ORT's InferenceSession, or of a class that stands in for it, so that they are recorded."""

from __future__ import annotations

import os
import sys
from functools import wraps
from time import perf_counter

from .. import notes
from ..import_hooks import leave_no_trace
from ..providers.speed_options import SPEED_OPTIONS
from . import RUNTIME, calls, recorder
from .record import ASKED_AGAIN, CREATING, RAISED
from .recorder import ATTRIBUTE, Recorder, error_of, guarded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MARK, _INNER = "_ortdoctor_is_watched", "_ortdoctor_is_inner"  # Of a class, and of a session.
_LONGEST_NAME, _LONGEST_OPTION = 400, 200
_CHOOSES_THE_DEVICE = ("device_type", "backend_type", "backend_path")  # Options that may name the processor.


def watch(module: Any) -> None:
    kind = getattr(module, "InferenceSession", None) or module.Session
    if _MARK in vars(kind):
        return
    setattr(kind, _MARK, True)
    _wrap(kind, "__init__", watch_creation, _facts, _made)
    _wrap(kind, "_create_inference_session", _watch_attempts)
    _wrap(kind, "set_providers", _watch_moves)
    for name in calls.RUNS:
        _wrap(kind, name, calls.watch_run, name == calls.BOUND_RUN, _adopt)
    for name, keep in calls.BINDINGS.items():
        _wrap(getattr(module, "IOBinding", None), name, calls.watch_binding, keep)


def _wrap(kind: Any, name: str, make: Any, *settings: Any) -> None:
    original = getattr(kind, name, None)
    if original:
        method = wraps(original)(make(original, *settings))
        method.__module__, method.__qualname__ = kind.__module__, f"{kind.__qualname__}.{name}"  # As pickle seeks it.
        setattr(kind, name, method)


def watch_creation(original: Any, facts_of: Any, made: Any) -> Any:
    def __init__(self: Any, *arguments: Any, **named: Any) -> None:
        current = recorder.current()
        facts = current and guarded(facts_of, *arguments, **named)
        is_inner = _is_for_a_session()
        if is_inner:
            setattr(self, _INNER, True)
        if not current or not facts or is_inner:
            original(self, *arguments, **named)
            return
        current.await_session()
        about = facts["model"], facts.get("path"), facts["asked"][:1]
        place = guarded(current.begin_call, CREATING, sys._getframe(1), about)
        started = perf_counter()
        try:
            original(self, *arguments, **named)
        except Exception as failure:
            leave_no_trace(failure)
            guarded(_not_made, current, facts, failure, sys._getframe(1))
            raise
        finally:
            current.end_call(place)
        seconds = perf_counter() - started
        guarded(current.took_to_make, guarded(made, current, self, facts), seconds)

    return __init__


def _is_for_a_session() -> bool:
    """With `isolate=False`, our Session makes an InferenceSession of its own. Only the first is the program's."""
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") != "ortdoctor.standalone.loader":
        frame = frame.f_back
    return frame is not None


def _facts(
    path_or_bytes: Any, sess_options: Any = None, providers: Any = None, provider_options: Any = None, **_: Any
) -> dict[str, Any]:
    if isinstance(path_or_bytes, (str, os.PathLike)):
        name = os.fsdecode(path_or_bytes)
        model = {"model": name[-_LONGEST_NAME:], "path": os.path.abspath(name)}
    else:
        model = {"model": f"a model of {len(path_or_bytes):,} bytes in memory"}
    return {**model, **_request(providers, provider_options), **_runtime()}


def _request(providers: Any = None, provider_options: Any = None) -> dict[str, Any]:
    """A list that ORT would refuse is taken as it comes."""
    entries = list(providers) if isinstance(providers, (list, tuple)) else []
    names = [str(entry[0] if isinstance(entry, tuple) and entry else entry)[:60] for entry in entries[:12]]
    given = provider_options or [entry[-1] if isinstance(entry, tuple) and entry else {} for entry in entries]
    devices = {
        name: str(options[key])[:60]
        for name, options in zip(names, given)
        for key in _CHOOSES_THE_DEVICE
        if isinstance(options, dict) and key in options
    }
    chosen = {name: _speed_options(options) for name, options in zip(names, given) if isinstance(options, dict)}
    return {
        "asked": names,
        "devices": devices,
        "options_by_provider": {name: kept for name, kept in chosen.items() if kept},
    }


def _speed_options(options: dict[str, Any]) -> dict[str, str]:
    return {name: str(options[name])[:_LONGEST_OPTION] for name in SPEED_OPTIONS if name in options}


def _runtime() -> dict[str, Any]:
    ort = sys.modules.get(RUNTIME)
    if ort is None:
        return {}
    folder = os.path.dirname(str(ort.__file__))
    return {"ort_version": ort.__version__, "ort_path": folder, "available": list(ort.get_available_providers())}


def _made(current: Recorder, session: Any, facts: dict[str, Any]) -> Any:
    if type(session).__module__.startswith("ortdoctor.") or isinstance(getattr(session, "pack", None), str):
        facts = {**facts, "pack": session.pack}
    return current.made(session, facts, session.get_providers()[0])


def _not_made(current: Recorder, facts: dict[str, Any], failure: Exception, caller: Any) -> None:
    watched = current.made(None, facts, "")
    current.tell(watched, RAISED, error=error_of(failure))
    current.failed(watched, failure, caller, [], 0)


def _adopt(current: Recorder, session: Any) -> Any:
    if hasattr(session, _INNER):
        return None
    model = getattr(session, "_model_path", None)
    return _made(current, session, _facts(model) if model else {"model": "an unnamed model", "asked": [], **_runtime()})


def _watch_attempts(original: Any) -> Any:
    """ORT catches a provider's failure to start, prints it on standard output, and tries again without it."""

    def attempt(self: Any, *arguments: Any, **named: Any) -> Any:
        try:
            return original(self, *arguments, **named)
        except Exception as failure:
            leave_no_trace(failure)
            notes.note(RAISED, error=guarded(error_of, failure))
            raise

    return attempt


def _watch_moves(original: Any) -> Any:
    """When a provider fails in a run, ORT itself calls this, while it handles the exception."""

    def set_providers(self: Any, *arguments: Any, **named: Any) -> Any:
        failure = sys.exc_info()[1]
        result = original(self, *arguments, **named)
        guarded(_moved, self, failure, arguments, named)
        return result

    return set_providers


def _moved(session: Any, failure: BaseException | None, arguments: Any, named: Any) -> None:
    current, watched = recorder.current(), session.__dict__[ATTRIBUTE]
    assert current
    if failure is not None and type(failure).__module__.startswith(RUNTIME):
        current.tell(watched, RAISED, error=error_of(failure))
        watched.fell = True
    else:
        current.tell(watched, ASKED_AGAIN, **_request(*arguments, **named))
    current.move(watched, session.get_providers()[0])
