"""Under `--prefer-gpu`, takes a session back to the CPU if the GPU fails in a run, and repeats the call there."""

from __future__ import annotations

import os
import re
import threading
from functools import wraps
from typing import Any, Callable

from .. import notes
from ..protection import option_calls
from ..sessions import error_text

_WAY, _BOUND = "_ortdoctor_way_back", "_ortdoctor_bound"  # Of a session, and of an IOBinding.
_SHRINKING = "memory.enable_memory_arena_shrinkage"
# What ORT says before any node has run. It is not worth loading the model again for that.
_CALLERS_MISTAKE = re.compile(r"INVALID_ARGUMENT : (?!Non-zero status)|terminate flag")
_inherited: list[Any] = []  # What sessions held before a fork, which is never freed.


class _WayBack:
    def __init__(self, reopen: Callable[[], Any], expects_the_cpu: bool) -> None:
        self.reopen, self.expects_the_cpu, self.is_taken = reopen, expects_the_cpu, False
        self.process, self.lock = os.getpid(), threading.Lock()


def keep(session: Any, reopen: Callable[[], Any], expects_the_cpu: bool) -> None:
    """`reopen` gives a session of the same model on the CPU."""
    setattr(session, _WAY, _WayBack(reopen, expects_the_cpu))


def forget(session: Any) -> None:
    vars(session).pop(_WAY, None)


def adopt(session: Any, opened: Any) -> None:
    """Make `session` the same as `opened`, in one step, since other threads may be using it."""
    way = vars(session).get(_WAY)
    if way and way.process != os.getpid():  # To free it would wait for threads that a fork does not copy.
        _inherited.append(dict(vars(session)))
    vars(session).update(vars(opened))


def protect(ort: Any) -> None:
    kind = ort.InferenceSession
    for name in "run", "run_with_ort_values":
        setattr(kind, name, _protected_run(ort, getattr(kind, name)))
    if hasattr(kind, "run_async"):
        kind.run_async = _protected_async(kind.run_async, kind.run)
    _protect_bindings(ort)


def _survive(ort: Any, session: Any, way: _WayBack, run_options: Any, call: Callable[[Any, Any], Any]) -> Any:
    """`call(session, run_options)` runs the model. A call that the CPU rejects too leaves the session on the GPU."""
    if not way.is_taken:
        try:
            return call(session, run_options)
        except Exception as failure:
            error = error_text(failure)
            if not _is_from_ort(failure) or _CALLERS_MISTAKE.search(error):
                raise
            refusal = failure
        with way.lock:
            if not way.is_taken:
                try:
                    opened = way.reopen()
                except Exception as failure:  # The model's file has gone.
                    raise refusal from failure
                outputs = call(opened, _for_the_cpu(ort, run_options))
                provider = session.get_providers()[0]
                adopt(session, opened)
                way.is_taken = True
                notes.note(notes.REFUSED, session, provider=provider, error=error, output="")
                return outputs
    return call(session, _for_the_cpu(ort, run_options))


def _is_from_ort(failure: Exception) -> bool:
    is_native = isinstance(failure, (RuntimeError, UnicodeDecodeError, MemoryError))
    return is_native or type(failure).__module__.startswith("onnxruntime")


def _for_the_cpu(ort: Any, run_options: Any) -> Any:
    """A program that saw the GPU among its providers may ask to free that one's memory, and ORT would refuse."""
    try:
        arenas = run_options.get_run_config_entry(_SHRINKING).split(";")
    except (AttributeError, RuntimeError):  # No options, or no such entry.
        return run_options
    kept = [arena for arena in arenas if not arena.startswith("gpu")]
    if kept == arenas:
        return run_options
    run_options = option_calls.copy(ort.RunOptions, run_options, without=_SHRINKING)
    run_options.add_run_config_entry(_SHRINKING, ";".join(kept))
    return run_options


def _protected_run(ort: Any, original: Any) -> Any:
    @wraps(original)
    def run(self: Any, *arguments: Any, **named: Any) -> Any:
        way = self.__dict__.get(_WAY)
        if way is None:
            return original(self, *arguments, **named)

        def call(session: Any, run_options: Any) -> Any:
            return original(session, *arguments[:2], run_options=run_options, **named)

        given = arguments[2] if len(arguments) > 2 else named.pop("run_options", None)
        return _survive(ort, self, way, given, call)

    return run


def _protected_async(original: Any, run: Any) -> Any:
    """ORT calls back on one of the session's own threads, where the session cannot be replaced."""

    @wraps(original)
    def run_async(
        self: Any, output_names: Any, input_feed: Any, callback: Any, user_data: Any, run_options: Any = None
    ) -> None:
        if _WAY not in self.__dict__:
            original(self, output_names, input_feed, callback, user_data, run_options)
            return

        def work(feed: Any) -> None:
            try:
                outputs, error = run(self, output_names, feed, run_options), ""
            except Exception as failure:  # noqa: BLE001 - the callback is told, as ORT would tell it
                outputs, error = [], str(failure)
            callback(outputs, user_data, error)

        threading.Thread(target=work, args=(dict(input_feed),)).start()

    return run_async


def _protect_bindings(ort: Any) -> None:
    """The bindings of a session that asked for no GPU are made anew for each run.

    That lets them follow the session to the CPU. And a program that expects the CPU may change a bound array between
    runs, whereas ORT copies it to a GPU only once, as it is bound.
    """
    kind, create, run = ort.IOBinding, ort.IOBinding.__init__, ort.InferenceSession.run_with_iobinding

    @wraps(create)
    def __init__(self: Any, session: Any) -> None:
        create(self, session)
        if _WAY in vars(session) and vars(session)[_WAY].expects_the_cpu:
            setattr(self, _BOUND, _Bound(session))

    @wraps(run)
    def run_with_iobinding(self: Any, iobinding: Any, run_options: Any = None) -> Any:
        way, bound = self.__dict__.get(_WAY), getattr(iobinding, _BOUND, None)
        if bound is None:
            return run(self, iobinding, run_options)

        def call(session: Any, options: Any) -> Any:
            new = object.__new__(kind)
            create(new, session)
            for method, arguments, named in (*bound.calls["input"].values(), *bound.calls["output"].values()):
                method(new, *arguments, **named)
            vars(iobinding).update(vars(new))
            bound.native = session._sess
            return run(session, new, options)

        return _survive(ort, self, way, run_options, call) if way else call(self, run_options)

    kind.__init__, ort.InferenceSession.run_with_iobinding = __init__, run_with_iobinding
    for name in list(vars(kind)):
        if name.startswith(("bind_", "clear_binding_")):
            setattr(kind, name, _remembering(name, getattr(kind, name)))


class _Bound:
    def __init__(self, session: Any) -> None:
        self.calls: dict[str, dict[str, Any]] = {"input": {}, "output": {}}  # The last for each name.
        self.native = session._sess  # ORT's binding points into it, and does not keep it alive.


def _remembering(method_name: str, method: Any) -> Any:
    side, clears = "input" if "input" in method_name else "output", method_name.startswith("clear")

    @wraps(method)
    def bind(self: Any, *arguments: Any, **named: Any) -> None:
        bound = self.__dict__.get(_BOUND)
        if bound is None or clears or side == "output":  # Only an input would touch the GPU.
            method(self, *arguments, **named)
        if bound and clears:
            bound.calls[side].clear()
        elif bound:
            bound.calls[side][arguments[0] if arguments else named["name"]] = method, arguments, named

    return bind
