"""Runs a stretch on the provider, from the tensors that the CPU has at its start, and says if the fault shows."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from onnx import GraphProto

from ortdoctor.findings import Cause, Finding
from ortdoctor.models.bench import DEFAULTS, UNOPTIMIZED, Bench, Ran, RunSettings, Values, opened
from ortdoctor.models.comparison import rounding_of
from ortdoctor.models.differences import difference
from ortdoctor.models.halving.gaps import gap
from ortdoctor.models.halving.stretches import Piece, Stretches
from ortdoctor.models.runner import ModelRunner

_HANGS_IN_TIME = 16  # How many trials may hang before the time is up, on a computer that starts them quickly.


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Shown:
    """`size` is the worst error as a share of its scale, and infinite for the failure that is sought."""

    size: float = 0.0
    text: str = ""
    obstacle: Finding | None = None  # Another failure, which kept the trial from telling.
    values: Values = field(default_factory=dict)


@dataclass
class Rig:
    """What all the trials of one search share. With no `failure`, it is wrong results that are sought."""

    bench: Bench
    subject: ModelRunner
    cpu: ModelRunner
    failure: Cause | None
    usual_seconds: float  # How long a process took to load and run the whole model on the CPU.
    trials: int = 0

    def __post_init__(self) -> None:
        self._deadline = time.monotonic() + self.subject.timeout
        self.rounding = rounding_of(self.bench.original)
        self.patience = max(self.subject.timeout / _HANGS_IN_TIME, 3 * self.usual_seconds)

    def run(
        self, graph: GraphProto, inputs: Values, outputs: Iterable[str], settings: RunSettings | None = None
    ) -> Ran:
        """On the provider. With no `settings` it is the reference: the CPU, which then fuses nothing."""
        left = self._deadline - time.monotonic()
        allowed = self.patience if settings and self.failure is Cause.HANG else left
        if left <= 0 or allowed > left:
            raise OutOfTime
        runner = replace(self.subject if settings else self.cpu, timeout=allowed)
        ran = self.bench.run(self.bench.variant(graph), inputs, outputs, runner, settings or UNOPTIMIZED)
        if ran.failure and ran.failure.cause is Cause.HANG and allowed == left:
            raise OutOfTime
        return ran


class Trials:
    """Those of one graph. `values` gains the tensors at each cut."""

    def __init__(self, rig: Rig, stretches: Stretches, values: Values) -> None:
        self.rig, self.stretches, self.values = rig, stretches, dict(values)
        self.count = len(stretches.steps)
        self._shown: dict[tuple[int, int], Shown] = {}
        self._references: dict[Piece, Ran] = {}

    def of(self, start: int, end: int) -> Shown:
        if (start, end) not in self._shown:
            self._announce(end - start)
            self._shown[start, end] = self._show(self.stretches.stretch(start, end, self.values), DEFAULTS)
        return self._shown[start, end]

    def unfused(self, start: int, end: int) -> Shown:
        """With the optimizer off. A provider that compiles the graph is stopped by each tensor's being an output."""
        self._announce(end - start)
        return self._show(self.stretches.stretch(start, end, self.values, every_output=True), UNOPTIMIZED)

    def whole_with(self, settings: RunSettings, marked: Stretches | None = None) -> Shown:
        """`marked` is the same graph with notes on its nodes."""
        piece = self.stretches.stretch(0, self.count, self.values)
        shown = self._show(piece, settings, marked)
        if not self.rig.failure or not shown.values or self.stretches.draws_random:
            return shown
        reference = self._reference(piece)  # It no longer fails, and has to be right as well.
        return shown if reference.failure else self._compared(piece, shown.values, reference.values)

    def reaches_outputs(self, step: int) -> bool:
        """Whether the provider's results for this step alone, carried on by the CPU, make an output wrong."""
        theirs = self.of(step, step + 1).values
        rest = self.stretches.stretch(step + 1, self.count, self.values)
        if not all(name in rest.inputs and name not in self.stretches.wanted for name in theirs):
            return True
        if self.compute(rest.inputs):
            return True
        right, carried = self._reference(rest), self._run(rest, self.values | theirs)
        if right.failure or carried.failure:
            return True
        return self._compared(rest, carried.values, right.values).size > self.rig.rounding.tolerance

    def obstacles(self) -> list[Finding]:
        return [shown.obstacle for shown in self._shown.values() if shown.obstacle]

    def compute(self, names: Iterable[str]) -> Finding | None:
        """Have the CPU make those of these tensors that are not stored yet. Returns why it could not."""
        if not (missing := [name for name in names if name not in self.values]):
            return None
        ran = self._run(self.stretches.making(missing, self.values), self.values)
        self.values = ran.values | self.values
        return ran.failure

    def _announce(self, nodes: int) -> None:
        self.rig.trials += 1
        text = f"Trial {self.rig.trials}: {nodes} of {self.count} nodes"
        self.rig.subject.progress.step("search", text)

    def _run(
        self, piece: Piece, values: Values, settings: RunSettings | None = None, marked: Stretches | None = None
    ) -> Ran:
        graph = (marked or self.stretches).as_graph(piece, values)
        inputs = {name: values[name] for name in piece.inputs}
        return self.rig.run(graph, inputs, self.stretches.saved(piece), settings)

    def _reference(self, piece: Piece) -> Ran:
        if piece not in self._references:
            self._references[piece] = self._run(piece, self.values)
            self.values = self._references[piece].values | self.values
        return self._references[piece]

    def _show(self, piece: Piece, settings: RunSettings, marked: Stretches | None = None) -> Shown:
        if obstacle := self.compute(piece.inputs):
            return Shown(obstacle=obstacle)
        ran = self._run(piece, self.values, settings, marked)
        if ran.failure:
            return Shown(math.inf) if ran.failure.cause is self.rig.failure else Shown(obstacle=ran.failure)
        if self.rig.failure:  # The CPU may not be able to make them, and a failure may follow from a wrong one.
            self.values = ran.values | self.values
            return Shown(values=ran.values)
        reference = self._reference(piece)
        if reference.failure:
            return Shown(obstacle=reference.failure)
        return self._compared(piece, ran.values, reference.values)

    def _compared(self, piece: Piece, results: Values, references: Values) -> Shown:
        """An output of the model is judged as it was when the fault was noticed."""
        worst = Shown(values=results)
        for name, path in results.items():
            if name in self.stretches.wanted:
                found = difference(opened(path), opened(references[name]), self.rig.rounding)
            else:
                found = gap(path, references[name], may_tip=self.stretches.may_tip(piece))
            if found.relative > worst.size:
                worst = Shown(found.relative, f"'{name}' {found}", values=results)
        return worst
