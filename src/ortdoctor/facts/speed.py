"""Where a model's time goes: as `model run` measures it, and as a watched program shows it. Times are in seconds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ortdoctor.standalone.installed import CPU_PROVIDER

Shapes = Mapping[str, tuple[int, ...]]  # By input.
Readings = tuple[tuple[float, float], ...]  # Of memory: the number of runs or the time, and the bytes in use then.
_COPIES = ("MemcpyToHost", "MemcpyFromHost")
# The most that a copy itself is taken to cost, in seconds and in bytes a second. What is beyond that is waiting.
_COPY_START, _COPY_RATE = 30e-6, 2e9


class OperatorTime(NamedTuple):
    """The nodes of one operator on one provider, in one run. On a GPU a node's time is only that of launching it."""

    op_type: str
    provider: str
    on_shapes: bool  # Whether they handle only a few numbers, as arithmetic on shapes does.
    calls: int
    seconds: float
    output_bytes: int = 0
    slowest: str = ""  # A node's name.

    @property
    def is_copy(self) -> bool:
        return self.op_type in _COPIES

    @property
    def on_cpu(self) -> bool:
        return self.provider == CPU_PROVIDER and not self.is_copy

    @property
    def own_seconds(self) -> float:
        """A copy first waits for the GPU to finish, and that work would be done without the copy too."""
        most = self.calls * _COPY_START + self.output_bytes / _COPY_RATE
        return min(self.seconds, most) if self.is_copy else self.seconds


class NewShape(NamedTuple):
    shapes: Shapes
    first: float
    again: float
    back: float  # Of the next run, which had the original shapes again.


@dataclass(frozen=True)
class Timing:
    """A model on one provider, in a new process."""

    provider_start: float  # What a tiny model took first. Any model pays that once in each process.
    loading: float
    first_run: float
    run: float
    operators: tuple[OperatorTime, ...] = ()  # The slowest first. Empty if the profile could not be read.
    new_shapes: tuple[NewShape, ...] = ()

    @property
    def first_run_extra(self) -> float:
        return max(self.first_run - self.run, 0)

    @property
    def start(self) -> float:
        """What the model costs once in each session."""
        return self.loading + self.first_run_extra

    @property
    def to_first_result(self) -> float:
        return self.provider_start + self.loading + self.first_run

    @property
    def typical_shape(self) -> NewShape | None:
        """The middle one by what it cost, so that one disturbed run decides nothing."""
        by_cost = sorted(self.new_shapes, key=lambda shape: shape.first - shape.again)
        return by_cost[(len(by_cost) - 1) // 2] if by_cost else None

    @property
    def return_extra(self) -> float:
        """What it costs to come back to shapes that the session has had before."""
        times = sorted(shape.back for shape in self.new_shapes)
        return times[(len(times) - 1) // 2] - self.run if times else 0

    def share_of_run(self, seconds: float) -> float:
        return min(seconds / self.run, 1) if self.run else 0

    @property
    def copies(self) -> list[OperatorTime]:
        return [operator for operator in self.operators if operator.is_copy]

    def shares_lost(self, left: Iterable[OperatorTime]) -> tuple[float, float]:
        """Those of a run that go to these operators on the CPU, and to the copies."""
        computing = self.share_of_run(sum(operator.seconds for operator in left))
        return computing, min(self.share_of_run(sum(copy.own_seconds for copy in self.copies)), 1 - computing)


class Comparisons(NamedTuple):
    """Of a run whose shapes had changed with a later run of the same shapes."""

    made: float = 0
    slower: float = 0  # Those in which the first took at least twice as long.
    extra: float = 0  # What the first ones took more, in all.


class Pace(NamedTuple):
    """What a watched session's time went to, besides ordinary runs."""

    making: float = 0
    first_runs: float = 0
    changes: float = 0  # Runs whose shapes were not those of the run before.
    new_shapes: float = 0  # Those of them whose shapes it had never had.
    repeats: Comparisons = Comparisons()  # Of a change with the very next run.
    returns: Comparisons = Comparisons()  # Of a new shape with its second run, whenever that came.

    @classmethod
    def of(cls, numbers: Sequence[float]) -> Pace:
        making, first_runs, changes, new_shapes, *rest = numbers
        return cls(making, first_runs, changes, new_shapes, Comparisons(*rest[:3]), Comparisons(*rest[3:]))

    @classmethod
    def sum_of(cls, paces: Iterable[Pace]) -> Pace:
        rows = ((*pace[:4], *pace.repeats, *pace.returns) for pace in paces)
        return cls.of([sum(column) for column in zip(*rows, strict=True)])
