"""Names the cause when a process that was to run a model fails: a proof's, a Session's or a model command's."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.exits import describe_exit, exit_finding
from ortdoctor.diagnosis.logs import explain_text
from ortdoctor.facts.machine import Device, Survey
from ortdoctor.facts.proof import Ending, HelperOutcome, Proof, ProofStage
from ortdoctor.findings import Cause, Component, Finding, error
from ortdoctor.providers import provider_named
from ortdoctor.providers.pages import page_of_device
from ortdoctor.redact import redact

OF_THE_MODEL = (Cause.MODEL_CORRUPT, Cause.MODEL_UNSUPPORTED, Cause.SHAPE_MISMATCH, Cause.EMPTY_TENSOR)
UNRECOGNISED = (Cause.PROVIDER_LOAD_FAILED, Cause.SESSION_FAILED, Cause.RUN_FAILED)  # No rule gives these.
AFTER_A_HANG = "Restart the computer and update the GPU's driver. A first run on a new GPU can be slow."
MORE_TIME = "--timeout allows more time."
_LONGEST_QUOTE = 600
_FAILED_AT = {
    ProofStage.SESSION: (Cause.SESSION_FAILED, "A session could not be created on {}."),
    ProofStage.RUN: (Cause.RUN_FAILED, "The session was created on {}, but the model failed to run."),
}
_BEFORE_THE_DRIVER = (ProofStage.LIBRARIES, ProofStage.IMPORT)
_NOT_LOADED = (Cause.PROVIDER_LOAD_FAILED, "{} could not be loaded.")


def judge(outcome: HelperOutcome, survey: Survey | None = None, device: Device | None = None) -> Finding:
    """The root cause, for a helper that gave no answer.

    With the `survey`, a fault of the driver or the GPU is named from what was measured: the same error text can
    stand for an old driver and for none.
    """
    finding = _by_ending(outcome, survey, device) or _by_message(outcome, survey) or _unrecognised(outcome)
    if survey and _may_be_the_drivers(finding, outcome):
        finding = finding.with_page(page_of_device(survey, device))
    return replace(finding, component=finding.component or outcome.stage.component)


def _may_be_the_drivers(finding: Finding, outcome: HelperOutcome) -> bool:
    """Whether its advice is to install a driver, whose maker the message does not tell."""
    provider = provider_named(outcome.provider)
    if finding.page or provider.on_cpu or outcome.stage in _BEFORE_THE_DRIVER:
        return False
    if finding.component == Component.DRIVER:
        return provider.through_graphics_api
    return finding.cause in (Cause.HANG, Cause.DEVICE_LOST, *UNRECOGNISED)


def _by_ending(outcome: HelperOutcome, survey: Survey | None, device: Device | None) -> Finding | None:
    """For the endings that tell more than any message."""
    provider, reason = outcome.provider, quote(outcome.error.partition(": ")[2])
    if outcome.ending is Ending.HUNG:
        summary = f"There was no answer within {outcome.seconds:g} seconds, while {outcome.activity}."
        remedy = AFTER_A_HANG
        if provider_named(provider).on_cpu:
            remedy = "A busy computer or a virus scanner can make the first start slow. Close other programs."
        evidence = (f"the {outcome.process} process was ended", *last_lines(outcome.output))
        return error(Cause.HANG, summary, *evidence, remedy=remedy, at_terminal=MORE_TIME)
    if outcome.ending is Ending.UNAVAILABLE and outcome.stage is ProofStage.PROVIDER:
        remedy = "Library paths cannot bring it back: install a build that has this provider."
        return error(Cause.PACKAGE_CONFLICT, f"This ONNX Runtime does not expose {provider}.", reason, remedy=remedy)
    if outcome.ending is Ending.NO_DEVICE:
        return provider_named(provider).packs.offers_no_device(survey, device, reason, *last_lines(outcome.output))
    return None


def _by_message(outcome: HelperOutcome, survey: Survey | None) -> Finding | None:
    """What it printed counts too: where ORT may not fall back to the CPU, its exception says no more than that."""
    said = explain_text(f"{outcome.output}\n{outcome.error}")
    if isinstance(outcome, Proof):  # Every provider can run the probe, so a refusal of it is a fault of the runtime.
        said = [finding for finding in said if finding.cause is not Cause.MODEL_UNSUPPORTED]
    finding = next((finding for finding in said if finding.is_error), None)
    if outcome.ending is Ending.DIED:
        ending = f"{outcome.process} process ended with {describe_exit(outcome.status or 0)} while {outcome.activity}"
        if finding and finding.cause is not Cause.PROCESS_CRASH:
            return finding.with_evidence(f"the {ending}")
        death = replace(exit_finding(outcome.status or 0), summary=f"The {ending}.")
        return death.with_evidence(*last_lines(outcome.output))
    if finding and survey:
        finding = provider_named(outcome.provider).packs.measured(finding, survey, outcome.libraries)
    return finding and finding.with_evidence(_place(outcome))


def _unrecognised(outcome: HelperOutcome) -> Finding:
    dropped = outcome.ending is Ending.UNAVAILABLE
    cause, summary = _NOT_LOADED if dropped else _FAILED_AT.get(outcome.stage, _NOT_LOADED)
    remedy = "Update the GPU's driver."
    # A driver has no part in the CPU's work, nor in starting ONNX Runtime.
    if provider_named(outcome.provider).on_cpu or outcome.stage in _BEFORE_THE_DRIVER:
        remedy = "The message above may name a damaged file, or one that security software or a mount option blocks."
    evidence = (quote(outcome.error), *last_lines(outcome.output), _place(outcome))
    action = Action(Command.REPORT, purpose="If it happens again, to write what a maintainer needs")
    return error(cause, summary.format(outcome.provider), *evidence, remedy=remedy, action=action)


def _place(outcome: HelperOutcome) -> str:
    return f"this happened while {outcome.activity}"


def last_lines(output: str) -> list[str]:
    return [quote(line) for line in [line for line in output.splitlines() if line.strip()][-3:]]


def quote(text: str) -> str:
    return shortened(redact(text))


def shortened(text: str) -> str:
    """ORT puts a C++ signature before the reason, so a long message keeps both of its ends."""
    text, half = " ".join(text.split()), _LONGEST_QUOTE // 2
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:half]} ... {text[-half:]}"
