"""What would stop a set-up, or keep it off the best GPU, as far as that can be told before anything is fetched."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor import files
from ortdoctor.actions import Action, Command
from ortdoctor.findings import Component, Finding, Severity
from ortdoctor.platforms.start_faults import foreseen_start_fault
from ortdoctor.providers import provider_of
from ortdoctor.providers.pack_rules import driverless
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.workflows.context import Context
from ortdoctor.workflows.planner import DiskSpace, SetupPlan, room_needed


def foresee(context: Context, plan: SetupPlan) -> SetupPlan:
    """The plan with what stands in its way on this computer. Of a described one that is not known."""
    if context.is_described:
        return plan
    # The CPU pack has the newest ONNX Runtime for this Python, and set-up goes no further if that fails.
    start = foreseen_start_fault(context.survey.platform, context.python.executable, plan.cpu.spec.ort_version)
    stops = filter(None, (start, context.store.why_unloadable(), _lack_of_space(context, plan)))
    space = DiskSpace(context.store.root, files.free_space(context.store.root))
    return replace(plan, obstacles=tuple(stops), doubts=_missing_drivers(context, plan), space=space)


def _lack_of_space(context: Context, plan: SetupPlan) -> Finding | None:
    short = files.lack_of_space(context.store.root, plan.peak_bytes)
    if short is None or files.free_space(context.store.root) < room_needed(plan.cpu_archives):
        return short
    smaller = Action(Command.SETUP, pack=CPU_PACK, purpose="To go on without the GPU, which takes far less")
    return short.advising(short.advice, *short.actions, smaller)


def _missing_drivers(context: Context, plan: SetupPlan) -> tuple[Finding, ...]:
    """Only a warning, since the pack may work all the same, or on another device. A proof knows better."""
    if any(told.component == Component.DRIVER and told.severity is not Severity.INFO for told in plan.findings):
        return ()
    survey = context.survey
    found = driverless(survey, survey.wanted(context.gpu), plan.devices)
    if found is None and not context.current_proof(plan.recipe):
        found = provider_of(plan.pack).packs.foreseen(survey, plan.devices)
    return (replace(found, severity=Severity.WARNING),) if found else ()
