"""Notes in the list of apps what `check` and `fix` have seen."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.apps.register import Register, changing_register, if_possible, runtime_of
from ortdoctor.diagnosis.static import static_findings
from ortdoctor.diagnosis.static.offers import offers_a_fix
from ortdoctor.facts.apps import AppCondition, AppState, Basis, KnownApp, Prospects
from ortdoctor.facts.target import Target
from ortdoctor.findings import Cause, Finding
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.machine.survey import survey as survey_machine
from ortdoctor.providers import provider_named
from ortdoctor.workflows.check_result import CheckResult


@if_possible()
def note_check(result: CheckResult) -> None:
    """Writes nothing unless the app is remembered."""
    if result.target and Register().with_runtime(runtime_of(result.target)):
        _note(result, result.target, overrule=bool(result.faults))


@if_possible()
def note_fix(result: CheckResult, *, changed: bool) -> None:
    """`result` is the check that ends a fix. The app is remembered from now on."""
    from ortdoctor.apps.identifying import at_home  # A check has no time for it.

    if result.target is None:
        return
    target, refusal, withdrawn = result.target, None if changed else _lasting_fault(result), False
    if not changed and result.proof and not result.proof.passed:
        now = inspect_target(target.path, gpu_code=False)
        if withdrawn := _provider(now) != _provider(target):  # What failed was a move, which has been taken back.
            target, result = now, CheckResult(result.survey, static_findings(now, result.survey), now)
    elif not changed and may_pass(result.findings):  # The fix is still on offer.
        result = replace(result, findings=static_findings(target, result.survey))
    _note(result, replace(target, path=at_home(target).path), overrule=changed or withdrawn, refusal=refusal)


def _provider(target: Target) -> str | None:
    return target.build.provider if target.build else None


def may_pass(findings: Iterable[Finding]) -> bool:
    """Whether the same fix might succeed at another time."""
    return any(finding.cause.passing or finding.cause is Cause.DOWNLOAD_FAILED for finding in findings)


def _lasting_fault(result: CheckResult) -> Finding | None:
    """What a fix that has changed nothing ran into, unless another fix is on offer for it."""
    if may_pass(result.findings) or any(map(offers_a_fix, result.faults)):
        return None
    return next(iter(result.faults), None)


@if_possible()
def note_refusal(app: KnownApp, refusal: Finding) -> None:
    _note_prospects(app, lambda prospects: prospects._replace(refusal=refusal))


@if_possible()
def note_downloads(app: KnownApp, partial_files: Iterable[Path]) -> None:
    _note_prospects(app, lambda prospects: prospects._replace(downloads=tuple(map(str, partial_files))))


def _note_prospects(app: KnownApp, change: Callable[[Prospects], Prospects]) -> None:
    with changing_register() as register:
        if stored := register.with_runtime(app.runtime):
            register.put(stored._replace(prospects=change(stored.prospects)))


@if_possible()
def note_undo(before: Target, *, changed: bool) -> None:
    if changed and Register().with_runtime(runtime_of(before)):
        target, survey = inspect_target(before.path, gpu_code=False), survey_machine()
        _note(CheckResult(survey, static_findings(target, survey), target), target, overrule=True)


def _note(result: CheckResult, target: Target, *, overrule: bool, refusal: Finding | None = None) -> None:
    from ortdoctor.apps.describing import entry_for, merged  # Most checks note nothing, and have no time for it.

    if runtime := runtime_of(target):
        app = entry_for(target, runtime, _condition(result, target), result.survey)
        app = app._replace(prospects=app.prospects._replace(refusal=refusal))
        with changing_register() as register:
            old = register.with_runtime(runtime)
            register.put(merged(old, app, overrule=overrule) if old else app)


def _condition(result: CheckResult, target: Target) -> AppCondition:
    from ortdoctor.apps.describing import condition_by_files, to_watch, why_unused

    condition = condition_by_files(target, result.findings, result.survey)
    if result.proof is None:
        return condition
    hindrance = why_unused(result.findings)
    if result.on_gpu and not result.left_on_cpu and condition.state is not AppState.BROKEN:
        provider = provider_named(result.proof.provider).title
        only = f", but only with {words.listing(result.only_after)} imported first" if result.only_after else ""
        condition = AppCondition(AppState.CAN_USE_GPU, f"A proof passed through {provider}{only}.", to_watch(target))
        if hindrance:
            reason = f"{condition.reason} {hindrance.summary}"
            condition = AppCondition.of(hindrance, AppState.CAN_USE_GPU)._replace(reason=reason)
    elif condition.state is AppState.UNKNOWN:
        unexplained = AppCondition(AppState.UNKNOWN, "A proof passed on the CPU, and on no GPU.", to_watch(target))
        condition = AppCondition.of(hindrance, AppState.ON_CPU) if hindrance else unexplained
    return condition._replace(basis=Basis.PROOF)
