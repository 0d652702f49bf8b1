"""`check`: names every cause that a target's files show, then proves that it runs."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from pathlib import Path

from ortdoctor.diagnosis.static import static_findings
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import Target
from ortdoctor.findings import Cause, Finding, Report, Severity, info
from ortdoctor.inspection.builds import is_cuda_library
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.machine.survey import survey as survey_machine
from ortdoctor.present.checks import Json, library_tree, machine_details, proof_details, target_details
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import DEFAULT_TIMEOUT
from ortdoctor.workflows.check_proof import proof_findings, prove_target, ran_on_software, why_not_provable


def check(
    target: str | os.PathLike[str] | None = None,
    *,
    static: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Report:
    """Diagnose this machine, or a virtual environment, conda environment, interpreter or app folder on it.

    With `static`, none of the target's code is run, and so nothing is proven. Nothing is changed either way.
    Raises InputError if `target` is none of those things.
    """
    if not (math.isfinite(timeout) and timeout > 0):
        raise InputError(f"The timeout must be a positive number of seconds, not {timeout}.")
    progress = progress or Progress()
    if target is None:
        from ortdoctor.workflows.check_machine import check_machine  # It reads the store, which takes pydantic.

        return check_machine(static=static, timeout=timeout, progress=progress)

    progress.step("survey", "Looking at this computer")
    survey = survey_machine(progress)
    progress.step("inspect", "Reading the target's files")
    try:
        facts = inspect_target(target, gpu_code=any(gpu.capability for gpu in survey.gpus))
    except FindingError as failure:
        return _report(None, survey, (failure.finding,))
    findings = static_findings(facts, survey)
    if static or any(finding.cause is Cause.PLATFORM_UNSUPPORTED for finding in findings):
        return _report(facts, survey, findings)
    return _with_proof(facts, survey, findings, timeout, progress)


def _with_proof(
    target: Target, survey: Survey, findings: tuple[Finding, ...], timeout: float, progress: Progress
) -> Report:
    if reason := why_not_provable(target):
        return _report(target, survey, (*findings, info(Cause.NOT_CHECKED, f"Nothing was run: {reason}.")))
    progress.step("prove", "Running the probe model")
    try:
        proof = prove_target(target, timeout, progress)
    except FindingError as failure:
        return _report(target, survey, (failure.finding, *findings))
    if proof.passed and any(one.severity is Severity.ERROR and one.cause is Cause.LIBRARY_MISSING for one in findings):
        # Code that no file gives away, such as a sitecustomize, has loaded them. What was measured counts.
        loaded = [Path(path) for path in proof.libraries if is_cuda_library(os.path.basename(path))]
        target = inspect_target(target.path, preloads=loaded)
        findings = static_findings(target, survey)
    if proof.passed and target.cudnn and target.cudnn.intruders and target.python:
        # A part of another release may fail to load at all, and cuDNN then does without it.
        held = set(map(os.path.realpath, proof.libraries))
        if held and held.isdisjoint(map(os.path.realpath, target.cudnn.intruders)):
            own = tuple(part for part in target.cudnn.parts if part[0] not in target.cudnn.intruders)
            findings = static_findings(replace(target, cudnn=target.cudnn._replace(parts=own, intruders=())), survey)
    findings += tuple(proof_findings(target, survey, proof, findings))
    return _report(target, survey, findings, proof_details(proof, software=ran_on_software(survey, proof)))


def _report(target: Target | None, survey: Survey, findings: tuple[Finding, ...], proof: Json | None = None) -> Report:
    about, libraries = (target_details(target), library_tree(target)) if target else (None, [])
    return Report(
        findings, {"machine": machine_details(survey), "target": about, "libraries": libraries, "proof": proof}
    )
