"""Set-up, a retry or an import, and how it ended. The apps that the user agreed to move follow each of them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ortdoctor.facts.proof import ProofStage
from ortdoctor.findings import Cause, Severity
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.values import Fact, Offer, Outcome, Settings, Tone, Verdict
from ortdoctor.gui.wizard_values import AppMove
from ortdoctor.gui.worker.joint import ask_about, outcome_of, plans_of
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.offers import offer_of
from ortdoctor.gui.worker.plainly import has
from ortdoctor.present.setup import setup_report
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.workflows import offline
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.joint import JointResult, move_apps, set_up_jointly
from ortdoctor.workflows.outcome import PackProof, SetupResult
from ortdoctor.workflows.plan import SetupPlan
from ortdoctor.workflows.validate import validate

_NOT_A_PROOF = {
    Cause.DOWNLOAD_FAILED: say("The download did not finish"),
    Cause.DISK_FULL: say("There is not enough room"),
}


def set_up(line: Line, settings: Settings, agreed: Offer | None, moves: Sequence[AppMove] = ()) -> Outcome:
    """A download beyond what was `agreed` is put to the user, unless it is only the CPU pack."""
    options, apps = Options(**settings), plans_of(moves)
    known = {download.filename for download in agreed.downloads} if agreed else set()

    def consent(plan: SetupPlan) -> bool:
        if known.issuperset(archive.filename for archive in plan.archives):
            assert agreed
            due = {archive.filename for archive in (*plan.archives, *(one for app in apps for one in app.archives))}
            line.send("event", agreed._replace(downloads=tuple(row for row in agreed.downloads if row.filename in due)))
            return True
        offer = offer_of(plan)
        if allowed := plan.pack.id == CPU_PACK or bool(line.ask(offer)):
            line.send("event", offer)
        return allowed

    return _with_apps(set_up_jointly(options, apps, consent, partial(ask_about, line), line))


def prove_again(line: Line, settings: Settings, moves: Sequence[AppMove] = ()) -> Outcome:
    options = Options(**settings)
    return _then_apps(line, validate(options, line), options, moves)


def import_files(line: Line, settings: Settings, paths: list[str], moves: Sequence[AppMove] = ()) -> Outcome:
    options = Options(**settings)
    return _then_apps(line, offline.import_files([Path(path) for path in paths], options, line), options, moves)


def _then_apps(line: Line, result: SetupResult, options: Options, moves: Sequence[AppMove]) -> Outcome:
    return _with_apps(move_apps(result, options, plans_of(moves), partial(ask_about, line), line))


def _with_apps(result: JointResult) -> Outcome:
    on_gpu = result.setup.ok and result.setup.on_gpu
    return _outcome(result.setup)._replace(on_gpu=on_gpu, apps=tuple(map(outcome_of, result.apps)) if on_gpu else ())


def _outcome(result: SetupResult) -> Outcome:
    proof, failure, findings = result.proof, result.failure, result.findings
    report, fallback = setup_report(result), proof.pack.title if proof else None
    ended = partial(Outcome, report=report, fallback=fallback, blocks_every_pack=result.blocks_every_pack)
    if failure and not (result.ok and result.on_gpu):
        verdict, stage = _failed(failure, proof), failure.record.stage.value
        facts = (Fact(say("Tested"), failure.pack.title),)
        return ended(verdict, findings=result.failure_first, facts=facts, failed_pack=failure.pack.id, stage=stage)
    if not result.ok or proof is None or any(finding.cause is Cause.NOT_SET_UP for finding in findings):
        headline = _NOT_A_PROOF.get(findings[0].cause, "") if findings else ""
        if result.model:
            headline = say("The test passed, but this model does not run")
        text = say("Nothing that worked before was changed.")
        return ended(Verdict(Tone.BAD, headline or say("Set-up did not finish"), text), findings=findings)
    verdict = _ready(proof, troubled=has(findings, Severity.WARNING))
    stage = ProofStage.COMPARE.value
    return ended(verdict, findings=findings, facts=_installed(proof, result.home), succeeded=True, stage=stage)


def _installed(proof: PackProof, home: Path) -> tuple[Fact, ...]:
    version = proof.record.ort_version or proof.pack.ort_version
    return (
        Fact(say("Pack"), say("{pack}, with ONNX Runtime {version}", pack=proof.pack.title, version=version)),
        Fact(say("Installed in"), str(home), say("For you alone. Your system is as it was.")),
    )


def _failed(failure: PackProof, stand_in: PackProof | None) -> Verdict:
    if stand_in and stand_in.on_gpu:
        text = say("It did not pass its test. Models run on {pack} for now, which did.", pack=stand_in.pack.title)
        return Verdict(Tone.BAD, say("{pack} is not working", pack=failure.pack.title), text)
    meanwhile = say("Models run on the CPU for now, which did pass.") if stand_in else ""
    headline = say("Your {device} is not working yet", device=failure.kind.value)
    if failure.pack.id == CPU_PACK:
        headline = say("Models cannot run on this computer yet")
    return Verdict(Tone.BAD, headline, joined(say("It did not pass its test."), meanwhile))


def _ready(proof: PackProof, *, troubled: bool) -> Verdict:
    if proof.on_gpu:
        text = say("A test model ran on your {device} and gave the right answers.", device=proof.device or proof.kind)
        return Verdict(Tone.GOOD, say("Your {device} is ready", device=proof.kind.value), text)
    text = say("A test model ran on the CPU and gave the right answers. No GPU is in use.")
    return Verdict(Tone.WARNING if troubled else Tone.NOTE, say("Ready, on the CPU"), text)
