"""`check` with no target: the GPUs, the driver, the CUDA installations and ortdoctor's own active pack."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.machinery import PathFinder
from typing import Any

from ortdoctor import folders, words
from ortdoctor.children import child_environment
from ortdoctor.diagnosis.proofs import judge
from ortdoctor.errors import FindingError
from ortdoctor.facts.machine import Survey
from ortdoctor.findings import Cause, Finding, Report, Severity, info, warning
from ortdoctor.machine.survey import survey as survey_machine
from ortdoctor.present.checks import machine_details, proof_details
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import Subject, prove
from ortdoctor.providers.nvidia import driver_findings
from ortdoctor.providers.nvidia.gpu_findings import hidden_gpus
from ortdoctor.providers.nvidia.toolkits import find_library_folders
from ortdoctor.standalone.installed import find_active, python_abi
from ortdoctor.workflows.check_remedies import with_next_step
from ortdoctor.workflows.status import status


def check_machine(*, static: bool, timeout: float, progress: Progress) -> Report:
    """Changes nothing: what a failed proof means for the store is left to `validate`."""
    details: dict[str, Any] = {"target": None, "libraries": [], "pack": None, "proof": None}
    try:
        now = status(progress=progress)
    except FindingError as failure:
        survey, findings = survey_machine(progress), [failure.finding]
    else:
        survey, findings = now.survey, list(now.findings)
        pack = find_active(str(folders.home()), python_abi()) if now.active else None
        details["pack"] = pack.id if pack else None
        if pack is None:
            findings.append(info(Cause.NOT_SET_UP, "No pack is set up.", remedy="For one, run: ortdoctor setup"))
        elif not static:
            progress.step("prove", f"Proving the {pack.id} pack")
            proof = prove(Subject(pack.id, pack.provider, pack=pack), timeout, progress)
            findings += map(with_next_step, judge(proof, survey, pack.cuda))
            details["proof"] = proof_details(proof, software=pack.software)
        elif now.stale:
            summary = "The driver, a GPU or a library has changed since the last proof."
            findings.append(warning(Cause.NOT_CHECKED, summary, remedy="Run: ortdoctor validate"))
    own = list(_machine_findings(survey))
    # The store's findings repeat the machine's in other words, as the reasons for its choice.
    graver = [finding for finding in findings if finding.severity is Severity.ERROR]
    own = [finding for finding in own if finding.cause not in {other.cause for other in graver}]
    rest = [finding for finding in findings if finding.summary not in {other.summary for other in own}]
    installations = find_library_folders(survey.system, child_environment(), folders.home()) if survey.system else ()
    details["cuda_folders"] = [{"path": str(one.path), "libraries": sorted(one.names)} for one in installations]
    return Report((*own, *rest), {"machine": machine_details(survey), **details})


def _machine_findings(survey: Survey) -> Iterator[Finding]:
    yield from filter(None, [survey.platform.refusal()])
    if driver := driver_findings.driver_finding(survey):
        # A computer is not broken for having no NVIDIA GPU.
        unneeded = Severity.INFO if survey.real_gpus else Severity.WARNING
        yield driver if driver_findings.has_nvidia(survey) else replace(driver, severity=unneeded)
    yield from hidden_gpus(survey)
    if not getattr(sys, "frozen", False) and PathFinder.find_spec("onnxruntime"):
        remedy = f"Run: {words.command('ortdoctor', 'check', sys.executable)}"
        yield info(
            Cause.NOT_CHECKED, "This Python has an ONNX Runtime of its own, which was not checked.", remedy=remedy
        )
