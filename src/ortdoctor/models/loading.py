"""What it means that a pack's ORT did, or did not, load a whole model."""

from __future__ import annotations

from ortdoctor.actions import Action, Command
from ortdoctor.children import HelperRun
from ortdoctor.diagnosis.helpers import OF_THE_MODEL, UNRECOGNISED, judge
from ortdoctor.diagnosis.logs.excerpts import excerpt
from ortdoctor.facts.proof import Ending, HelperOutcome, ProofStage
from ortdoctor.findings import Cause, Finding, error, warning
from ortdoctor.models.runner import ModelRunner
from ortdoctor.standalone.installed import CPU_PROVIDER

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
    if ended_while_loading(run) and (cause := runner.failure(run)):
        if run.status in (None, _KILLED) or cause.cause not in (Cause.PROCESS_CRASH, *OF_THE_MODEL):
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
    # Some rules know a message only as ORT's.
    refused = HelperOutcome(answer["provider"], ProofStage.SESSION, Ending.RAISED, error=f"onnxruntime:\n{refusal}")
    if (said := judge(refused)).cause not in (*OF_THE_MODEL, *UNRECOGNISED):
        return None, [_unknown(pack.id, said.summary, *said.evidence)]
    summary = f"ONNX Runtime refuses to load the model, in the pack {pack.id} on {answer['provider']}."
    return False, [error(Cause.MODEL_UNSUPPORTED, summary, excerpt("", refusal), remedy=_EXPORT_AGAIN)]


def _unknown(pack: str, *evidence: str) -> Finding:
    summary = f"It is not known whether the pack {pack} loads the model."
    action = Action(Command.MODEL_RUN, purpose="To try it, and have what fails named")
    return warning(Cause.NOT_CHECKED, summary, *evidence, action=action)
