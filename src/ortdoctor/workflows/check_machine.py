"""`check` with no target: the devices, their makers' software and ortdoctor's own active pack."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.machinery import PathFinder
from pathlib import Path

from ortdoctor import folders
from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.facts.machine import DeviceKind, Survey
from ortdoctor.findings import Cause, Finding, info, warning
from ortdoctor.machine.pythons import active_environment
from ortdoctor.machine.survey import survey as survey_machine
from ortdoctor.platforms import unserved
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import Subject, prove
from ortdoctor.providers.report_rules import REPORT_RULES
from ortdoctor.standalone.installed import find_active, python_key
from ortdoctor.workflows.check_remedies import judge_for_check
from ortdoctor.workflows.check_result import MachineCheck
from ortdoctor.workflows.readiness import readiness


def check_machine(*, static: bool, timeout: float, progress: Progress) -> MachineCheck:
    """Changes nothing: what a failed proof means for the store is left to `validate`."""
    if refusal := unserved():
        return MachineCheck(survey_machine(progress), (refusal,))
    store = _check_store(static, timeout, progress)
    # The store's findings repeat the machine's, as the reasons for its choice. An error among them says more.
    graver = {fault.cause for fault in store.faults}
    own = [finding for finding in _machine_findings(store.survey) if finding.cause not in graver]
    rest = [finding for finding in store.findings if not any(_repeats(finding, other) for other in own)]
    installations = {rules: rules.installations(store.survey) for rules in REPORT_RULES}
    environment = active_environment()
    findings = (*own, *rest, *_left_unchecked(environment))
    return replace(store, findings=findings, installations=installations, environment=environment)


def _check_store(static: bool, timeout: float, progress: Progress) -> MachineCheck:
    try:
        now = readiness(progress=progress)
    except FindingError as failure:
        return MachineCheck(survey_machine(progress), (failure.finding,))
    pack = find_active(str(folders.home()), python_key()) if now.active else None
    if pack is None:
        setup = Action(Command.SETUP, purpose="To set up a pack")
        return MachineCheck(now.survey, (*now.findings, info(Cause.NOT_SET_UP, "No pack is set up.", action=setup)))
    device = now.proof.device if now.proof else None
    result = MachineCheck(now.survey, now.findings, pack=pack.id, install=now.active, device=device)
    if not static:
        progress.step("prove", f"Proving the {pack.id} pack")
        proof = prove(Subject(pack.id, pack.provider, pack=pack), timeout, progress)
        kind = now.proof.kind if now.proof else DeviceKind.GPU
        result = replace(result, proof=proof, on_software=pack.software, device_kind=kind)
        return result if proof.passed else result.adding(judge_for_check(proof, now.survey))
    if now.stale:
        summary = "The driver, a GPU or a library has changed since the last proof."
        return result.adding(warning(Cause.NOT_CHECKED, summary, action=Action(Command.VALIDATE)))
    return result


def _repeats(finding: Finding, other: Finding) -> bool:
    """The store weighs a finding of the machine's anew, and may add to its evidence."""
    return replace(finding, severity=other.severity, evidence=other.evidence) == other


def _machine_findings(survey: Survey) -> Iterator[Finding]:
    yield from filter(None, [survey.platform.refusal()])
    for rules in REPORT_RULES:
        yield from rules.findings(survey)


def _left_unchecked(environment: Path | None) -> Iterator[Finding]:
    """What the user may have taken the check to be about."""
    if environment:
        summary = "The environment that is active in this shell was not checked."
        action = Action(Command.CHECK, str(environment), purpose="To check that environment")
        yield info(Cause.NOT_CHECKED, summary, action=action)
    is_active = environment is not None and environment.resolve() == Path(sys.prefix).resolve()
    if not is_active and not getattr(sys, "frozen", False) and PathFinder.find_spec("onnxruntime"):
        summary = "This Python has an ONNX Runtime of its own, which was not checked."
        yield info(Cause.NOT_CHECKED, summary, action=Action(Command.CHECK, sys.executable))
