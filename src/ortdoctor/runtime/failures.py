"""Names what went wrong in a Session, by the same rules as for a log or a proof."""

from __future__ import annotations

import re
import sys
from dataclasses import replace

from ortdoctor.diagnosis.exits import describe_exit, exit_finding
from ortdoctor.diagnosis.logs import explain_text
from ortdoctor.errors import FindingError
from ortdoctor.findings import Cause, Finding, Severity, error
from ortdoctor.redact import redact
from ortdoctor.runtime.engine import STARTING, Blame, Failure, Job, Judgement
from ortdoctor.runtime.lookup import require_files
from ortdoctor.runtime.remedies import for_this_user
from ortdoctor.runtime.shortages import shortage
from ortdoctor.standalone.installed import CPU_PROVIDER

_LONGEST_QUOTE = 600
_OF_THE_MODEL = (Cause.MODEL_CORRUPT, Cause.MODEL_UNSUPPORTED, Cause.SHAPE_MISMATCH, Cause.EMPTY_TENSOR)
_BAD_OPTION = re.compile(r"Unknown provider option|Failed to parse provider option|Invalid \w+ EP option")
_BAD_DEVICE = re.compile(r"Invalid device ID|invalid device ordinal|has no device \d")
_INVALID = re.compile("INVALID_(?:ARGUMENT|GRAPH)")
_ACTIVITY = {
    "import": "loading ONNX Runtime",
    "options": "applying the options",
    "session": "loading the model",
    "run": "running the model",
}
_RETRY = "`ortdoctor validate` lets the model try the GPU again."
_DRIVER = "Update the GPU's driver, and look at the model with `ortdoctor model check`."
_OF_THE_GPU = (Cause.PROCESS_CRASH, Cause.ILLEGAL_MEMORY_ACCESS, Cause.CUDNN_FAILURE)


def judge(failure: Failure, job: Job) -> Judgement:
    on_gpu = job.provider != CPU_PROVIDER
    try:
        if failure.stage != "run":
            require_files(job.pack)
    except FindingError as damage:
        return Judgement(Blame.RUNTIME, damage.finding, lasting=True)
    said = [_quote(failure.error)] if failure.error else _last_lines(failure)
    if finding := shortage(f"{failure.output}\n{failure.error}", *said):
        return Judgement(Blame.RUNTIME, finding)
    if failure.stage in STARTING:
        return Judgement(Blame.RUNTIME, _not_started(failure))
    if failure.incidental:
        return Judgement(Blame.RUNTIME, _incident(failure, job))
    finding = _finding(failure, job)
    blame, mistake = _blame(failure, job, finding), _mistake(failure, job, finding)
    suspect = blame is Blame.UNKNOWN and (finding.cause is Cause.SHAPE_MISMATCH or bool(_INVALID.search(failure.error)))
    lasting = not finding.cause.passing
    if on_gpu and lasting and blame is not Blame.CALLER:
        remedy = _DRIVER if finding.cause in _OF_THE_GPU else finding.remedy
        finding = replace(finding, remedy=f"{remedy} {_RETRY}".strip())
    to_record = finding if lasting and on_gpu else None
    return Judgement(blame, for_this_user(finding, on_gpu), lasting, to_record, suspect, mistake)


def _blame(failure: Failure, job: Job, finding: Finding) -> Blame:
    if not failure.error or failure.stage == "import":
        return Blame.RUNTIME
    if failure.stage == "options" or finding.cause is Cause.MODEL_CORRUPT:
        return Blame.CALLER
    if (job.device is not None or "device_id" in job.provider_options) and _BAD_DEVICE.search(failure.error):
        return Blame.CALLER
    if finding.cause not in (*_OF_THE_MODEL, Cause.SESSION_FAILED, Cause.RUN_FAILED):
        return Blame.RUNTIME
    if job.provider == CPU_PROVIDER or (job.provider_options and _BAD_OPTION.search(failure.error)):
        return Blame.CALLER
    return Blame.UNKNOWN


