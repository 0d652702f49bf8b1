"""`Session`: an InferenceSession that finishes the job on the CPU when the GPU fails."""

from __future__ import annotations

import copy
import logging
import math
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, Self

from ortdoctor.errors import Cancelled, FindingError, InputError
from ortdoctor.findings import Cause, Finding
from ortdoctor.runtime import activation, options
from ortdoctor.runtime.engine import Engine, Failure, Job, RunRequest
from ortdoctor.runtime.frozen import stop_if_helper
from ortdoctor.runtime.lookup import find_pack
from ortdoctor.runtime.model_source import ModelSource
from ortdoctor.runtime.signature import ModelMetadata, NodeArg
from ortdoctor.runtime.supervisor import Supervisor
from ortdoctor.standalone.installed import CPU_PACK, CPU_PROVIDER, InstalledPack, mark_in_use
from ortdoctor.standalone.sessions import error_text

_log = logging.getLogger("ortdoctor")
_CPU_PATIENCE = 10  # The CPU gets so many times the caller's timeout, and this many seconds at least to load:
_CPU_LOAD_LIMIT = 60.0
_NOT_OFFERED = ("io_binding", "run_with_iobinding", "run_with_ort_values", "run_async", "set_providers")


class Session:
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
    ) -> None:
        stop_if_helper()
        limits = {"timeout": timeout, "load_timeout": load_timeout, "cpu_timeout": cpu_timeout}
        _check_arguments(limits, retry_after, device, on_fallback, isolate)
        self._isolated, self._on_fallback = isolate, on_fallback
        asked = options.asked_providers(providers, provider_options)
        settings, model = options.session_settings(sess_options, isolate), ModelSource(path_or_bytes)

        cpu_only = next(iter(asked), None) == CPU_PROVIDER
        chosen, cpu, excuse = _packs(pack, isolate, fallback or cpu_only)
        if cpu_only:
            chosen, excuse = (cpu if isolate and pack is None else chosen), None
        if not isolate:
            activation.enter(chosen)
        provider = CPU_PROVIDER if cpu_only else chosen.provider
        if asked and provider != next(iter(asked)) and (provider == CPU_PROVIDER or provider not in asked):
            _log.warning("The %s pack has no %s, so this session uses %s.", chosen.id, next(iter(asked)), provider)
        own = provider_options if isinstance(provider_options, Mapping) else asked.get(provider, {})
        own = options.provider_settings(own, isolate)
        device = None if device is None else int(device)
        main = Job(model, chosen, provider, settings, own, device, load_timeout or timeout, timeout)
        run_limit = cpu_timeout or (timeout and timeout * _CPU_PATIENCE)
        load_limit = main.load_limit and max(main.load_limit * _CPU_PATIENCE, cpu_timeout or 0, _CPU_LOAD_LIMIT)
        spare = Job(model, cpu, CPU_PROVIDER, options.for_fallback(settings), {}, None, load_limit, run_limit)

        self._supervisor = Supervisor(main, spare, isolated=isolate, retry_after=retry_after, may_fall_back=fallback)
        self._finalizer = weakref.finalize(self, _close, self._supervisor, _hold(chosen, cpu))
        try:
            self._supervisor.open(excuse)
            self._tell()
        except BaseException:
            self.close()
            raise

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None) -> Any:
        """As `InferenceSession.run`. The arrays that it returns are the caller's own."""
        supervisor, failed = self._supervisor, None
        if not self._isolated and not isinstance(run_options, dict):
            engine: Any = supervisor.settled
            if session := engine and engine.session:
                try:
                    return session.run(output_names, input_feed, run_options)
                except Exception as failure:  # noqa: BLE001 - ORT's exceptions have no common base
                    failed = _failed_directly(engine, failure)
        signature = supervisor.signature
        request = RunRequest(signature.output_names(output_names), signature.feed(input_feed))
        if run_options is not None:
            if getattr(run_options, "terminate", False):
                raise Cancelled("The run was stopped by RunOptions.terminate.")
            request.settings = options.run_settings(run_options, self._isolated)
            request.options = None if isinstance(run_options, Mapping) else run_options
        try:
            return supervisor.serve(request, failed)
        finally:
            if supervisor.notices:
                self._tell()

    def _tell(self) -> None:
        """No lock is held here, so the callback may use this session. Its failure must not lose the answer."""
        while True:
            try:
                finding = self._supervisor.notices.pop(0)
            except IndexError:
                return
            try:
                if self._on_fallback:
                    self._on_fallback(finding)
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
        return self._supervisor.fallback

    def get_inputs(self) -> list[NodeArg]:
        return self._arguments("inputs")

    def get_outputs(self) -> list[NodeArg]:
        return self._arguments("outputs")

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._arguments("initializers")

    def _arguments(self, kind: str) -> list[NodeArg]:
        return [NodeArg(name, type_, list(shape)) for name, type_, shape in self._supervisor.description[kind]]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**copy.deepcopy(self._supervisor.description["metadata"]))

    def get_providers(self) -> list[str]:
        return list(self._supervisor.description["providers"])

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: dict(values) for name, values in self._supervisor.description["provider_options"].items()}

    def end_profiling(self) -> str:
        """Write the profile that `enable_profiling` asked for, and give its path."""
        return self._supervisor.end_profiling()

    def disable_fallback(self) -> None:
        self._supervisor.may_fall_back = False

    def enable_fallback(self) -> None:
        self._supervisor.may_fall_back = True

    def close(self) -> None:
        """End the worker and free its memory. Dropping the session, or the end of the program, does the same."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        advice = " For it, call ortdoctor.activate() and use onnxruntime itself." if name in _NOT_OFFERED else ""
        raise AttributeError(f"ortdoctor.Session has no {name!r}.{advice}")

    def __reduce__(self) -> Any:
        raise TypeError("A Session cannot be pickled or copied. Make one in each process.")


def _check_arguments(limits: dict[str, Any], retry_after: Any, device: Any, on_fallback: Any, isolate: bool) -> None:
    for name, seconds in (*limits.items(), ("retry_after", retry_after)):
        if seconds is None:
            continue
        number = isinstance(seconds, Real) and not isinstance(seconds, bool) and math.isfinite(seconds)
        if not number or seconds < 0 or (seconds == 0 and name in limits):
            raise InputError(f"{name} must be a positive number of seconds or None, not {seconds!r}.")
        if name in limits and not isolate:
            raise InputError(f"{name} needs isolate=True: a call that hangs in this process cannot be ended.")
    if device is not None and (not isinstance(device, Integral) or isinstance(device, bool) or int(device) < 0):
        raise InputError(f"device must be a GPU's number, from 0 on, not {device!r}.")
    if on_fallback is not None and not callable(on_fallback):
        raise InputError(f"on_fallback must be a function that takes a Finding, not {on_fallback!r}.")


def _packs(pack_id: str | None, isolate: bool, forgiving: bool) -> tuple[InstalledPack, InstalledPack, Finding | None]:
    """The pack to use, the one to fall back on, and why the first is already that one."""
    cpu = None
    with suppress(FindingError):
        cpu = find_pack(CPU_PACK)
    try:
        if isolate:
            chosen = find_pack(activation.pinned_pack() if pack_id is None else pack_id)
        else:
            chosen = activation.choose(pack_id)
    except FindingError as failure:
        if cpu and forgiving and failure.finding.cause in (Cause.PACK_INVALID, Cause.FILE_ACCESS):
            return cpu, cpu, failure.finding
        raise
    return chosen, cpu or chosen, None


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
