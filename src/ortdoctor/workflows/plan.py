"""The plans that a user asks to see: for this computer or a described one, and one for each pack to choose from."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ortdoctor.diagnosis.fit import FAILS_EVERY_PACK
from ortdoctor.findings import Component, Finding
from ortdoctor.machine.hypothetical import MAKERS as MAKERS
from ortdoctor.machine.hypothetical import describe
from ortdoctor.platforms import System
from ortdoctor.progress import Progress
from ortdoctor.providers.pack_rules import Fit
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.obstacles import foresee
from ortdoctor.workflows.planner import Planner
from ortdoctor.workflows.planner import SetupPlan as SetupPlan


@dataclass(frozen=True)
class PlanChoices:
    best: SetupPlan
    others: tuple[SetupPlan, ...]
    ruled_out: tuple[Fit, ...]  # Packs for this system that cannot work on this computer.

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.best.findings


def make_plan(
    options: Options,
    progress: Progress | None = None,
    *,
    capability: str | None = None,
    driver: str | None = None,
    system: System | None = None,
    architecture: str | None = None,
    maker: str | None = None,
) -> SetupPlan:
    """What set-up would do here, or on a machine with the given GPU, driver, system or architecture."""
    context = Context(options, progress)
    described = capability, driver, system, architecture, maker
    if any(part is not None for part in described):
        context = context.for_machine(describe(context.survey, *described))
    return foresee(context, Planner(context).plan())


def stops_every_plan(finding: Finding) -> bool:
    """Whether planning failed on a fault of the computer or the store, which no choice of pack gets round."""
    return finding.cause in FAILS_EVERY_PACK or finding.component == Component.STORE


def plan_choices(options: Options, progress: Progress | None = None) -> PlanChoices:
    """A plan for each pack that can work. An app that names its pack is offered that and the CPU, and nothing else."""
    context = Context(options, progress)
    best = foresee(context, Planner(context).plan())
    rest = [fit for fit in best.fits if fit.pack.id != best.pack.id and (fit.pack.id == CPU_PACK or not options.pack)]
    others = [Planner(context.for_pack(fit.pack.id)).plan() for fit in rest if not fit.obstacle]
    if best.obstacles and not (best.devices or best.pack.on_cpu):  # It cannot work here, so its size stops nothing.
        cpu = next(plan for plan in others if plan.pack.id == CPU_PACK)
        best = replace(best, obstacles=foresee(context, cpu).obstacles)
    ruled_out = (fit for fit in rest if fit.obstacle and fit.pack.pythons(best.survey.platform))
    return PlanChoices(best, tuple(others), tuple(ruled_out))
