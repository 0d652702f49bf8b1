"""`check`: names every cause that a target's files show, then proves that it runs."""

from __future__ import annotations

import os

from ortdoctor.diagnosis.static import static_findings
from ortdoctor.errors import FindingError
from ortdoctor.facts.proof import DEFAULT_TIMEOUT
from ortdoctor.findings import Cause, info
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.machine.survey import survey as survey_machine
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import require_timeout
from ortdoctor.workflows.app_notes import note_check
from ortdoctor.workflows.check_offers import with_true_offers
from ortdoctor.workflows.check_proof import why_not_provable
from ortdoctor.workflows.check_required import held_to_a_gpu
from ortdoctor.workflows.check_result import CheckResult


def check(
    path: str | os.PathLike[str] | None = None,
    *,
    static: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
    require_gpu: bool = False,
) -> CheckResult:
    """Without a `path` it checks this computer. Changes nothing. Raises InputError for a path that is no target."""
    require_timeout(timeout)
    result = with_true_offers(_check(path, static, timeout, progress or Progress()))
    note_check(result)
    return held_to_a_gpu(result) if require_gpu else result


def _check(path: str | os.PathLike[str] | None, static: bool, timeout: float, progress: Progress) -> CheckResult:
    if path is None:
        from ortdoctor.workflows.check_machine import check_machine  # It reads the store, which takes pydantic.

        return check_machine(static=static, timeout=timeout, progress=progress)

    progress.step("survey", "Looking at this computer")
    survey = survey_machine(progress)
    progress.step("inspect", "Reading the target's files")
    try:
        target = inspect_target(path, gpu_code=any(gpu.capability for gpu in survey.gpus))
    except FindingError as failure:
        return CheckResult(survey, (failure.finding,))
    read = CheckResult(survey, static_findings(target, survey), target)
    if static or any(finding.cause is Cause.PLATFORM_UNSUPPORTED for finding in read.findings):
        return read
    if reason := why_not_provable(target):
        return read.adding(info(Cause.NOT_CHECKED, f"Nothing was run: {reason}."))
    from ortdoctor.workflows.check_outcomes import with_proofs  # It brings the reader of logs, which is slow to import.

    progress.step("prove", "Running the probe model")
    try:
        return with_proofs(read, target, timeout, progress)
    except FindingError as failure:
        return CheckResult(survey, (failure.finding, *read.findings), target)
