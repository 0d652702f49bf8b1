"""`run --fallback`: makes a program's own `onnxruntime.InferenceSession` survive the faults of its GPU.

The class is changed in place, so every name for it and every subclass follows. A session that asks for the pack's
provider gets a guard, to which its methods go. Any other is ORT's own, and so is one that no guard can serve.
"""

from __future__ import annotations

import functools
import os
import sys
import threading
import weakref
from types import FunctionType, SimpleNamespace
from typing import Any, Callable

from . import loader, notes
from .installed import CPU_PROVIDER, InstalledPack
from .protection import option_calls

_STATE = "_ortdoctor"
# ORT's own fallback is the one that these switch. Ours is the user's wish, and stays on.
_IGNORED = ("enable_fallback", "disable_fallback")
_MIRRORED = ["_inputs_meta", "_outputs_meta", "_overridable_initializers", "_model_meta"]
_MIRRORED += ["_providers", "_provider_options", "_sess_options"]


def install(ort: Any, pack: InstalledPack) -> bool:
    """Says whether sessions are guarded from now on."""
    if pack.provider == CPU_PROVIDER:
        return False
    if not os.path.basename(sys.executable or "").lower().startswith("python"):
        _out_of_reach("this Python is built into another program, and cannot start a worker")
        return False
    option_calls.watch(ort)
    _Takeover(ort, pack).change_class()
    return True


def _out_of_reach(reason: str) -> None:
    notes.note(notes.OUT_OF_REACH, package="onnxruntime", option="--fallback", reason=reason)


class _State:
    """How a session was made, and its guard while it has one."""

    def __init__(self, model: Any, options: Any, providers: Any, provider_options: Any, more: dict[str, Any]) -> None:
        self.model, self.options, self.more = model, options, more
        self.providers, self.provider_options = providers, provider_options
        self.guard: Any = None


class _Takeover:
    def __init__(self, ort: Any, pack: InstalledPack) -> None:
        self._ort, self._pack, self._changing = ort, pack, threading.RLock()
        kind = ort.InferenceSession
        names = [name for name in dir(kind) if name == "__init__" or not name.startswith("_")]
        self._own = {name: getattr(kind, name) for name in names if isinstance(getattr(kind, name), FunctionType)}
        # For the CPU after a fault, which must be neither guarded, nor steered back to the GPU, nor counted twice.
        untouched = type("InferenceSession", (kind,), dict(self._own))
        self._plain_ort = SimpleNamespace(**{**vars(ort), "InferenceSession": untouched})

    def change_class(self) -> None:
        kind = self._ort.InferenceSession

        def __init__(
            session: Any, path_or_bytes: Any, sess_options: Any = None, providers: Any = None,
            provider_options: Any = None, **kwargs: Any,
        ) -> None:  # fmt: skip
            self._create(session, _State(path_or_bytes, sess_options, providers, provider_options, kwargs), True)

        def set_providers(session: Any, providers: Any = None, provider_options: Any = None) -> None:
            self._set_providers(session, providers, provider_options)

        def __getattr__(session: Any, name: str) -> Any:
            state = vars(session).get(_STATE)
            guard = state and state.guard
            if guard and name in _MIRRORED:
                return getattr(guard, name)
            if guard and name == "_sess":
                self._unguard(session, "it reaches into ONNX Runtime's own session object")
                return session._sess
            raise AttributeError(f"{type(session).__name__!r} object has no attribute {name!r}")

        special: dict[str, Any] = {"__init__": __init__, "set_providers": set_providers}
        for name, own in self._own.items():
            setattr(kind, name, functools.wraps(own)(special.get(name) or self._method(name, own)))
        kind.__getattr__ = __getattr__

    def _method(self, name: str, own: Callable[..., Any]) -> Callable[..., Any]:
        def method(session: Any, *arguments: Any, **named: Any) -> Any:
            state = session.__dict__.get(_STATE)
            guard = state and state.guard
            if guard:
                if name in _IGNORED:
                    return None
                served, result = guard.offer(name, arguments, named)
                if served:
                    return result
                self._unguard(session, result)
            if name == "run_with_iobinding":
                return self._run_bound(session, *arguments, **named)
            return own(session, *arguments, **named)

        return method

    def _run_bound(self, session: Any, iobinding: Any, run_options: Any = None) -> Any:
        if hasattr(iobinding, "hand_over"):  # It was made while the session had its guard.
            if iobinding.own is None:
                iobinding.hand_over(self._own["io_binding"](session))
            iobinding = iobinding.own
        return self._own["run_with_iobinding"](session, iobinding, run_options)

    def _create(self, session: Any, state: _State, is_new: bool) -> None:
        """Where a guard cannot be had, ORT does what it would have done, which may be to raise."""
        vars(session)[_STATE], reason = state, None
        if self._may_want_gpu(state):
            reason = self._guard(session, state, is_new)
        if state.guard is None:
            self._create_own(session, state.model, state)
            if reason and self._own["get_providers"](session)[0] != CPU_PROVIDER:
                _out_of_reach(f"{reason}, so a session is not protected")

    def _may_want_gpu(self, state: _State) -> bool:
        """A first look, so that a program on the CPU pays for no import."""
        calls = option_calls.calls_on(state.options) or ()
        return self._pack.provider in repr(state.providers) or any("provider" in method for method, _ in calls)

    def _guard(self, session: Any, state: _State, is_new: bool) -> str | None:
        """Gives the reason if it could not."""
        from .protection.guard import Guard

        owner = weakref.ref(session)

        def own_binding(reason: str) -> Any:
            self._unguard(owner(), reason)
            return self._own["io_binding"](owner())

        guard = Guard(self._plain_ort, self._pack, owner, own_binding)
        served, reason = guard.open(state.model, state.options, state.providers, state.provider_options, state.more)
        if not served:
            return str(reason)
        for name in ("_sess", *_MIRRORED):
            vars(session).pop(name, None)
        is_bytes = isinstance(state.model, bytes)
        session._model_path = None if is_bytes else os.fspath(state.model)
        session._model_bytes = state.model if is_bytes else None
        session._sess_options_initial, session._enable_fallback, state.guard = state.options, True, guard
        guard.opened(is_new)
        return None

    def _create_own(self, session: Any, model: Any, state: _State) -> None:
        request, pack = (state.options, state.providers, state.provider_options), self._pack
        named = [entry for entry in state.providers or () if entry[:1] == (pack.provider,)] if pack.plugin else []
        if named:  # As it comes from the steering, which leaves a plugin's device to us.
            request = option_calls.copy(self._ort.SessionOptions, state.options), None, None
            loader.attach_plugin(self._ort, pack, request[0], named[0][1])
        self._own["__init__"](session, model, *request, **state.more)

    def _set_providers(self, session: Any, providers: Any, provider_options: Any) -> None:
        old = vars(session).get(_STATE)
        new = old and _State(old.model, old.options, providers, provider_options, old.more)
        if not old or not (old.guard or self._pack.plugin or self._may_want_gpu(new)):
            self._own["set_providers"](session, providers, provider_options)
            return
        if old.guard:
            new.model = old.guard.step_aside()
        try:
            self._create(session, new, False)
        except BaseException:
            vars(session)[_STATE] = old
            raise

    def _unguard(self, session: Any, reason: str) -> None:
        with self._changing:
            state = vars(session)[_STATE]
            if state.guard:
                self._create_own(session, state.guard.step_aside(), state)
                state.guard = None
                _out_of_reach(f"{reason}, so a session is not protected")
