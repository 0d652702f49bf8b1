"""InferenceSession's methods, on top of a Supervisor. None of the public ones calls another: a watcher counts them."""

from __future__ import annotations

import copy
import os
import sys
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Callable

from .. import notes, sessions
from ..errors import InputError
from ..installed import CPU_PROVIDER
from . import options
from .binding import IOBinding, ort_value
from .engine import FindingJson, RunRequest, heed_terminate
from .signature import ModelMetadata, NodeArg
from .supervisor import RESTARTED, Supervisor

_MOST_ASYNC_CALLS = 8


class SessionMethods:
    _supervisor: Supervisor
    _isolated = True
    _given_options: Any = None
    _async_calls: tuple[int, Any] | None = None  # A process, and its threads.

    def _own_binding(self, obstacle: options.NotPortable) -> Any:
        """One of ORT's own for this session, where that can be had."""
        raise obstacle

    def _notice(self, kind: str, finding: FindingJson, session: object) -> None:
        """Called with no lock held. `session` is the object that the program holds, once it holds it."""
        if kind != RESTARTED:
            notes.note(kind, session, **({"finding": finding} if finding else {}))

    def _visible(self) -> object:
        return self

    def _binding_error(self, mistake: InputError) -> Exception:
        return mistake

    def _request(self, output_names: Any, input_feed: Any) -> RunRequest:
        signature = self._supervisor.signature
        return RunRequest(signature.output_names(output_names), signature.feed(input_feed))

    def _run(self, output_names: Any, input_feed: Any, run_options: Any, failed: Any = None) -> list[Any]:
        supervisor, request = self._supervisor, self._request(output_names, input_feed)
        if run_options is not None:
            heed_terminate(run_options)
            request.settings = options.run_settings(run_options, self._isolated)
            request.options = None if isinstance(run_options, Mapping) else run_options
        try:
            return supervisor.serve(request, failed)
        finally:
            if supervisor.notices:
                self._tell()

    def _tell(self, creating: bool = False) -> None:
        while True:
            try:
                kind, finding = self._supervisor.notices.pop(0)
            except IndexError:
                return
            self._notice(kind, finding, None if creating else self._visible())

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None) -> Any:
        return self._run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self, output_names: Sequence[str] | None, input_dict_ort_values: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        return [ort_value(output) for output in self._run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """`callback` gets the outputs, `user_data` and the text of any error, in another thread."""
        from concurrent.futures import ThreadPoolExecutor

        request = self._request(output_names, input_feed)
        if run_options is not None:
            options.run_settings(run_options, self._isolated)  # So that it is refused now, if at all.
        names, feed = request.names, dict(request.feed)

        def work() -> None:
            try:
                outputs, error = self._run(names, feed, run_options), ""
            except Exception as failure:  # noqa: BLE001 - the callback is the only one to tell
                outputs, error = [], str(failure) or type(failure).__name__
            try:
                callback(outputs, user_data, error)
            except Exception:  # noqa: BLE001 - the caller's code
                sys.excepthook(*sys.exc_info())

        if self._async_calls is None or self._async_calls[0] != os.getpid():
            self._async_calls = os.getpid(), ThreadPoolExecutor(_MOST_ASYNC_CALLS, "ortdoctor-async")
        self._async_calls[1].submit(work)

    def io_binding(self) -> Any:
        return IOBinding(self._supervisor.signature, self._own_binding, self._binding_error)

    def run_with_iobinding(self, iobinding: Any, run_options: Any = None) -> None:
        if not isinstance(iobinding, IOBinding) or iobinding._own_binding != self._own_binding:
            raise InputError("An I/O binding must be used with the session whose io_binding() made it.")
        if not iobinding.outputs:
            raise InputError("At least one output must be bound.")
        results = self._run(list(iobinding.outputs), iobinding.inputs, run_options)
        iobinding.receive(results, self._may_use_device())

    def _may_use_device(self) -> bool:
        """Whether the onnxruntime of this process can put a value on the session's device."""
        ort, provider = sys.modules.get("onnxruntime"), self._supervisor.description["providers"][0]
        return ort is not None and provider != CPU_PROVIDER and provider in ort.get_available_providers()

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

    def get_session_options(self) -> Any:
        """ORT's own kind of object if onnxruntime is imported, and else one with the same attributes."""
        if hasattr(self._given_options, "add_session_config_entry"):
            return self._given_options
        ort, settings = sys.modules.get("onnxruntime"), self._supervisor.job.options
        if ort:
            return sessions.configure(ort.SessionOptions(), settings)
        return SimpleNamespace(**options.session_attributes(settings))

    def end_profiling(self) -> str:
        """Write the profile that `enable_profiling` asked for, and give its path."""
        return str(self._supervisor.call("end_profiling"))

    def get_tuning_results(self) -> Any:
        return self._supervisor.call("get_tuning_results")

    def set_tuning_results(self, results: Any, *, error_on_invalid: bool = False) -> None:
        self._supervisor.call("set_tuning_results", results, error_on_invalid=error_on_invalid)

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        self._supervisor.call("set_ep_dynamic_options", dict(options))

    def get_profiling_start_time_ns(self) -> int:
        return int(self._supervisor.description["profiling_start"])

    # What ORT keeps to itself, and libraries read all the same.
    _inputs_meta = property(get_inputs)
    _outputs_meta = property(get_outputs)
    _overridable_initializers = property(get_overridable_initializers)
    _model_meta = property(get_modelmeta)
    _providers = property(get_providers)
    _provider_options = property(get_provider_options)
    _sess_options = property(get_session_options)
