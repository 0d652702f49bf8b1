"""`Session`: an InferenceSession that finishes the job on the CPU when the GPU fails."""

from __future__ import annotations

import functools
import logging
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from ortdoctor.errors import InputError
from ortdoctor.findings import Finding
from ortdoctor.runtime.frozen import stop_if_helper
from ortdoctor.runtime.planning import Wishes, plan
from ortdoctor.standalone.installed import InstalledPack, mark_in_use
from ortdoctor.standalone.protection import options
from ortdoctor.standalone.protection.binding import IOBinding
from ortdoctor.standalone.protection.engine import Engine, Failure, FindingJson
from ortdoctor.standalone.protection.methods import SessionMethods
from ortdoctor.standalone.protection.model_source import ModelSource
from ortdoctor.standalone.protection.supervisor import Supervisor
from ortdoctor.standalone.sessions import error_text

_log = logging.getLogger("ortdoctor")
# What InferenceSession has besides, all of which deals in objects that exist only where the model is.
_ONLY_IN_PROCESS = (
    "_sess",
    "create_ortvalue_from_shape_and_type",
    "get_input_epdevices",
    "get_input_memory_infos",
    "get_output_memory_infos",
    "get_provider_graph_assignment_info",
    "release_captured_graph",
    "run_with_ortvaluevector",
)
_NOT_COPIED = ("_supervisor", "_finalizer", "_given_options", "_async_calls")


