"""Has a helper measure where a model's time goes, with other shapes too, and tries the likely cures."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ortdoctor.diagnosis.speed.cures import Placement
from ortdoctor.diagnosis.speed.measured import Measured, Remeasure, measured_findings, with_slowness, worth_trying
from ortdoctor.facts.models import ModelRun, Port
from ortdoctor.facts.speed import NewShape, OperatorTime, Shapes, Timing
from ortdoctor.models import contract, external_data
from ortdoctor.models.graphs import all_nodes
from ortdoctor.models.reading import Model
from ortdoctor.models.runner import Feed, ModelRunner, saved_feed
from ortdoctor.proof.prover import probe_files
from ortdoctor.providers.knobs import CONVOLUTIONS
from ortdoctor.providers.speed import cache_options

_STEPS = (1, 2, 3)
_STRIDE = 32  # Many networks take only pictures whose sides are multiples of it.
_LARGEST_SETTING = 4  # An axis this short, if it is not the first, counts channels or the like.
# Which free axes to vary, by an axis's number, its size and the input's rank. The next is for a model that refuses.
_CHOICES: tuple[Callable[[int, int, int], bool], ...] = (
    lambda axis, size, rank: size > _LARGEST_SETTING and (axis > 0 or rank == 1),
    lambda axis, size, rank: size > _LARGEST_SETTING and axis == rank - 1,
    lambda axis, size, rank: axis == 0,
)


def shape_plans(declared: Sequence[Port], given: Shapes) -> list[list[Shapes]]:
    """Series of other shapes, each with only the inputs that change. Axes that are equally long stay so."""
    plans: list[list[Shapes]] = []
    for choice in _CHOICES:
        plan = [_varied(declared, given, choice, step) for step in _STEPS]
        if plan[0] and plan not in plans:
            plans.append(plan)
    return plans


def _varied(declared: Sequence[Port], given: Shapes, choice: Callable[[int, int, int], bool], step: int) -> Shapes:
    changed = {}
    for port in declared:
        old = given[port.name]
        free = [not isinstance(dim, int) for dim in port.shape or [None] * len(old)]
        new = tuple(
            _other_size(size, step) if size and free[axis] and choice(axis, size, len(old)) else size
            for axis, size in enumerate(old)
        )
        if new != old:
            changed[port.name] = new
    return changed


def _other_size(size: int, step: int) -> int:
    """Smaller where there is room, since that needs no more memory and passes no limit of the model's."""
    stride = _STRIDE if size % _STRIDE == 0 else 1
    return size - step * stride if size > (len(_STEPS) + 1) * stride else size + step * stride


@dataclass(frozen=True)
class _Stopwatch:
    model: Model
    feed: Path  # The saved inputs. Their folder takes the profile and any cache.
    runner: ModelRunner

    def measure(
        self,
        plans: Sequence[Sequence[Shapes]] = (),
        provider_options: Mapping[str, str] | None = None,
        session_options: Mapping[str, str] | None = None,
    ) -> Timing | None:
        """None if the model did not get as far as a run."""
        request = {"model": str(self.model.path), "feed": str(self.feed), "folder": str(self.feed.parent)}
        options = {"provider_options": provider_options or {}, "session_options": session_options or {}}
        run = self.runner.call(
            "model_timing", {**request, **options, "probe": probe_files()["model"], "shape_plans": plans}
        )
        if (times := run.last("timing")) is None:
            return None
        operators = [OperatorTime(*row) for row in (run.last("operators") or {}).get("operators", ())]
        shapes = (
            NewShape(
                {name: tuple(shape) for name, shape in one["shapes"].items()}, one["first"], one["again"], one["back"]
            )
            for one in run.events
            if one["event"] == "shape"
        )
        return Timing(
            **{name: times[name] for name in ("provider_start", "loading", "first_run", "run")},
            operators=tuple(sorted(operators, key=lambda operator: -operator.seconds)),
            new_shapes=tuple(shapes),
        )

    def remeasure(self, way: Remeasure, placement: Placement, before: Timing) -> Timing | None:
        self.runner.progress.step("run", f"Timing the model with {way.value}")
        if way is Remeasure.UNOPTIMISED:
            return self.measure(session_options={"graph_optimization_level": "ORT_DISABLE_ALL"})
        if way is Remeasure.CACHE:
            (folder := self.feed.with_name("cache")).mkdir()
            options = cache_options(placement.provider, str(folder))
            return self.measure((), options) and self.measure((), options)  # The first fills it.
        assert placement.search
        plan = [shape.shapes for shape in before.new_shapes]
        return self.measure([plan], {placement.search.option: placement.search.quick})


def time_model(model: Model, feed: Feed, runner: ModelRunner, run: ModelRun) -> ModelRun:
    """The `run`, which has gone well on the runner's pack with these inputs, with its timing and what that shows."""
    assert run.seconds is not None
    runner.progress.step("run", "Finding where the time goes")
    pack, declared = runner.pack, contract.inputs(model)
    given = {name: array.shape for name, array in feed.items()}
    convolves = any(node.op_type in CONVOLUTIONS for node in all_nodes(model.proto))
    placement = Placement(pack.provider, convolves, bool(pack.plugin), pack.options)
    with saved_feed(feed) as saved:
        stopwatch = _Stopwatch(model, saved, runner)
        timing = stopwatch.measure(shape_plans(declared, given))
        if timing is None:
            return run
        tried = {way: stopwatch.remeasure(way, placement, timing) for way in worth_trying(placement, timing)}
    measured = Measured(
        placement,
        timing,
        run.seconds,
        cpu_run=run.cpu_seconds if run.on_gpu else None,
        made_up_inputs=bool(run.made_up_inputs),
        external_data=bool(external_data.locations(model.proto)),
        free_sizes=_free_sizes(declared, given),
        tried=tried,
    )
    findings = with_slowness(list(run.findings), measured_findings(measured), timing)
    return replace(run, findings=tuple(findings), timing=timing)


def _free_sizes(declared: Sequence[Port], given: Shapes) -> dict[str, int]:
    """Without a name that stands for two sizes, as "?" does in some exporters' models."""
    sizes: dict[str, set[int]] = {}
    for port in declared:
        for dim, size in zip(port.shape or (), given[port.name], strict=False):
            if isinstance(dim, str):
                sizes.setdefault(dim, set()).add(size)
    return {name: min(found) for name, found in sizes.items() if len(found) == 1}
