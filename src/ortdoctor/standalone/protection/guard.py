"""What serves a program's InferenceSession under `run --fallback`: the GPU in a worker, and the CPU in the program."""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Callable, cast

import numpy

from .. import helpers, loader, notes
from ..errors import Cancelled, InputError
from ..installed import CPU_PROVIDER, FAULTS_FOLDER, HOME_SETTING, InstalledPack
from ..sessions import error_text
from . import options
from .engine import Blame, Failure, FindingJson, Job, Judgement, Place, RunRequest, SessionHost, is_from_signal_handler
from .in_process import InProcess
from .methods import SessionMethods
from .model_source import ModelSource
from .options import NotPortable
from .signature import array_of, is_ort_value
from .supervisor import Supervisor
from .worker import InWorker

_RETRY_AFTER = 30.0
_ATTACH = "add_provider_for_devices"
_TERMINATED = "[ONNXRuntimeError] : 1 : FAIL : Exiting due to terminate flag being set to true."


class _Unanswered(RuntimeError):
    pass


class _Raise(InputError):
    """Holds what ORT would have raised."""


class _ProgramHost(SessionHost):
    """Asks ortdoctor's own Python, and only when something has failed, now or before. See `runtime/host.py`."""

    def __init__(self, ort: Any) -> None:
        self._ort = ort

    def worker_launch(self) -> tuple[list[str], dict[str, str]]:
        return helpers.helper_command("session_worker"), dict(os.environ)

    def import_runtime(self, job: Job) -> tuple[Any, InstalledPack]:
        return self._ort, job.pack

    def _ask(self, verb: str, job: Job, **more: Any) -> Any:
        with suppress(OSError, ValueError, TypeError):
            question = json.dumps({"verb": verb, "job": job.to_json(), **more}).encode()
            return json.loads(helpers.ask_ortdoctor(["ortdoctor.runtime.host"], question) or "")
        return None

    def judge(self, failure: Failure, job: Job) -> Judgement:
        if job.provider == CPU_PROVIDER:  # This is plain ORT, whose error the program is to get.
            return Judgement(Blame.CALLER, {}, mistake=failure.error)
        seen = {name: getattr(failure, name) for name in ("stage", "error", "output", "status", "waited", "incidental")}
        verdict = self._ask("judge", job, **seen)
        if verdict:
            return Judgement(**{**verdict, "blame": Blame[verdict["blame"]]})
        finding = {
            "cause": "run-failed" if failure.error else "process-crash",
            "severity": "error",
            "summary": "The GPU failed, and ortdoctor could not be asked why.",
            "evidence": [failure.error or f"the worker process ended with status {failure.status}"],
            "remedy": "",
        }
        return Judgement(Blame.UNKNOWN if failure.error else Blame.RUNTIME, finding, lasting=True)

    def recorded_fault(self, job: Job) -> FindingJson | None:
        try:
            names = os.listdir(os.path.join(os.environ.get(HOME_SETTING, ""), FAULTS_FOLDER))
        except OSError:
            return None
        may_have_one = any(name.startswith(f"{job.model.size}-") for name in names)
        return self._ask("recorded_fault", job) if may_have_one else None

    def record_fault(self, job: Job, finding: FindingJson, stage: str) -> None:
        self._ask("record_fault", job, finding=finding, stage=stage)

    def error(self, finding: FindingJson) -> Exception:
        return _Unanswered(finding["summary"])

    def say(self, text: str, warning: bool = False) -> None:
        if warning:
            notes.say(text)