def _finding(failure: Failure, job: Job) -> Finding:
    activity, place = _ACTIVITY[failure.stage], _place(failure, job)
    if failure.waited is not None:
        summary = f"{job.provider} gave no answer within {failure.waited:g} s, while {activity}."
        remedy = "If the model needs longer, raise the timeout. If not, update the GPU's driver and restart."
        return error(Cause.HANG, summary, place, *_last_lines(failure), remedy=remedy)
    known = [one for one in explain_text(f"{failure.output}\n{failure.error}") if one.severity is Severity.ERROR]
    if failure.status is not None:
        ending = f"worker process ended with {describe_exit(failure.status)}"
        if known and known[0].cause is not Cause.PROCESS_CRASH:
            return replace(known[0], evidence=(*known[0].evidence, f"the {ending}", place))
        return replace(exit_finding(failure.status), summary=f"The {ending}.", evidence=(place, *_last_lines(failure)))
    if known:
        return replace(known[0], evidence=(*known[0].evidence, place))
    dropped = failure.stage == "import" or failure.error.startswith("ProviderUnavailable")
    cause = (
        Cause.PROVIDER_LOAD_FAILED if dropped else Cause.RUN_FAILED if failure.stage == "run" else Cause.SESSION_FAILED
    )
    return error(cause, f"{job.provider} failed while {activity}.", _quote(failure.error), place)


def _place(failure: Failure, job: Job) -> str:
    return f"on {job.provider} of the {job.pack.id} pack, while {_ACTIVITY[failure.stage]}"


def _incident(failure: Failure, job: Job) -> Finding:
    evidence = (_place(failure, job), *_last_lines(failure))
    if failure.status is None:
        summary = f"The worker process was paused from outside, and gave no answer within {failure.waited:g} s."
        return error(Cause.HANG, summary, *evidence, remedy="If it happens again, find what pauses it.")
    ending = f"ended with {describe_exit(failure.status)}" if failure.status else "ended, and its status was not kept"
    summary = f"The worker process {ending}. Nothing shows a fault of the GPU or the model."
    remedy = "If it happens again, find what ends it: another program, or the system when main memory runs out."
    return error(Cause.PROCESS_CRASH, summary, *evidence, remedy=remedy)


def _not_started(failure: Failure) -> Finding:
    ending = f"It ended with {describe_exit(failure.status)}." if failure.status else "It never answered."
    reason = " ".join([failure.error or ending, *_last_lines(failure)[-1:]])
    remedy = "Try again. Where no process can start, the program must use isolate=False."
    if getattr(sys, "frozen", False) and failure.stage == "launch":
        remedy = "A frozen app must call ortdoctor.freeze_support() first."
    summary = f"The worker process could not be used. {reason}"
    return error(Cause.PROCESS_CRASH, summary, *_last_lines(failure), remedy=remedy)


def _mistake(failure: Failure, job: Job, finding: Finding) -> str:
    """The message of the InputError for a model, option or input that ORT refused."""
    said = _short(failure.error)
    if finding.cause is Cause.MODEL_CORRUPT:
        return f"Expected a whole ONNX model, and {job.model.describe()}. {finding.summary} ONNX Runtime says: {said}"
    lead = finding.summary if finding.cause in _OF_THE_MODEL else ""
    refused = "these inputs" if failure.stage == "run" else "the model or its options"
    return f"{lead} ONNX Runtime refused {refused}: {said}".strip()


def _last_lines(failure: Failure) -> list[str]:
    return [_quote(line) for line in failure.output.splitlines()[-20:] if line.strip()][-3:]


def _quote(text: str) -> str:
    return _short(redact(text))


def _short(text: str) -> str:
    """ORT puts a C++ signature before the reason, so a long message keeps both of its ends."""
    text, half = " ".join(text.split()), _LONGEST_QUOTE // 2
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:half]} ... {text[-half:]}"
