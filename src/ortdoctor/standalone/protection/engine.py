"""What a session in a worker and one in this process have in common, and what both ask of their surroundings."""

from __future__ import annotations

import os
import signal
import traceback
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Dict

from ..errors import Cancelled
from ..installed import CPU_PROVIDER, InstalledPack
from ..sessions import DATA_FOLDER
from .model_source import ModelSource
from .options import Settings, for_fallback
from .signature import Feed

FindingJson = Dict[str, Any]
STARTING = ("launch", "start")


@dataclass(frozen=True)
class Job:
    """One model on one provider. The limits are in seconds."""

    model: ModelSource
    pack: InstalledPack
    provider: str
    options: Settings
    provider_options: dict[str, str]
    device: int | None
    load_limit: float | None
    run_limit: float | None
    more: dict[str, Any] = field(default_factory=dict)  # Further keywords for InferenceSession.
    is_spare: bool = False

    def for_the_cpu(self, pack: InstalledPack, load_limit: float | None, run_limit: float | None) -> Job:
        """The one to fall back on."""
        options = for_fallback(self.options)
        return Job(self.model, pack, CPU_PROVIDER, options, {}, None, load_limit, run_limit, self.more, is_spare=True)

    def to_json(self) -> dict[str, Any]:
        """All that is needed to judge a failure of it, and to keep the record of that."""
        model = {name: getattr(self.model, name) for name in ("name", "size", "digest")}
        return {**vars(self), "model": {**model, "description": self.model.describe()}, "pack": self.pack.to_request()}

    def to_request(self) -> dict[str, Any]:
        source, calls = self.model.source(), self.options.calls
        if self.model.path and isinstance(source, bytes):
            calls = [("add_session_config_entry", (DATA_FOLDER, os.path.dirname(self.model.path))), *calls]
        return {
            "model": source,
            "provider": self.provider,
            "options": (self.options.attributes, calls),
            "provider_options": self.provider_options,
            "device": self.device,
            "more": self.more,
        }


@dataclass
class RunRequest:
    names: list[str] | None
    feed: Feed
    settings: Settings | None = None
    options: Any = None  # The caller's own RunOptions, whose `terminate` may be set at any time.
    mistaken: bool = False  # Whether it is known to be wrong, and is sent only for ORT to say so.


@dataclass(eq=False)
class Failure(Exception):
    """What happened, with no judgement: ORT raised `error`, the process ended with `status`, or `waited` in vain.

    The stages are launch (until the worker greets us), start, import, options, session and run. It is `incidental` if
    the process ended or was held up for a reason that is not its work, and `doubtful` if it may be the doing of another
    session in the same worker.
    What ORT raised is its `__cause__`, where that can be had in this process.
    """

    stage: str
    error: str = ""
    output: str = ""
    status: int | None = None
    waited: float | None = None
    incidental: bool = False
    doubtful: bool = False
    verdict: Judgement | None = None  # Once there is one.


class Blame(Enum):
    CALLER = auto()  # It would fail anywhere.
    UNKNOWN = auto()  # The model or its inputs, or else this provider: running it on the CPU tells which.
    RUNTIME = auto()  # The device, the pack or the process.


@dataclass(frozen=True)
class Judgement:
    blame: Blame
    finding: FindingJson
    contained: bool = False  # Whether it leaves the process fit for further work on the GPU.
    lasting: bool = False  # Whether another attempt would end the same way.
    to_record: FindingJson | None = None  # What to remember for this model. Damage to a pack shows in its files.
    suspects_caller: bool = False  # Whether ORT's own words lay it on the caller, for when the CPU may not be asked.
    mistake: str = ""  # What to tell the caller if the blame is theirs.


def heed_terminate(run_options: Any) -> None:
    if getattr(run_options, "terminate", False):
        raise Cancelled("The run was stopped by RunOptions.terminate.") from None


def is_from_signal_handler(raised: BaseException) -> bool:
    """Programs limit a call's time with a handler that raises. That is theirs to catch, wherever it strikes."""
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = [getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers]
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(raised.__traceback__))


class SessionHost(ABC):
    """What differs between the library, which has all of ortdoctor at hand, and a program under `run --fallback`."""

    @abstractmethod
    def worker_launch(self) -> tuple[list[str], dict[str, str]]:
        """A worker's command and environment."""

    def was_paused(self, pid: int) -> bool:
        """Whether a signal or a debugger has held a worker that ran into a time limit."""
        return False

    @abstractmethod
    def import_runtime(self, job: Job) -> tuple[Any, InstalledPack]:
        """The onnxruntime with which to do the job in this process, and its pack. Raises Failure."""

    @abstractmethod
    def judge(self, failure: Failure, job: Job) -> Judgement: ...

    @abstractmethod
    def recorded_fault(self, job: Job) -> FindingJson | None:
        """Why this job is not to be tried on the GPU, if there is a reason."""

    @abstractmethod
    def record_fault(self, job: Job, finding: FindingJson, stage: str) -> None: ...

    @abstractmethod
    def error(self, finding: FindingJson) -> Exception:
        """What to raise for a call that cannot be answered."""

    @abstractmethod
    def say(self, text: str, warning: bool = False) -> None: ...


class Engine(ABC):
    """One job's InferenceSession, wherever that is. Any number of threads may use it."""

    isolated = False  # Whether a fault on the GPU leaves this process unharmed.
    session: Any = None  # ORT's own object, if it is in this process.

    def __init__(self, job: Job, host: SessionHost) -> None:
        self.job, self._host, self._open = job, host, True
        self.description: dict[str, Any] = {}  # From `sessions.describe`, once it is open.

    @property
    def usable(self) -> bool:
        return self._open

    def _run_settings(self, request: RunRequest) -> Settings | None:
        return for_fallback(request.settings) if request.settings and self.job.is_spare else request.settings

    @abstractmethod
    def open(self, apart: bool) -> None:
        """`apart` from every other session, where that can be. Raises Failure."""

    @abstractmethod
    def run(self, request: RunRequest) -> list[Any]:
        """Raises Failure."""

    @abstractmethod
    def call(self, method: str, *arguments: Any, **named: Any) -> Any:
        """Any other method of InferenceSession that takes and gives plain data. Raises Failure."""

    @abstractmethod
    def interrupt(self) -> None:
        """From any thread: make the calls that are waiting fail, if that can be done."""

    @abstractmethod
    def abandon(self) -> None:
        """Before `close`: the GPU may be beyond use, so ORT must not be left to clean up on it."""

    @abstractmethod
    def close(self) -> None: ...


class Place:
    """A job, and its engine while it has one."""

    def __init__(self, job: Job, kind: type[Engine], host: SessionHost) -> None:
        self.job, self.kind, self.host = job, kind, host
        self.engine: Engine | None = None
        self.apart = False  # Whether it gets a worker of its own, in which a fault can only be this model's.
        self.suspected = False  # Whether it has ever been tried there.

    def opened(self) -> Engine:
        engine = self.engine
        if engine is None or not engine.usable:
            self.close()
            engine = self.engine = self.kind(self.job, self.host)
            try:
                engine.open(self.apart)
            except BaseException:
                self.engine = None
                engine.close()
                raise
        return engine

    def interrupt(self) -> None:
        engine = self.engine
        if engine:
            engine.interrupt()

    def close(self) -> None:
        engine, self.engine = self.engine, None
        if engine:
            engine.close()
