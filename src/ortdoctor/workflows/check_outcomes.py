"""Which proofs a check runs on a target, and what each adds to the faults that its files have shown."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.diagnosis.helpers import UNRECOGNISED
from ortdoctor.diagnosis.static import static_findings
from ortdoctor.facts.proof import Ending, Proof
from ortdoctor.facts.target import Target, TargetKind
from ortdoctor.findings import Cause, Finding, Severity, info, warning
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.progress import Progress
from ortdoctor.providers import rules_of
from ortdoctor.providers.build_rules import SideProvider
from ortdoctor.providers.hosts import graphics_advice
from ortdoctor.workflows.check_proof import prove_target
from ortdoctor.workflows.check_remedies import judge_for_check
from ortdoctor.workflows.check_result import CheckResult


def with_proofs(read: CheckResult, target: Target, timeout: float, progress: Progress) -> CheckResult:
    """With the proof of the first device that passes, or else with the first failure."""
    rules = rules_of(target)
    failures: list[CheckResult] = []
    met: list[Finding] = []
    for kind, options in rules.forced_devices(target, read.survey):
        proof = prove_target(target, options, timeout, progress)
        alone = None
        if rules.imports_first(target) and proof.ending is not Ending.HUNG:
            alone = prove_target(target, options, timeout, progress, alone=True)
        if proof.passed:
            passed = _with_passed_proof(_second_look(read, target, proof, alone), target, proof)
            passed = with_side_proofs(_with_proof_alone(passed, target, alone), timeout, progress)
            return replace(passed, device_kind=kind).adding(*(finding.at_most(Severity.WARNING) for finding in met))
        failed = _with_proof_alone(_with_failed_proof(read, target, proof), target, alone)
        failures.append(replace(failed, device_kind=kind))
        met += (finding for finding in failures[-1].findings if finding not in read.findings)
    return failures[0].adding(*met)


def _second_look(read: CheckResult, target: Target, proof: Proof, alone: Proof | None) -> CheckResult:
    """Where a passing proof has loaded other libraries than the files foretold, what was measured counts."""
    rules = rules_of(target)
    if any(fault.cause is Cause.LIBRARY_MISSING for fault in read.faults):
        # Code that no file gives away, such as a sitecustomize, has loaded them.
        loaded = [path for path in map(Path, proof.libraries) if rules.is_own_library(path.name)]
        target = inspect_target(target.path, preloads=loaded)
    proven = rules.as_proven(target, proof.libraries)
    if alone and alone.passed:
        proven = rules.as_proven_alone(proven)
    return read if proven is read.target else CheckResult(read.survey, static_findings(proven, read.survey), target)


def _with_passed_proof(read: CheckResult, target: Target, proof: Proof) -> CheckResult:
    result = replace(read, proof=proof, on_software=rules_of(target).ran_on_software(read.survey))
    if result.on_software:
        summary = "The probe ran, but on a software adapter. That is the CPU, not a GPU."
        names, remedy = (gpu.name for gpu in read.survey.gpus), graphics_advice(read.survey) or ""
        result = result.adding(warning(Cause.SOFTWARE_ADAPTER, summary, *names, remedy=remedy))
    if target.kind is TargetKind.FROZEN:
        summary = "The proof used the C library beside the Python extension, which holds a copy of its own."
        result = result.adding(info(Cause.NOT_CHECKED, summary))
    return result


def _with_failed_proof(read: CheckResult, target: Target, proof: Proof) -> CheckResult:
    """A proof stops at the first fault, which the files have mostly shown."""
    known = {fault.cause for fault in read.faults}
    explained = {*known, *UNRECOGNISED} if known else set()
    if target.is_gutted:  # ORT reports one of its own deleted files as it would any other library.
        explained.add(Cause.LIBRARY_MISSING)
    result, finding = replace(read, proof=proof), judge_for_check(proof, read.survey)
    if finding.cause in explained:
        return result
    if known and finding.cause is Cause.PROCESS_CRASH:
        # Its usual remedies would be guesses beside a known fault, on which a library often ends the process.
        finding = finding.at_most(Severity.WARNING).advising("Mend the faults above first: they can cause this.")
    return result.adding(finding)


def _with_proof_alone(result: CheckResult, target: Target, alone: Proof | None) -> CheckResult:
    """A target with PyTorch is proven twice: `result` has the proof with that imported first, and `alone` without."""
    if alone is None or result.proof is None or alone.passed == result.proof.passed:
        return result
    rules = rules_of(target)
    modules = rules.imports_first(target)
    if alone.passed:
        return replace(result, only_without=modules)
    result = replace(result, only_after=modules)
    if rules.needs_imports_first(target):
        return result  # The files have shown why.
    failure = judge_for_check(alone, result.survey)
    return result.adding(
        warning(
            failure.cause,
            f"The proof fails unless {words.listing(modules)} is imported first.",
            failure.summary,
            *failure.evidence,
            remedy=f"Put `import {', '.join(modules)}` before `import onnxruntime`.",
            component=failure.component,
        )
    )


def with_side_proofs(result: CheckResult, timeout: float, progress: Progress) -> CheckResult:
    """Of the build's further providers, once its own has passed. It works without them, so a failure is a warning."""
    target = result.target
    assert target
    for side in rules_of(target).side_providers(target):
        progress.step("prove", f"Running the probe model on {side.title}")
        proof = prove_target(target, {}, timeout, progress, side=side)
        finding = replace(_side_finding(result, side, proof), component=side.part)
        result = replace(result, side_proofs=(*result.side_proofs, proof)).adding(finding)
    return result


def _side_finding(result: CheckResult, side: SideProvider, proof: Proof) -> Finding:
    condition = f", with {side.imports_first} imported first" if side.imports_first else ""
    if proof.passed:
        return info(Cause.HARMLESS, f"The probe also ran on {side.title} with the right numbers{condition}.")
    cause = judge_for_check(proof, result.survey).at_most(Severity.WARNING)
    summary = f"The proof on {side.title} failed while {proof.stage.activity}{condition}."
    failed = replace(cause, summary=summary, evidence=(cause.summary, *cause.evidence))
    if any(finding.component == side.part for finding in result.findings) and not side.imports_first:
        return failed.advising("Mend what is said of it above first: that can cause this.")
    return failed
