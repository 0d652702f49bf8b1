"""The set-ups that `model tune` races, and how each has done."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from ortdoctor.facts.models import Port
from ortdoctor.findings import Finding
from ortdoctor.standalone.installed import InstalledPack

TUNING_BUDGET = 60.0


class ComputesOn(StrEnum):
    """What a pack computes on."""

    CPU = "cpu"
    SOFTWARE = "software"  # A graphics adapter that the processor plays.
    ACCELERATOR = "accelerator"


class TrialState(StrEnum):
    """Only a set-up that is right can win."""

    RIGHT = "right"
    WRONG = "wrong"
    UNCHECKED = "unchecked"  # The model draws random numbers.
    FAILED = "failed"
    LEFT_TO_CPU = "left-to-cpu"  # The provider took none of the nodes.
    UNFINISHED = "unfinished"  # It hung, or needs more time than it could be given.
    NOT_TRIED = "not-tried"


@dataclass(frozen=True)
class SetUp:
    """A pack's provider, with none, one or several departures from its defaults."""

    pack: InstalledPack
    provider: str
    hardware: ComputesOn
    changes: tuple[str, ...] = ()  # What each is called.
    provider_options: Mapping[str, str] = field(default_factory=dict)
    session_options: Mapping[str, str] = field(default_factory=dict)
    cures: bool = False  # Whether it may work where the defaults do not.

    @property
    def options(self) -> dict[str, str]:
        return {**self.session_options, **self.provider_options}

    @property
    def title(self) -> str:
        return f"{self.pack.id}, {', '.join(self.changes) or 'defaults'}"

    def plus(self, other: SetUp) -> SetUp:
        of_provider = {**self.provider_options, **other.provider_options}
        of_session = {**self.session_options, **other.session_options}
        return SetUp(self.pack, self.provider, self.hardware, self.changes + other.changes, of_provider, of_session)


@dataclass(frozen=True)
class TimedTurn:
    """What one process found. It has times if the model ran to the end, even with wrong numbers."""

    state: TrialState
    seconds: float | None = None  # A typical run.
    first_seconds: float | None = None  # Loading, and the first run.
    finding: Finding | None = None


@dataclass(eq=False)
class Trial:
    """A set-up with its turns. The first that is not right is its last."""

    set_up: SetUp
    turns: list[TimedTurn] = field(default_factory=list)
    cost: float = 0.0  # The seconds that its latest turn took in all.

    @property
    def state(self) -> TrialState:
        return self.turns[-1].state if self.turns else TrialState.NOT_TRIED

    @property
    def right(self) -> bool:
        return self.state is TrialState.RIGHT

    @property
    def finding(self) -> Finding | None:
        return self.turns[-1].finding if self.turns else None

    @property
    def times(self) -> list[float]:
        return [turn.seconds for turn in self.turns if turn.seconds is not None]

    @property
    def seconds(self) -> float | None:
        """Other programs only ever add time, so of two middle turns the faster is taken."""
        return statistics.median_low(self.times) if self.times else None

    @property
    def first_seconds(self) -> float | None:
        """With every cache filled, from its second turn on."""
        return min((turn.first_seconds for turn in self.turns if turn.first_seconds is not None), default=None)


@dataclass(frozen=True)
class Tuning:
    findings: tuple[Finding, ...]
    trials: tuple[Trial, ...] = ()  # The best first, and those that do not count last.
    best: Trial | None = None
    tied: tuple[Trial, ...] = ()  # The others that are as fast as the best, as far as can be told.
    usual: Trial | None = None  # What a session gets untuned: the active pack's defaults.
    inputs: tuple[Port, ...] = ()
    made_up_inputs: bool | None = None
    stored: str | None = None  # The name of the result in the store.
    chosen: bool = False  # Whether the apps that the window starts use it.