class Session(SessionMethods):
    """Stands in for `onnxruntime.InferenceSession`, and runs the model on the active pack in a worker process.

    When the GPU fails, the worker dies, or `timeout` seconds pass, the same request is run again on the CPU. The
    reason goes to `fallback`, to `on_fallback` and to the `ortdoctor` logger. With `fallback=False` it is raised as
    a FindingError instead. The caller's own mistakes raise InputError. docs/library.md describes every argument.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        *,
        pack: str | None = None,
        device: int | None = None,
        timeout: float | None = None,
        load_timeout: float | None = None,
        cpu_timeout: float | None = None,
        fallback: bool = True,
        on_fallback: Callable[[Finding], object] | None = None,
        retry_after: float | None = 30.0,
        isolate: bool = True,
        tuned: bool = False,
        enable_fallback: bool = True,
        disabled_optimizers: Iterable[str] | None = None,
        read_config_from_model: bool | None = None,
    ) -> None:
        stop_if_helper()
        if on_fallback is not None and not callable(on_fallback):
            raise InputError(f"on_fallback must be a function that takes a Finding, not {on_fallback!r}.")
        self._isolated, self._on_fallback, self._given_options = isolate, on_fallback, sess_options
        settings, model = options.session_settings(sess_options, isolate), ModelSource(path_or_bytes)
        loading = {"disabled_optimizers": disabled_optimizers, "read_config_from_model": read_config_from_model}
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        self._model_bytes = None if model.path else model.source()
        wishes = Wishes(
            model, settings, options.creation_arguments(loading), providers, provider_options, pack, device,
            timeout, load_timeout, cpu_timeout, retry_after, fallback and enable_fallback not in (False, "0"),
            isolate, tuned,
        )  # fmt: skip
        self._open(wishes, creating=True)

    def _open(self, wishes: Wishes, creating: bool) -> None:
        supervisor, packs, excuse = plan(wishes)
        finalizer = weakref.finalize(self, _close, supervisor, _hold(*packs))
        try:
            supervisor.open(excuse.to_json() if excuse else None)
        except BaseException:
            finalizer()
            raise
        earlier = vars(self).get("_finalizer")
        self._wishes, self._supervisor, self._finalizer = wishes, supervisor, finalizer
        if earlier:
            earlier()
        self._tell(creating)

    def _present_wishes(self) -> Wishes:
        if not self._finalizer.alive:
            raise InputError("This Session has been closed.")
        return replace(self._wishes, fallback=self._supervisor.may_fall_back)

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        """Load the model again, as if these had been given at first. If that fails, the session stays as it was."""
        wishes = replace(self._present_wishes(), providers=providers, provider_options=provider_options)
        self._supervisor.rest()
        self._open(wishes, creating=False)

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None) -> Any:
        """As `InferenceSession.run`. The arrays that it returns are the caller's own."""
        failed = None
        if not self._isolated and not isinstance(run_options, dict):
            engine: Any = self._supervisor.settled
            if session := engine and engine.session:
                try:
                    return session.run(output_names, input_feed, run_options)
                except Exception as failure:  # noqa: BLE001 - ORT's exceptions have no common base
                    failed = _failed_directly(engine, failure)
        return self._run(output_names, input_feed, run_options, failed)

    def run_with_iobinding(self, iobinding: Any, run_options: Any = None) -> None:
        """With `isolate=False` a binding may hold device memory. No CPU can stand in then, and ORT's errors pass."""
        if isinstance(iobinding, IOBinding) and iobinding.own is not None:
            self._supervisor.engine().session.run_with_iobinding(iobinding.own, run_options)
        else:
            SessionMethods.run_with_iobinding(self, iobinding, run_options)

    def _own_binding(self, obstacle: options.NotPortable) -> Any:
        if self._isolated:
            raise obstacle
        return self._supervisor.engine().session.io_binding()

    def _notice(self, kind: str, finding: FindingJson, session: object) -> None:
        """The callback may use this session. Its failure must not lose the answer."""
        super()._notice(kind, finding, session)
        try:
            if finding and self._on_fallback:
                self._on_fallback(Finding.from_json(finding))
        except Exception:  # noqa: BLE001 - the caller's code
            _log.exception("The on_fallback callback failed.")

    @property
    def provider(self) -> str:
        """ORT's name for what is running the model now."""
        return self.get_providers()[0]

    @property
    def pack(self) -> str:
        """The id of the pack that is running the model now."""
        return self._supervisor.pack

    @property
    def fallback(self) -> Finding | None:
        """Why the model was moved to the CPU. None if it never was, and again once it is back on the GPU."""
        finding = self._supervisor.fallback
        return Finding.from_json(finding) if finding else None

    def disable_fallback(self) -> None:
        self._supervisor.may_fall_back = False

    def enable_fallback(self) -> None:
        self._supervisor.may_fall_back = True

    def close(self) -> None:
        """Free the model's memory. Dropping the session, or the end of the program, does the same."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        if name in _ONLY_IN_PROCESS and not self._isolated:
            return getattr(self._supervisor.engine().session, name)
        advice = " It cannot cross to the worker process: use isolate=False." if name in _ONLY_IN_PROCESS else ""
        raise AttributeError(f"ortdoctor.Session has no {name!r}.{advice}")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Libraries that are given a session ask whether it is an InferenceSession, and `isinstance` looks here."""
        theirs = getattr(sys.modules.get("onnxruntime"), "InferenceSession", None)
        ours: Any = type(self)
        return _both(ours, theirs) if isinstance(theirs, type) and not issubclass(ours, theirs) else ours

    def __reduce__(self) -> Any:
        return _blank, (type(self),), self.__getstate__()

    def __getstate__(self) -> Any:
        """A copy loads the model anew. A subclass's own attributes go with it."""
        state = {name: value for name, value in vars(self).items() if name not in _NOT_COPIED}
        return state | {"_wishes": self._present_wishes()}

    def __setstate__(self, state: Any) -> None:
        stop_if_helper()
        vars(self).update(state)
        self._open(self._wishes, creating=False)


def _blank(kind: type[Session]) -> Session:
    return kind.__new__(kind)


@functools.cache
def _both(ours: type, theirs: type) -> type:
    return type(ours)(ours.__name__, (ours, theirs), {"__module__": ours.__module__})


def _hold(*packs: InstalledPack) -> list[int]:
    """The cpu pack must still be there when it is needed, though no worker uses it yet."""
    held = []
    for pack in packs:
        with suppress(OSError):  # It has just been removed, which loading it will report.
            held.append(mark_in_use(pack.folder))
    return held


def _close(supervisor: Supervisor, held: list[int]) -> None:
    supervisor.close()
    for descriptor in held:
        os.close(descriptor)


def _failed_directly(engine: Engine, failure: Exception) -> tuple[Engine, Failure] | None:
    """None if ORT never got as far as running: the request is then checked and converted, and run in the usual way."""
    ran = type(failure).__module__.startswith("onnxruntime") or isinstance(failure, UnicodeDecodeError | MemoryError)
    return (engine, Failure("run", error_text(failure))) if ran or " failure " in str(failure) else None
