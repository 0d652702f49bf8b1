"""Names the cause of a failed proof."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from ortdoctor import words
from ortdoctor.diagnosis.exits import describe_exit, exit_finding
from ortdoctor.diagnosis.logs import explain_text
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.proof import Ending, Proof, ProofStage
from ortdoctor.findings import Cause, Finding, Severity, error
from ortdoctor.providers.nvidia.driver_findings import driver_finding, driver_too_old
from ortdoctor.standalone.installed import CPU_PROVIDER

DRIVER_CAUSES = (Cause.DRIVER_MISSING, Cause.DRIVER_TOO_OLD, Cause.DRIVER_MISMATCH)
_LONGEST_QUOTE = 600
_REPORT = "If it happens again, `ortdoctor report` writes what a maintainer needs."
_UNRECOGNISED = {
    ProofStage.SESSION: (Cause.SESSION_FAILED, "A session could not be created on {}."),
    ProofStage.RUN: (Cause.RUN_FAILED, "The session was created on {}, but the probe model failed to run."),
}
_NOT_LOADED = (Cause.PROVIDER_LOAD_FAILED, "{} could not be loaded.")


def judge(proof: Proof, survey: Survey | None = None, cuda: int | None = None) -> list[Finding]:
    """One finding for a failed proof, none for one that passed.

    With the `survey` and the build's `cuda` major, a driver fault is named from what was measured: the same error
    text stands for an old driver and for none.
    """
    if proof.passed:
        return []
    if proof.ending is Ending.ANSWERED:
        return [_wrong_numbers(proof)]
    place = f"this happened while {proof.stage.activity}"
    if proof.ending is Ending.HUNG:
        summary = f"There was no answer within {proof.seconds:.0f} seconds, while {proof.stage.activity}."
        remedy = (
            "Restart the computer and update the GPU's driver. A first run on a new GPU can be slow: see --timeout."
        )
        if proof.provider == CPU_PROVIDER:
            remedy = "A busy computer or a virus scanner can make the first start slow: see --timeout."
        return [error(Cause.HANG, summary, "the helper process was ended", *_last_lines(proof), remedy=remedy)]
    if proof.ending is Ending.UNAVAILABLE and proof.stage is ProofStage.PROVIDER:
        summary = f"This ONNX Runtime does not expose {proof.provider}."
        remedy = "Library paths cannot bring it back: install a build that has this provider."
        return [error(Cause.PACKAGE_CONFLICT, summary, proof.error.partition(": ")[2], remedy=remedy)]
    if proof.ending is Ending.NO_DEVICE:
        summary = f"{proof.provider} was loaded and registered, but offers no device on this computer."
        evidence = (proof.error.partition(": ")[2], *_last_lines(proof))
        remedy = "Run `ortdoctor setup`, which offers another pack if one fits this GPU."
        return [error(Cause.PROVIDER_LOAD_FAILED, summary, *evidence, remedy=remedy)]
    known = [one for one in explain_text(f"{proof.output}\n{proof.error}") if one.severity is Severity.ERROR]
    if proof.ending is Ending.DIED:
        return [_death(proof, known)]
    if not known:
        dropped = proof.ending is Ending.UNAVAILABLE
        cause, summary = _NOT_LOADED if dropped else _UNRECOGNISED.get(proof.stage, _NOT_LOADED)
        evidence = (_short(proof.error), *_last_lines(proof), place)
        remedy = f"{_first_aid(proof)} {_REPORT}"
        return [error(cause, summary.format(proof.provider), *evidence, remedy=remedy)]
    finding = _measured(known[0], survey, cuda)
    return [replace(finding, evidence=(*finding.evidence, place))]


def _first_aid(proof: Proof) -> str:
    """For an error that no rule knows. A driver has no part in the CPU's work, nor in starting ONNX Runtime."""
    if proof.provider == CPU_PROVIDER or proof.stage in (ProofStage.LIBRARIES, ProofStage.IMPORT):
        return "The message above may name a damaged file, or one that security software or a mount option blocks."
    return "Update the GPU's driver."


def _measured(finding: Finding, survey: Survey | None, cuda: int | None) -> Finding:
    if survey is None or cuda is None:
        return finding
    if finding.cause is Cause.GPU_UNSUPPORTED and survey.cuda_gpus:
        gpus = (f"{gpu.name} has compute capability {words.dotted(gpu.capability or ())}" for gpu in survey.cuda_gpus)
        return replace(finding, evidence=(*finding.evidence, *gpus))
    # Without a working driver CUDA fails in many words, such as error 801 or 999.
    better = driver_finding(survey) if finding.cause not in (Cause.LIBRARY_MISSING, Cause.SYSTEM_RUNTIME) else None
    if better is None and finding.cause in DRIVER_CAUSES and survey.driver.cuda and survey.driver.cuda[0] < cuda:
        better = driver_too_old(survey, f"CUDA {cuda}", (cuda, 0))
    return replace(better, evidence=tuple(dict.fromkeys((*better.evidence, *finding.evidence)))) if better else finding


def _death(proof: Proof, known: list[Finding]) -> Finding:
    ending = f"ended with {describe_exit(proof.status or 0)} while {proof.stage.activity}"
    if known and known[0].cause is not Cause.PROCESS_CRASH:
        return replace(known[0], evidence=(*known[0].evidence, f"the helper process {ending}"))
    finding = exit_finding(proof.status or 0)
    return replace(finding, summary=f"The helper process {ending}.", evidence=(*finding.evidence, *_last_lines(proof)))


def _wrong_numbers(proof: Proof) -> Finding:
    if proof.deviation is None or math.isinf(proof.deviation):
        evidence = "the output has NaN or infinite values, or the wrong size"
    else:
        evidence = f"the largest error is {proof.deviation:.1e} of the largest value; {proof.tolerance:.0e} is allowed"
    remedy = "Undo any overclocking and reinstall the GPU's driver. If it stays, the hardware may be faulty."
    if proof.provider == CPU_PROVIDER:
        remedy = "Undo any overclocking. If it stays, the processor or the memory may be faulty."
    return error(
        Cause.WRONG_RESULT, f"{proof.provider} ran the probe, but gave wrong numbers.", evidence, remedy=remedy
    )


def _last_lines(proof: Proof) -> list[str]:
    return [_short(line) for line in proof.output.splitlines() if line.strip()][-3:]


def _short(text: str) -> str:
    text = re.sub(r"hostname=\S+ ; ", "", " ".join(text.split()))
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
