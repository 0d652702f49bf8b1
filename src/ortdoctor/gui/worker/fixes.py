"""Checking an app, fixing it, and undoing that."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from ortdoctor import words
from ortdoctor.facts.apps import FIXES, AppState
from ortdoctor.facts.next_move import NextMove
from ortdoctor.findings import Cause, Finding, by_importance
from ortdoctor.gui.app_values import AppNews
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.values import Fact, Question, Result, Tone, Verdict
from ortdoctor.gui.worker.app_rows import listing
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.plainly import PlainProgress, grave, links_to, one_line
from ortdoctor.present.bug_report import markdown
from ortdoctor.present.chain import chain_of_target
from ortdoctor.present.checklist import without_asides
from ortdoctor.present.checks import describe
from ortdoctor.present.verdicts import condition
from ortdoctor.workflows import fix
from ortdoctor.workflows.app_changes import AppToChange, listed_app
from ortdoctor.workflows.check import check
from ortdoctor.workflows.check_result import CheckResult
from ortdoctor.workflows.report import report_of

_UNCHANGED = say("Nothing was changed.")


def check_app(line: Line, path: str, static: bool) -> AppNews:
    return _news(line, path, check(path, static=static, progress=PlainProgress(line)))


def fix_app(line: Line, path: str, move: NextMove) -> AppNews:
    app = AppToChange(path, PlainProgress(line))
    fixed = app.make(move, lambda plan, aim: bool(line.ask(_consent(plan, app.name, aim))))
    checked, name = fixed.check, app.name
    if not fixed.changed:
        told = say("{app} was left as it was.", app=name)
    elif checked.ready:
        told = say("{app} can use your {kind} now. Start it to see that it does.", app=name, kind=_kind(checked))
    else:
        told = say("{app} was changed, but may not use the GPU yet.", app=name)
    news = _news(line, path, checked, say("The fix was made.") if fixed.changed else _UNCHANGED)
    needs_reading = not (fixed.changed and checked.ready)
    return news._replace(message=told, findings=grave(checked.findings), needs_reading=needs_reading)


def _consent(plan: fix.FixPlan, name: str, aim: fix.Aim) -> Question:
    if aim is fix.Aim.MEND:
        title, accept, with_licences = say("Fix {app}?", app=name), say("Fix"), say("Accept and fix")
        what = say("This adds or replaces files in the app's folder, to mend what is wrong with it.")
    else:
        title, accept = say("Move {app} to the GPU?", app=name), say("Move to GPU")
        with_licences, what = say("Accept and move"), say("This puts GPU support into the app's folder.")
    if aim is fix.Aim.PREFER_GPU:
        what = say("This changes files in the app's folder, so that it gets the GPU even where it does not ask for it.")
    cost = say("It downloads {size}.", size=words.size(plan.download_bytes))
    disk = say("It takes about {size} on disk.", size=words.size(plan.disk_bytes)) if plan.disk_bytes else ""
    lines = (
        what,
        joined(cost if plan.archives else say("Nothing is downloaded."), disk),
        say("The app is tested afterwards, and you can undo the change at any time."),
        say("There is something more to know of this app: see Details.") if grave(plan.notes) else "",
        say("The download comes under these licences:") if plan.licences else "",
    )
    steps = (f"{number}. {step}" for number, step in enumerate(plan.steps, 1))
    return Question(
        title,
        joined(*lines, between="\n\n"),
        with_licences if plan.licences else accept,
        licences=links_to(plan.licences),
        details=(say("In {folder}:", folder=str(plan.target)), *steps, *map(one_line, plan.notes)),
    )


def undo_fix(line: Line, path: str) -> AppNews:
    def consent(steps: Sequence[str]) -> bool:
        text = say("The app's files go back to how they were before its last fix. It may then run on the CPU again.")
        details = (say("That fix was made with these steps, which are now taken back:"), *(f"• {one}" for one in steps))
        return bool(line.ask(Question(say("Undo the fix of {app}?", app=app.name), text, say("Undo"), details=details)))

    progress = PlainProgress(line)
    app = AppToChange(path, progress)
    undone = app.undo(consent)
    after = check(path, static=True, progress=progress).adding(*undone.findings)
    happened = say("The fix of {app} was undone.", app=app.name) if undone.changed else _UNCHANGED
    return _news(line, path, after, happened)._replace(message=happened, findings=grave(undone.findings))


def _kind(checked: CheckResult) -> str:
    return str(checked.device_kind or "GPU")


def _news(line: Line, path: str, checked: CheckResult, happened: str = "") -> AppNews:
    app = listed_app(path)
    path = str(app.path) if app else path
    survey, target = checked.survey, checked.target
    links = chain_of_target(survey, target, checked.proof, checked.findings, checked.device_kind) if target else ()
    verdict, findings = _verdict(checked), tuple(without_asides(checked.findings))
    if app and (refusal := app.prospects.refusal):
        findings = _with_refusal(findings, refusal)
        if app.condition.state is AppState.ON_CPU:
            verdict = _unmoved(refusal)
    verdict = verdict._replace(text=joined(verdict.text, happened))
    facts, report = tuple(Fact(*pair) for pair in describe(checked)), markdown(report_of(checked))
    return AppNews(listing(line), paths=(path,), result=Result(verdict, findings, facts, links, path, report))


def _with_refusal(findings: Sequence[Finding], refusal: Finding) -> tuple[Finding, ...]:
    """A check offers its fix freely, and does not know that it has been tried."""
    is_found_again = refusal.cause is not Cause.GPU_NOT_USED and any(one.cause is refusal.cause for one in findings)
    told = findings if is_found_again else (refusal, *findings)
    return by_importance(reduce(Finding.without, FIXES, finding) for finding in told)


def _unmoved(refusal: Finding) -> Verdict:
    if refusal.cause is Cause.GPU_NOT_USED:
        return Verdict(Tone.WARNING, say("It cannot be moved to the GPU"), say("It still works on the CPU."))
    text = say("Once the fault below is put right, forget the app and add it again, to have another try.")
    return Verdict(Tone.WARNING, say("It failed its test on the GPU"), text)


def _verdict(checked: CheckResult) -> Verdict:
    passed, kind = checked.proof is not None and checked.proof.passed, _kind(checked)
    all_the_same = say("A test model ran on the GPU all the same.")
    if count := len(checked.faults):
        title = say("One problem was found") if count == 1 else say("{count} problems were found", count=count)
        return Verdict(Tone.BAD, title)
    if only := condition(checked):
        return Verdict(Tone.WARNING, say("It can run on your {kind} {only}", kind=kind, only=only))
    if script := checked.held_back_by:
        return Verdict(Tone.WARNING, say("{script} keeps it on the CPU", script=script), all_the_same)
    if checked.on_gpu and not checked.ready:
        return Verdict(Tone.WARNING, say("A part of it stays on the CPU"), all_the_same)
    if checked.on_gpu:
        asks = "" if checked.prefers_gpu else say("The app itself still has to ask for the GPU.")
        text = joined(say("A test model gave the right answers there."), asks)
        return Verdict(Tone.GOOD, say("It can run on your {kind}", kind=kind), text)
    if passed:
        return Verdict(Tone.NOTE, say("It can run on the CPU"), say("A test model ran, but not on a GPU."))
    if checked.target and checked.target.build is None:
        text = say("The part that runs its models could not be read.")
        return Verdict(Tone.NOTE, say("Nothing is known of it"), text)
    return Verdict(Tone.NOTE, say("Nothing in its files is broken"), say("They were only read, and no test was run."))
