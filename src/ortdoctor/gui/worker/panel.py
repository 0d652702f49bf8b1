"""How an author's app stands with the GPU, for `StatusPanel`."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.findings import Finding, Severity, errors_among
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import PanelState, Settings, Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.plainly import grave
from ortdoctor.present.setup import setup_report
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.readiness import Readiness, readiness_of_app
from ortdoctor.workflows.validate import validate


def look(line: Line, settings: Settings, app: str) -> PanelState:
    options = Options(**settings)
    now = readiness_of_app(options, line)
    lacks_its_pack = now.active is None or options.pack not in (None, now.active.id)
    troubles = grave(now.findings)
    on_gpu = now.on_gpu and not lacks_its_pack
    return PanelState(
        _verdict(now, app, troubles, lacks_its_pack=lacks_its_pack),
        troubles,
        on_gpu=on_gpu,
        can_validate=bool(now.failure or (now.active and not lacks_its_pack)),
        wants_setup=not (on_gpu or now.stale),
    )


def retry(line: Line, settings: Settings, app: str) -> PanelState:
    result = validate(Options(**settings), line)
    state = look(line, settings, app)._replace(report=setup_report(result))
    errors = errors_among(result.findings)
    stored = {replace(finding, severity=Severity.ERROR) for finding in state.findings}
    if unstored := tuple(finding for finding in errors if finding not in stored):  # As when the app's model fails.
        return state._replace(verdict=Verdict(Tone.BAD, say("The test did not pass")), findings=unstored, on_gpu=False)
    return state


def _verdict(now: Readiness, app: str, troubles: tuple[Finding, ...], *, lacks_its_pack: bool) -> Verdict:
    if now.errors:
        return Verdict(Tone.BAD, say("{app} cannot run its models", app=app))
    if now.active is None or (lacks_its_pack and now.on_gpu and not now.failure):
        return Verdict(Tone.NOTE, say("{app} is not set up yet", app=app), say("Set-up fetches what your GPU needs."))
    if now.stale:
        return Verdict(Tone.WARNING, say("A new test is needed"), say("Something has changed since the last one."))
    if lacks_its_pack and now.on_gpu:
        return Verdict(Tone.WARNING, say("{app} cannot use your GPU", app=app), say("Your GPU did not pass its test."))
    if now.on_gpu and now.proof:
        title = say("{app} can use your {gpu}", app=app, gpu=now.proof.device or now.proof.kind)
        if troubles:
            return Verdict(Tone.WARNING, title, say("It passed its test, but there has been a problem."))
        return Verdict(Tone.GOOD, title, say("A test model ran on it and gave the right answers."))
    return Verdict(Tone.WARNING if troubles else Tone.NOTE, say("{app} uses the CPU", app=app), _why_the_cpu(now))


def _why_the_cpu(now: Readiness) -> str:
    if now.failure:
        return say("Your GPU did not pass its test.")
    return say("Your GPU is not set up.") if now.survey.real_gpus else say("No GPU was found.")