class Guard(SessionMethods):
    """`open` and `offer` give `(True, result)`, raise what ORT raised, or give `(False, why)` to leave it to ORT."""

    def __init__(self, ort: Any, pack: InstalledPack, owner: Callable[[], Any], own_binding: Callable[[str], Any]):
        self._ort, self._pack, self._owner, self._make_own_binding = ort, pack, owner, own_binding

    def open(self, model: Any, given: Any, providers: Any, provider_options: Any, more: Any) -> tuple[bool, Any]:
        try:
            main = self._job(model, given, providers, provider_options, more)
            spare = main.for_the_cpu(main.pack, None, None)
            host = _ProgramHost(self._ort)
            self._supervisor = Supervisor(Place(main, InWorker, host), Place(spare, InProcess, host), _RETRY_AFTER)
            self._given_options = given
            weakref.finalize(self, self._supervisor.rest)
            self._supervisor.open()
            return True, None
        except Exception as failure:  # noqa: BLE001 - a fault of ours must not stop the program
            raised = _programs_own(failure)
            # Only what the CPU has raised here is final. Of the GPU's refusals, ORT would have fallen back from some.
            if raised is None or raised.__traceback__ is None:
                return False, _reason(failure)
        raise raised

    def _job(self, model: Any, given: Any, providers: Any, provider_options: Any, more: Any) -> Job:
        pack, device = self._pack, None
        has_options = given is None or isinstance(given, self._ort.SessionOptions)
        if not (has_options and isinstance(model, (str, bytes, os.PathLike))):
            raise InputError("its arguments are not ONNX Runtime's usual ones")
        available = self._ort.get_available_providers()
        normalize = self._ort.capi.onnxruntime_inference_collection.check_and_normalize_provider_args
        asked = dict(zip(*normalize(providers, provider_options, [*available, *map(_name_of, providers or ())])))
        attributes, calls = options.session_settings(given, isolated=False)
        attached = [arguments for method, arguments in calls if method == _ATTACH]
        if len(attached) == 1 and (not asked or pack.provider in asked):
            devices = loader.plugin_devices(self._ort, pack.provider, pack)
            (chosen,), own = attached[0]
            if chosen not in devices:
                raise InputError("it has chosen a device that the pack does not use")
            asked = {pack.provider: own}
            device = devices.index(chosen)
            calls = [call for call in calls if call[0] != _ATTACH]
        if next((name for name in asked if name in (pack.provider, CPU_PROVIDER)), None) != pack.provider:
            raise InputError(f"it does not ask for {pack.provider} ahead of the CPU")
        settings = options.session_settings(options.Settings(attributes, calls), isolated=True)
        own, more = options.provider_settings(asked[pack.provider], True), options.creation_arguments(more)
        return Job(ModelSource(model), pack, pack.provider, settings, own, device, None, None, more)

    def opened(self, is_new: bool) -> None:
        self._tell(creating=is_new)

    def offer(self, method: str, arguments: Any, named: Any) -> tuple[bool, Any]:
        if not hasattr(SessionMethods, method):
            return False, f"{method} cannot cross to the worker process"
        try:
            return True, getattr(self, method)(*arguments, **named)
        except Cancelled:
            raised: BaseException | None = self._ort.capi.onnxruntime_pybind11_state.Fail(_TERMINATED)
        except Exception as failure:  # noqa: BLE001 - a fault of ours must not stop the program
            raised = _programs_own(failure)
            if isinstance(failure, InputError) and not isinstance(failure, NotPortable):
                raised = RuntimeError(str(raised or failure)) if method == "run_with_iobinding" else raised or failure
            elif isinstance(failure, TypeError) and _is_bad_call(failure):
                raised = failure
            if raised is None:
                return False, _reason(failure)
        assert raised
        raise raised

    def step_aside(self) -> str | bytes:
        """Free the GPU for another session of the same model, which is what this gives."""
        self._supervisor.rest()
        return self._supervisor.job.model.source()

    def _run(self, output_names: Any, input_feed: Any, run_options: Any, failed: Any = None) -> list[Any]:
        if run_options is not None and not isinstance(run_options, self._ort.RunOptions):
            raise _Raise(TypeError(f"run_options must be a RunOptions, not a {type(run_options).__name__}"))
        return super()._run(output_names, input_feed, run_options)

    def _request(self, output_names: Any, input_feed: Any) -> RunRequest:
        """What is wrong with a request is for ORT to say, in its own words."""
        if isinstance(output_names, Iterable) and not isinstance(output_names, (list, str)):
            output_names = list(output_names)
        try:
            request = super()._request(output_names or None, input_feed)
            if request.feed is input_feed or all(map(_ort_takes, input_feed.values())):
                return request
        except NotPortable:
            raise
        except InputError:
            pass
        if not hasattr(input_feed, "keys"):
            raise _Raise(AttributeError(f"{type(input_feed).__name__!r} object has no attribute 'keys'"))
        return RunRequest(_sendable(output_names), _sendable(dict(input_feed)), mistaken=True)

    def _own_binding(self, obstacle: NotPortable) -> Any:
        return self._make_own_binding(_reason(obstacle))

    def _binding_error(self, mistake: InputError) -> Exception:
        return RuntimeError(str(mistake))

    def __reduce__(self) -> Any:
        raise TypeError("cannot pickle an InferenceSession")  # Nor can ORT.

    def _visible(self) -> object:
        return self._owner()


def _name_of(provider: Any) -> Any:
    return provider[0] if isinstance(provider, tuple) else provider


def _programs_own(failure: Exception) -> BaseException | None:
    """The exception that the program would have had without us, if it is one of those."""
    if is_from_signal_handler(failure):
        return failure
    if isinstance(failure, _Raise):
        return cast(Exception, failure.args[0])
    cause = failure.__cause__
    return cause.__cause__ if isinstance(failure, InputError) and isinstance(cause, Failure) else None


def _is_bad_call(failure: TypeError) -> bool:
    """Whether the arguments did not fit the method, which was then never entered."""
    return failure.__traceback__ is not None and failure.__traceback__.tb_next is None


def _reason(failure: Exception) -> str:
    if isinstance(failure, NotPortable):
        return f"{failure.what} cannot cross to the worker process"
    return str(failure) if isinstance(failure, InputError) else f"ortdoctor failed with {error_text(failure)}"


def _ort_takes(value: Any) -> bool:
    """`ortdoctor.Session` also takes scalars and tuples."""
    return value is None or isinstance(value, (numpy.ndarray, list, dict)) or is_ort_value(value)


def _sendable(value: Any) -> Any:
    """As near to it as can cross. What cannot becomes something else that ORT does not take."""
    if is_ort_value(value):
        return array_of(value)
    if isinstance(value, numpy.ndarray):
        return numpy.asarray(value.astype(str).astype(object) if value.dtype.hasobject else value)
    if isinstance(value, list):
        return [_sendable(item) for item in value]
    if isinstance(value, dict):
        return {_sendable(key): _sendable(item) for key, item in value.items()}
    if isinstance(value, str):
        return str.__str__(value)
    return value if type(value) in (type(None), bool, int, float, bytes) else ...
