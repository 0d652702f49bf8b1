"""What a worker process and a session in this process have in common."""

from __future__ import annotations

import os
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

from ortdoctor.findings import Finding
from ortdoctor.runtime.model_source import ModelSource
from ortdoctor.runtime.options import Settings, for_fallback
from ortdoctor.runtime.signature import Feed
from ortdoctor.standalone.installed import InstalledPack

STARTING = ("launch", "start")
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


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

    def to_request(self) -> dict[str, Any]:
        source, calls = self.model.source(), self.options.calls
        if self.model.path and isinstance(source, bytes):
            calls = [("add_session_config_entry", (_DATA_FOLDER, os.path.dirname(self.model.path))), *calls]
        return {
            "model": source,
            "provider": self.provider,
            "options": (self.options.attributes, calls),
            "provider_options": self.provider_options,
            "device": self.device,
        }


@dataclass(slots=True)
class RunRequest:
    names: list[str] | None
    feed: Feed
    settings: Settings | None = None
    options: Any = None  # The caller's own RunOptions, whose `terminate` may be set at any time.

    def for_fallback(self) -> RunRequest:
        return RunRequest(self.names, self.feed, for_fallback(self.settings), self.options) if self.settings else self


@dataclass(eq=False)
class Failure(Exception):
    """What happened, with no judgement: ORT raised `error`, the process ended with `status`, or `waited` in vain.

    The stages are launch (until the worker greets us), start, import, options, session and run. It is `incidental` if
    the process ended or was held up for a reason that is not its work.
    """

    stage: str
    error: str = ""
    output: str = ""
    status: int | None = None
    waited: float | None = None
    incidental: bool = False


class Blame(Enum):
    CALLER = auto()  # It would fail anywhere.
    UNKNOWN = auto()  # The model or its inputs, or else this provider: running it on the CPU tells which.
    RUNTIME = auto()  # The device, the pack or the process.


@dataclass(frozen=True)
class Judgement:
    blame: Blame
    finding: Finding
    lasting: bool = False  # Whether another attempt would end the same way.
    to_record: Finding | None = None  # What to remember for this model. Damage to a pack shows in its files.
    suspects_caller: bool = False  # Whether ORT's own words lay it on the caller, for when the CPU may not be asked.
    mistake: str = ""  # What to tell the caller if the blame is theirs.


class Engine(Protocol):
    job: Job
    description: dict[str, Any]  # From `standalone.sessions.describe`, once it is open.
    usable: bool

    def open(self) -> None:
        """Raises Failure."""

    def run(self, request: RunRequest) -> list[Any]:
        """Raises Failure."""

    def end_profiling(self) -> str: ...

    def interrupt(self) -> None:
        """From any thread: make a call that is waiting fail, if that can be done."""

    def abandon(self) -> None:
        """Before `close`: the GPU may be beyond use, so ORT must not be left to clean up on it."""

    def close(self) -> None: ...
