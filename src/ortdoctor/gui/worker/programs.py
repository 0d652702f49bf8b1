"""Starting the user's app, and watching it."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.errors import Cancelled, InputError
from ortdoctor.facts.apps import FIXES
from ortdoctor.facts.observation import Arrangement
from ortdoctor.facts.starting import Keys, Printed, StartCommand
from ortdoctor.findings import Finding, Severity
from ortdoctor.gui.phrases import say
from ortdoctor.gui.run_values import RunEnding, StartChoices, StartRequest
from ortdoctor.gui.values import Fact, Question, Tone, Verdict
from ortdoctor.gui.worker import run_words
from ortdoctor.gui.worker.line import Line
from ortdoctor.present import watch as present
from ortdoctor.workflows.app_start import AppToStart, Runnable, allow_to_run, save_shortcut
from ortdoctor.workflows.run import NeedsSetup
from ortdoctor.workflows.run_logged import LoggedRun, Prospect, run_logged


def run_app(line: Line, request: StartRequest) -> RunEnding | StartChoices:
    """While it runs, the events are `Live` and `Printed`, and the window may send `Keys` unasked."""
    action = request.action
    app = AppToStart(Path(request.path) if request.path else Path.home())
    start = app.start if request.path else StartCommand(action.program if action else ())
    if start is None:
        return _choices(app)

    def show(news: Printed | Prospect) -> None:
        line.send("event", news if isinstance(news, Printed) else run_words.live(request.name, news))

    def pressed() -> Keys | None:
        keys = line.unasked()
        return keys if isinstance(keys, Keys) else None

    try:
        ready = app.runnable(start)
        _ask_to_allow(line, ready)
    except InputError as failure:
        if not request.path:
            raise
        return _choices(app, str(failure))
    try:
        return _ending(request, app, run_logged(ready, _wanted(action), line, pressed, show), ready)
    except NeedsSetup as need:
        title = say("{app} needs GPU support of its own", app=request.name)
        return RunEnding(Verdict(Tone.WARNING, title), findings=(need.finding,))


def _wanted(action: Action | None) -> Arrangement | None:
    if action is None or action.command is not Command.RUN:
        return None
    return Arrangement(None, action.pack, action.native, action.prefer_gpu, action.fallback)


def _ask_to_allow(line: Line, ready: Runnable) -> None:
    program = ready.command[0]
    if not os.access(program, os.X_OK):
        title = say("Allow {file} to run?", file=os.path.basename(program))
        text = say("It is not marked as a program. That often happens to files that came in a zip file.")
        answer = line.ask(Question(title, text, say("Allow and start")))
        if isinstance(answer, Keys) or not answer:
            raise Cancelled
        allow_to_run(program)


def _ending(request: StartRequest, app: AppToStart, ran: LoggedRun, ready: Runnable) -> RunEnding:
    account = ran.account
    verdict = run_words.ending(request.name, account, ran.gpus)
    has_failed, is_unclear = verdict.state is Tone.BAD, verdict.state is Tone.NOTE
    findings = [_for_the_window(finding, app if request.path else None) for finding in account.findings]
    findings = [found for found in findings if found.severity is not Severity.INFO or (is_unclear and found.actions)]
    cure = next((action for finding in findings for action in finding.actions if action.command in FIXES), None)
    facts = (
        Fact(say("Command"), words.command(*ready.command), present.ending(account) or ""),
        Fact(say("Started in"), str(ready.folder)),
        *(Fact(say("Model"), name, place) for name, place in present.use_lines(account)),
        *(Fact(say("Runtime"), runtime, ran.launch.note) for runtime in present.runtime_lines(account)),
        *(Fact(say("Not seen"), sentence) for sentence in account.observation.outside.blind_spots),
        Fact(say("Its output"), str(ran.log)),
    )
    folded = not has_failed and (cure is not None or verdict.state is Tone.GOOD)
    return RunEnding(verdict, run_words.model_rows(account), cure if folded else None, tuple(findings), folded, facts)


def _for_the_window(finding: Finding, app: AppToStart | None) -> Finding:
    """A fix is for the app as it is remembered, with its start script. Captured inputs are of use at a terminal."""

    def aimed(action: Action) -> Action:
        is_its_own = action.command in (*FIXES, Command.CHECK) and app and app.is_named_by(action.target or "")
        return replace(action, target=str(app.path)) if app and is_its_own else action

    return finding.advising(finding.advice, *(aimed(action) for action in finding.actions if not action.capture))


def start_choices(line: Line, path: str) -> StartChoices:
    return _choices(AppToStart(Path(path)))


def _choices(app: AppToStart, trouble: str = "") -> StartChoices:
    offered = tuple(map(app.written, app.ways.offered))
    current = app.written(app.start) if app.start else next(iter(offered), ("", str(app.folder)))
    return StartChoices(offered, current, trouble)


def make_shortcut(line: Line, path: str, name: str, menu: bool) -> str:
    file = save_shortcut(Path(path), name, menu=menu)
    if menu:
        return say("{app} is now in your menu of apps.", app=name)
    return say("The shortcut “{file}” is now on your desktop.", file=file.stem)


def choose_start(line: Line, path: str, command: str, folder: str) -> None:
    AppToStart(Path(path)).choose(command, folder)
