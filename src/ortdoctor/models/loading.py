"""What it means that a pack's ORT did, or did not, load a whole model."""

from __future__ import annotations

from ortdoctor.children import HelperRun
from ortdoctor.diagnosis.logs import explain_text
from ortdoctor.diagnosis.logs.excerpts import excerpt
from ortdoctor.findings import Cause, Finding, Severity, error, warning
from ortdoctor.models.runner import ModelRunner
from ortdoctor.standalone.installed import CPU_PROVIDER

_OF_THE_MODEL = {Cause.MODEL_CORRUPT, Cause.MODEL_UNSUPPORTED, Cause.SHAPE_MISMATCH, Cause.EMPTY_TENSOR}
_KILLED = -9  # From outside, as Linux does when memory runs out.
_EXPORT_AGAIN = (
    "Export the model again, with the part that the message names changed. If it was converted, as to float16 or "
    "int8, go back to the original, or leave that node out of the conversion."
)


def ended_while_loading(run: HelperRun) -> bool:
    stage = run.last("stage")
    return bool(stage and stage["name"] == "session" and not run.last("finished"))


def loading(run: HelperRun, runner: ModelRunner) -> tuple[bool | None, list[Finding]]:
    """Whether the pack loads the model, or None if that is not known; and the finding if it does not."""
    pack = runner.pack
    if ended_while_loading(run):
        cause = runner.failure(run)[0]
        if run.status in (None, _KILLED) or cause.cause not in (Cause.PROCESS_CRASH, *_OF_THE_MODEL):
            return None, [_unknown(pack.id, cause.summary, *cause.evidence)]
        summary = f"ONNX Runtime crashes while it loads the model, in the pack {pack.id}."
        return False, [error(Cause.MODEL_UNSUPPORTED, summary, cause.summary, *cause.evidence, remedy=_EXPORT_AGAIN)]
    answer = run.last("opened")  # The provider's, if it could be asked; else the CPU's.
    if not answer:
        return None, []
    refusal = answer["refusal"]
    if not refusal:
        return True, []
    if answer["provider"] == CPU_PROVIDER != pack.provider and "NOT_IMPLEMENTED" in refusal:
        return None, [_unknown(pack.id, f"the CPU lacks a kernel that {pack.provider} may have", excerpt("", refusal))]
    causes = explain_text(f"onnxruntime:\n{refusal}")  # Some rules know a message only as ORT's.
    said = next((finding for finding in causes if finding.severity is Severity.ERROR), None)
    if said and said.cause not in _OF_THE_MODEL:
        return None, [_unknown(pack.id, said.summary, *said.evidence)]
    summary = f"ONNX Runtime refuses to load the model, in the pack {pack.id} on {answer['provider']}."
    return False, [error(Cause.MODEL_UNSUPPORTED, summary, excerpt("", refusal), remedy=_EXPORT_AGAIN)]


def _unknown(pack: str, *evidence: str) -> Finding:
    summary = f"It is not known whether the pack {pack} loads the model."
    return warning(
        Cause.NOT_CHECKED, summary, *evidence, remedy="`ortdoctor model run` tries it, and names what fails."
    )
