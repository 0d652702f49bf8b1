"""The part of `model run` that says where in the model a fault lies."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ortdoctor.facts.models import ModelRun, PlacedNode
from ortdoctor.findings import Cause, Finding
from ortdoctor.models.bench import bench_for
from ortdoctor.models.feeds import Inputs
from ortdoctor.models.float16.overflow import range_findings
from ortdoctor.models.halving.trials import Rig
from ortdoctor.models.halving.verdict import with_its_node
from ortdoctor.models.reading import Model
from ortdoctor.models.runner import Feed, ModelRunner
from ortdoctor.models.tensor_types import uses_float16


@dataclass(frozen=True)
class Side:
    """The whole model on the CPU or on the pack."""

    runner: ModelRunner
    failure: Finding | None = None
    outputs: Feed = field(default_factory=dict)
    seconds: float | None = None  # Of one run.
    nodes: tuple[PlacedNode, ...] = ()
    process_seconds: float = 0.0  # Loading and running, if both went well.


def with_places(
    run: ModelRun, model: Model, feed: Feed, inputs: Inputs | None, cpu: Side, pack: Side, wrong: Collection[str]
) -> ModelRun:
    """The run's first finding is the failure, or the comparison of the outputs that are `wrong`, if there is either."""
    # A model may lack a float16 kernel on the CPU, and still run in float32.
    measurable = uses_float16(model.proto) and (not cpu.failure or cpu.failure.cause is Cause.MODEL_UNSUPPORTED)
    failed = pack.failure and (cpu.failure or pack.failure).cause is not Cause.NOT_CHECKED
    if not (wrong or failed or measurable):
        return run
    findings, overflow, in_float16, search = list(run.findings), None, list[Finding](), None
    with bench_for(model) as bench:
        values = bench.store(feed)
        if measurable:
            on_device = None if pack is cpu or pack.failure else pack.outputs
            file = os.fspath(inputs) if isinstance(inputs, (str, os.PathLike)) else None
            overflow, in_float16 = range_findings(
                bench, values, cpu.runner, on_device, made_up=inputs is None, inputs_file=file
            )
        if wrong and in_float16 and in_float16[0].is_error:
            explained = replace(findings[0], at_terminal="").with_evidence("the range of float16 explains this")
            findings[0] = explained.advising("", *in_float16[0].actions)
        elif wrong or failed:
            subject = cpu if cpu.failure else pack
            failure = subject.failure.cause if subject.failure else None
            rig = Rig(bench, subject.runner, cpu.runner, failure, cpu.process_seconds)
            findings[0], search = with_its_node(findings[0], rig, values, wrong)
    return replace(run, findings=(*in_float16, *findings), float16=overflow, search=search)
