"""All that was seen of a watched program: from outside, and by the record that each of its Pythons kept."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ortdoctor.facts.processes import Outside
from ortdoctor.facts.speed import Pace, Readings
from ortdoctor.findings import Finding
from ortdoctor.standalone.installed import InstalledPack


class Input(NamedTuple):
    name: str
    dtype: str  # NumPy's character for it, or nothing.
    shape: tuple[int, ...] | None


class Call(NamedTuple):
    """One that failed, or was under way when its process ended."""

    model: str
    path: str | None
    provider: str  # The one that it ran on, or the first that a new session asked for.
    creating: bool
    file: str
    line: int
    inputs: tuple[Input, ...] = ()
    error: str = ""
    stack: tuple[tuple[str, int], ...] = ()  # Of one that raised: files and lines, the nearest first.
    outlived: bool = False  # A later run in its process went well.


@dataclass(frozen=True)
class SeenSession:
    """One session, or in a program that makes very many, all of those that are alike."""

    key: str  # A forked process counts its calls under the same one.
    model: str  # As the program named it.
    asked: tuple[str, ...]
    provider: str  # The one that it ended on. Empty if it could not be made.
    path: str | None = None
    devices: Mapping[str, str] = field(default_factory=dict)  # By provider, the device that its options named.
    steered_device: str | None = None  # What it really had, where a pack or a fix saw that.
    ort_version: str | None = None
    ort_path: str | None = None
    available: tuple[str, ...] | None = None  # The providers of that ORT.
    pack: str | None = None  # For a Session, which runs in a worker, the id of its pack.
    gpu_provider: str | None = None  # The first that it had.
    made: int = 1
    cpu_runs: int = 0
    gpu_runs: int = 0
    failures: int = 0
    seconds: float = 0.0
    errors: tuple[str, ...] = ()  # What its providers said when they failed.
    moved: bool = False  # By --prefer-gpu.
    cpu_won: bool = False  # By --tuned.
    refused: str | None = None  # The provider that would not take it, where it was then left on the CPU.
    fallback: Finding | None = None  # Why a Session went to the CPU.
    options_by_provider: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # Those that bear on speed.
    pace: Pace = field(default_factory=Pace)

    @property
    def options(self) -> Mapping[str, str]:
        return self.options_by_provider.get(self.provider, {})

    @property
    def runs(self) -> int:
        return self.cpu_runs + self.gpu_runs


class OutOfReach(NamedTuple):
    package: str
    option: str
    reason: str
    set_up: str = ""  # The pack that would reach it.


@dataclass(frozen=True)
class SeenPython:
    """A process that imported ORT with our hook in it."""

    pid: int | None  # None where it stands for many that have ended.
    executable: str
    key: str  # Its `python_key`.
    search: Mapping[str, str | None]  # The variables that steered its loader.
    sessions: tuple[SeenSession, ...] = ()
    under_way: tuple[Call, ...] = ()
    last_failure: Call | None = None
    stack: tuple[tuple[str, int], ...] = ()  # Of a crash: each file and line, the innermost first.
    ended: bool = False  # In Python's own orderly way.
    import_error: str = ""
    out_of_reach: tuple[OutOfReach, ...] = ()
    memory: Readings = ()  # By the number of its runs.


@dataclass(frozen=True)
class Arrangement:
    """What was done for the program. With no `pack`, it was only watched."""

    pack: InstalledPack | None = None
    pack_id: str | None = None  # If the user named it.
    native: bool = False
    prefer_gpu: bool = False
    fallback: bool = False
    capture: Path | None = None
    tuned: bool = False


@dataclass(frozen=True)
class Observation:
    command: tuple[str, ...]  # As the user gave it.
    environment: Mapping[str, str]
    arrangement: Arrangement
    outside: Outside
    pythons: tuple[SeenPython, ...] = ()
    captures: tuple[Path, ...] = ()  # The latest is last.
    memory: Mapping[int, Readings] = field(default_factory=dict)  # As seen from outside, by pid.
