"""Names what went wrong in a Session, by the same rules as for a log or a proof."""

from __future__ import annotations

import re
import sys
from dataclasses import replace

from ortdoctor.diagnosis.exits import SIGNAL_NUMBERS, describe_exit, exit_finding
from ortdoctor.diagnosis.logs import explain_text
from ortdoctor.errors import FindingError
from ortdoctor.findings import Cause, Finding, Severity, error
from ortdoctor.redact import redact
from ortdoctor.runtime.engine import Blame, Failure, Job, Verdict
from ortdoctor.runtime.lookup import require_files
from ortdoctor.standalone.installed import CPU_PROVIDER

_LONGEST_QUOTE = 600
_OF_THE_MODEL = (Cause.MODEL_CORRUPT, Cause.MODEL_UNSUPPORTED, Cause.SHAPE_MISMATCH, Cause.EMPTY_TENSOR)
_BAD_OPTION = re.compile(r"Unknown provider option|Failed to parse provider option|Invalid \w+ EP option")
_BAD_DEVICE = re.compile(r"Invalid device ID|invalid device ordinal|has no device \d")
_INVALID = re.compile("INVALID_(?:ARGUMENT|GRAPH)")
_FROM_OUTSIDE = [-SIGNAL_NUMBERS[name] for name in ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")]
if sys.platform == "win32":  # From Task Manager, psutil, PowerShell, a shutdown and Ctrl+C.
    _FROM_OUTSIDE = [1, 15, 0xFFFFFFFF, 0x40010004, 0xC000013A]
_ACTIVITY = {
    "start": "starting",
    "import": "loading ONNX Runtime",
    "options": "applying the options",
    "session": "loading the model",
    "run": "running the model",
}
_RETRY = "`ortdoctor validate` lets the model try the GPU again."
_DRIVER = "Update the GPU's driver, and look at the model with `ortdoctor model check`."
_OF_THE_GPU = (Cause.PROCESS_CRASH, Cause.ILLEGAL_MEMORY_ACCESS, Cause.CUDNN_FAILURE)


def judge(failure: Failure, job: Job) -> Verdict:
    on_gpu = job.provider != CPU_PROVIDER
    try:
        if failure.stage != "run":
            require_files(job.pack)
    except FindingError as damage:
        return Verdict(Blame.RUNTIME, damage.finding, lasting=True)
    if failure.stage == "start":
        return Verdict(Blame.RUNTIME, _not_started(failure))
    finding = _finding(failure, job)
    blame, mistake = _blame(failure, job, finding), _mistake(failure, job, finding)
    suspect = blame is Blame.UNKNOWN and (finding.cause is Cause.SHAPE_MISMATCH or bool(_INVALID.search(failure.error)))
    # An idle worker may be ended by the user, by a shutdown, or by a system that is short of memory.
    lasting = not finding.cause.passing and failure.status not in _FROM_OUTSIDE
    if on_gpu and lasting and blame is not Blame.CALLER:
        remedy = _DRIVER if finding.cause in _OF_THE_GPU else finding.remedy
        finding = replace(finding, remedy=f"{remedy} {_RETRY}".strip())
    return Verdict(blame, finding, lasting, lasting and on_gpu, suspect, mistake)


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
    activity = _ACTIVITY[failure.stage]
    place = f"on {job.provider} of the {job.pack.id} pack, while {activity}"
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


def _not_started(failure: Failure) -> Finding:
    status = "" if failure.status is None else f"It ended with {describe_exit(failure.status)}."
    reason = " ".join([failure.error or status or "It never answered.", *_last_lines(failure)[-1:]])
    remedy = "A frozen app must call ortdoctor.freeze_support() first. Where no process can start, use isolate=False."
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
