"""Whom a failure in a Session is to be blamed on, and whether it will last."""

from __future__ import annotations

import re
import sys

from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis import helpers
from ortdoctor.diagnosis.exits import describe_exit
from ortdoctor.diagnosis.helpers import OF_THE_MODEL, last_lines, quote, shortened
from ortdoctor.errors import FindingError
from ortdoctor.facts.proof import Ending, HelperOutcome, ProofStage
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.providers import provider_named
from ortdoctor.runtime.lookup import require_files
from ortdoctor.runtime.remedies import for_this_user
from ortdoctor.runtime.shortages import shortage
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.standalone.protection.engine import STARTING, Blame, Failure, Job, Judgement

_BAD_OPTION = re.compile(r"Unknown provider option|Failed to parse provider option|Invalid \w+ EP option")
_BAD_DEVICE = re.compile(r"Invalid device ID|invalid device ordinal|has no device \d")
_INVALID = re.compile("INVALID_(?:ARGUMENT|GRAPH)")
_ENDINGS = {"ProviderUnavailable": Ending.UNAVAILABLE, "NoDevice": Ending.NO_DEVICE}  # By the exception's name.
_CONTAINED = (Cause.OUT_OF_MEMORY, Cause.DEVICE_BUSY)
_RETRY = Action(Command.VALIDATE, purpose="To let the model try the GPU again")
_LOOK_AT_THE_MODEL = Action(Command.MODEL_CHECK, purpose="To look at the model")


def _of_the_runtime(finding: Finding, lasting: bool = False) -> Judgement:
    return Judgement(Blame.RUNTIME, finding.to_json(), finding.cause in _CONTAINED, lasting)


def judge(failure: Failure, job: Job) -> Judgement:
    on_gpu = job.provider != CPU_PROVIDER
    try:
        if failure.stage != "run":
            require_files(job.pack)
    except FindingError as damage:
        return _of_the_runtime(damage.finding, lasting=True)
    said = [quote(failure.error)] if failure.error else last_lines(failure.output)
    if finding := shortage(f"{failure.output}\n{failure.error}", *said):
        return _of_the_runtime(finding)
    if failure.stage in STARTING:
        return _of_the_runtime(_not_started(failure))
    if failure.incidental:
        return _of_the_runtime(_incident(failure, job))
    finding = _finding(failure, job)
    blame, mistake = _blame(failure, job, finding), _mistake(failure, job, finding)
    suspect = blame is Blame.UNKNOWN and (finding.cause is Cause.SHAPE_MISMATCH or bool(_INVALID.search(failure.error)))
    lasting = not finding.cause.passing
    if on_gpu and lasting and blame is not Blame.CALLER:
        finding = _with_retry(finding, job)
    to_record = finding.to_json() if lasting and on_gpu else None
    told = for_this_user(finding, on_gpu).to_json()
    return Judgement(blame, told, finding.cause in _CONTAINED, lasting, to_record, suspect, mistake)


def _blame(failure: Failure, job: Job, finding: Finding) -> Blame:
    if not failure.error or failure.stage == "import":
        return Blame.RUNTIME
    if failure.stage == "options" or finding.cause is Cause.MODEL_CORRUPT:
        return Blame.CALLER
    if (job.device is not None or "device_id" in job.provider_options) and _BAD_DEVICE.search(failure.error):
        return Blame.CALLER
    if finding.cause not in (*OF_THE_MODEL, Cause.SESSION_FAILED, Cause.RUN_FAILED):
        return Blame.RUNTIME
    if job.provider == CPU_PROVIDER or (job.provider_options and _BAD_OPTION.search(failure.error)):
        return Blame.CALLER
    return Blame.UNKNOWN


def _outcome(failure: Failure, job: Job) -> HelperOutcome:
    stage = ProofStage.SESSION if failure.stage == "options" else ProofStage(failure.stage)
    if failure.waited is not None:
        ending = Ending.HUNG
    elif failure.status is not None:
        ending = Ending.DIED
    else:
        ending = _ENDINGS.get(failure.error.partition(":")[0], Ending.RAISED)
    seen = failure.error, failure.output, failure.status
    return HelperOutcome(job.provider, stage, ending, failure.waited or 0, *seen, process="worker")


def _finding(failure: Failure, job: Job) -> Finding:
    finding = helpers.judge(_outcome(failure, job)).with_evidence(_place(job))
    if finding.cause is not Cause.HANG or failure.waited is None:
        return finding
    return finding.advising(
        "If the model needs longer, raise the timeout. If not, update the GPU's driver and restart."
    )


def _with_retry(finding: Finding, job: Job) -> Finding:
    """A log's advice for a fault in the GPU's work is to check the program's libraries, which here are proven."""
    groups = [group.component for group in provider_named(job.provider).library_groups]
    in_library = finding.component in groups and finding.cause not in (Cause.LIBRARY_MISSING, Cause.LIBRARY_CONFLICT)
    if in_library or finding.cause in (Cause.PROCESS_CRASH, Cause.ILLEGAL_MEMORY_ACCESS):
        return finding.advising("Update the GPU's driver.", _LOOK_AT_THE_MODEL, _RETRY)
    return finding.advising(finding.advice, *finding.actions, _RETRY)


def _place(job: Job) -> str:
    return f"on {job.provider} of the {job.pack.id} pack"


def _incident(failure: Failure, job: Job) -> Finding:
    evidence = (f"{_place(job)}, while {_outcome(failure, job).activity}", *last_lines(failure.output))
    if failure.status is None:
        summary = f"The worker process was paused from outside, and gave no answer within {failure.waited:g} s."
        return error(Cause.HANG, summary, *evidence, remedy="If it happens again, find what pauses it.")
    ending = f"ended with {describe_exit(failure.status)}" if failure.status else "ended, and its status was not kept"
    summary = f"The worker process {ending}. Nothing shows a fault of the GPU or the model."
    remedy = "If it happens again, find what ends it: another program, or the system when main memory runs out."
    return error(Cause.PROCESS_CRASH, summary, *evidence, remedy=remedy)


def _not_started(failure: Failure) -> Finding:
    ending = f"It ended with {describe_exit(failure.status)}." if failure.status else "It never answered."
    reason = " ".join([failure.error or ending, *last_lines(failure.output)[-1:]])
    remedy = "Try again. Where no process can start, the program must use isolate=False."
    if getattr(sys, "frozen", False) and failure.stage == "launch":
        remedy = "A frozen app must call ortdoctor.freeze_support() first."
    summary = f"The worker process could not be used. {reason}"
    return error(Cause.PROCESS_CRASH, summary, *last_lines(failure.output), remedy=remedy)


def _mistake(failure: Failure, job: Job, finding: Finding) -> str:
    """The message of the InputError for a model, option or input that ORT refused."""
    said = shortened(failure.error)
    if finding.cause is Cause.MODEL_CORRUPT:
        return f"Expected a whole ONNX model, and {job.model.describe()}. {finding.summary} ONNX Runtime says: {said}"
    lead = finding.summary if finding.cause in OF_THE_MODEL else ""
    refused = "these inputs" if failure.stage == "run" else "the model or its options"
    return f"{lead} ONNX Runtime refused {refused}: {said}".strip()
