"""Set-up, a retry or an import, and how it ended."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ortdoctor.diagnosis.fit import FAILS_EVERY_PACK
from ortdoctor.errors import FindingError
from ortdoctor.facts.proof import ProofStage
from ortdoctor.findings import Cause, Report, Severity, by_importance
from ortdoctor.gui.values import Fact, Offer, Outcome, Question, Settings, Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.offers import offer_of
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.workflows import offline
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.plan import SetupPlan
from ortdoctor.workflows.setup import setup
from ortdoctor.workflows.status import Status, status
from ortdoctor.workflows.validate import validate

_NOT_A_PROOF = {
    Cause.DOWNLOAD_FAILED: "The download did not finish",
    Cause.DISK_FULL: "There is not enough room",
}


def set_up(line: Line, settings: Settings, agreed: Offer | None) -> Outcome:
    """A download beyond what was `agreed` is put to the user, unless it is only the CPU pack."""
    options = Options(**settings)
    known = {download.filename for download in agreed.downloads} if agreed else set()

    def consent(plan: SetupPlan) -> bool:
        offer = offer_of(plan)
        covered = plan.pack.id == CPU_PACK or known.issuperset(archive.filename for archive in plan.archives)
        if allowed := covered or bool(line.ask(offer)):
            line.send("event", offer)
        return allowed

    def choose_gpu(names: Sequence[str]) -> int:
        text = "More than one passed the test. Which should run your models?"
        return int(line.ask(Question("Choose a GPU", text, "Use this GPU", choices=tuple(names))))

    return _outcome(setup(options, consent, line, choose_gpu, afresh=True), options)


def prove_again(line: Line, settings: Settings) -> Outcome:
    options = Options(**settings)
    return _outcome(validate(options, line), options)


def import_files(line: Line, settings: Settings, paths: list[str]) -> Outcome:
    options = Options(**settings)
    return _outcome(offline.import_files([Path(path) for path in paths], options, line), options)


def _outcome(report: Report, options: Options) -> Outcome:
    try:
        now = status(replace(options, pack=None))
    except FindingError as failure:
        findings = report.findings or (failure.finding,)
        return Outcome(Verdict(Tone.BAD, "Set-up did not finish"), report, findings)
    active = now.active.recipe.spec if now.active else None
    fallback = active.title if active and now.proof and now.proof.passed else None
    told = {finding.summary for finding in report.findings}
    failure_told = now.failure if now.failure and now.failure.findings[0].summary in told else None
    if failure_told and not (report.ok and now.on_gpu):
        title = Context(options).spec(failure_told.pack).title
        text = f"{title} did not pass its test."
        if fallback:
            text += f" Models run on {'the CPU' if fallback == 'CPU' else fallback} for now, which is proven to work."
        headline = "The runtime does not work" if failure_told.pack == CPU_PACK else "Your GPU is not working yet"
        verdict = Verdict(Tone.BAD, f"{title} is not working" if now.on_gpu else headline, text)
        summaries = {finding.summary for finding in failure_told.findings}
        findings = (*failure_told.findings, *(one for one in report.findings if one.summary not in summaries))
        return Outcome(
            verdict, report, findings, failed_pack=failure_told.pack, fallback=fallback, stage=failure_told.stage.value
        )
    findings = report.findings
    if not report.ok or fallback is None or any(one.cause is Cause.NOT_SET_UP for one in findings):
        headline = _NOT_A_PROOF.get(findings[0].cause, "") if findings else ""
        if "model" in report.details:
            headline = "The runtime works, but not with this model"
        verdict = Verdict(Tone.BAD, headline or "Set-up did not finish", "Nothing that worked before was changed.")
        blocked = bool(findings) and findings[0].cause in FAILS_EVERY_PACK
        return Outcome(verdict, report, findings, fallback=fallback, blocks_every_pack=blocked)
    if now.on_gpu:
        verdict = Verdict(
            Tone.GOOD, "Your GPU is ready", f"A test model ran on {the_gpu(now)} and gave the right answers."
        )
    else:
        troubled = any(finding.severity is Severity.WARNING for finding in findings)
        text = "A test model ran on the processor and gave the right answers. No GPU is in use."
        verdict = Verdict(Tone.WARNING if troubled else Tone.NOTE, "Ready, on the CPU", text)
    return Outcome(
        verdict,
        report,
        by_importance(findings),
        _facts(now),
        succeeded=True,
        fallback=fallback,
        stage=ProofStage.COMPARE.value,
    )


def the_gpu(now: Status) -> str:
    return f"your {now.gpu}" if now.gpu else "your GPU"


def _facts(now: Status) -> tuple[Fact, ...]:
    assert now.active and now.proof
    spec = now.active.recipe.spec
    return (
        Fact("Runtime", f"{spec.title}, with ONNX Runtime {now.proof.ort_version or spec.ort_version}"),
        Fact("Installed in", str(now.active.folder.parent.parent), "For you alone. Your system is as it was."),
    )
