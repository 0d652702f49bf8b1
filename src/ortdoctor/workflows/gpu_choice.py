"""Which GPU the packs use. The choice is the one that `--gpu` keeps, but here it counts only once it has passed."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.facts.machine import Device
from ortdoctor.facts.recipe import Install
from ortdoctor.findings import Cause, Finding, Severity, error, info
from ortdoctor.progress import Progress
from ortdoctor.providers import provider_of
from ortdoctor.trace import recording
from ortdoctor.workflows import proving
from ortdoctor.workflows.context import AUTOMATIC as AUTOMATIC
from ortdoctor.workflows.context import Context, LockedContext, Options
from ortdoctor.workflows.outcome import PackProof
from ortdoctor.workflows.planner import Planner


@dataclass(frozen=True)
class GpuChoice:
    devices: tuple[Device, ...] = ()
    chosen: str | None = None  # A device's key. None is automatic.
    in_use: str | None = None  # The name of the one that the active pack passed its test on.
    findings: tuple[Finding, ...] = ()

    @property
    def device(self) -> Device | None:
        """None too if the chosen one has been taken out."""
        return next((device for device in self.devices if device.key == self.chosen), None)


def gpu_choice(options: Options | None = None, progress: Progress | None = None) -> GpuChoice:
    try:
        return _choice_of(Context(replace(options or Options(), gpu=None), progress))
    except FindingError as failure:
        return GpuChoice(findings=(failure.finding,))


def _choice_of(context: Context) -> GpuChoice:
    active = context.active
    record = context.current_proof(active.recipe) if active else None
    proof = PackProof.of(context, active, record) if active and record else None
    return GpuChoice(tuple(context.survey.devices), context.mine.gpu, proof.device if proof and proof.on_gpu else None)


def choose_gpu(options: Options, progress: Progress | None = None) -> GpuChoice:
    """`options.gpu` names a device, or is AUTOMATIC. Nothing is downloaded. Raises InputError for an unknown name."""
    context = Context(options, progress)
    with recording("choose a GPU"):
        try:
            with context.changing() as locked:
                findings = _choose_named(locked) if locked.gpu else _choose_automatic(locked)
        except FindingError as failure:
            findings = [failure.finding]
        return replace(_choice_of(context.reread()), findings=tuple(findings))


def _choose_named(context: LockedContext) -> list[Finding]:
    device, plan = context.survey.wanted(context.gpu)[0], Planner(context).plan()
    if plan.failures and (failed := context.store.read_install(plan.failures[0].folder)):
        return _test_and_keep(context, failed, device.name)  # The user asks for it, so it gets another try.
    if plan.pack.on_cpu:
        reasons = [replace(finding, severity=Severity.ERROR) for finding in plan.findings[:1]]
        return reasons or [error(Cause.GPU_UNSUPPORTED, f"There is no GPU support for your {device.name}.")]
    rules = provider_of(plan.pack).packs
    if not rules.is_steerable(plan.pack) and sum(rules.serves(plan.pack, one) for one in context.survey.devices) > 1:
        summary = f"The support that your {device.name} has picks a GPU by itself, and cannot be told which."
        remedy = "Leave this on automatic. Your system's graphics settings may let you name a GPU for each app."
        return [error(Cause.GPU_UNSUPPORTED, summary, f"the {plan.pack.id} pack", remedy=remedy)]
    if plan.archives:
        summary = f"Your {device.name} needs GPU support that is not on this computer yet."
        return [error(Cause.NOT_SET_UP, summary, action=_set_up(context, str(context.survey.devices.index(device))))]
    return _test_and_keep(context, context.assemble(plan.recipe), device.name)


def _choose_automatic(context: LockedContext) -> list[Finding]:
    plan = Planner(context).plan()
    install = context.active if plan.archives or plan.pack.on_cpu else context.assemble(plan.recipe)
    if install and not install.recipe.spec.on_cpu:
        findings = _test_and_keep(context, install, "GPU")
    else:
        findings, context.mine.gpu = [], None
        context.save()
    if plan.archives and not plan.pack.on_cpu:
        summary = "The best GPU for this computer needs GPU support that is not here yet."
        findings.append(info(Cause.NOT_SET_UP, summary, action=_set_up(context, None)))
    return findings


def _set_up(context: Context, gpu: str | None) -> Action:
    return Action(Command.SETUP, gpu=gpu, python=str(context.options.python) if context.options.python else None)


def _test_and_keep(context: LockedContext, install: Install, name: str) -> list[Finding]:
    """A failure is not held against the pack, which goes on working on the GPU that it had."""
    record, mine = proving.prove_install(context, install, trial=True), context.mine
    if not record.passed:
        cause = record.findings[0]
        summary = f"Your {name} did not pass its test, so nothing was changed. {cause.summary}"
        # Its own actions would test the GPU that is still in use.
        return [replace(cause, summary=summary).advising(cause.advice or "Choose another GPU.")]
    if mine.chosen != install.id:
        mine.chosen, mine.named = install.id, False
    mine.gpu = context.gpu
    mine.activate(proving.proven_of(context, record))
    context.save()
    return list(record.findings)
