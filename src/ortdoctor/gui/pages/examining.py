"""A page that is given something, examines it with a runner of its own, and shows the result."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate

from PySide6.QtWidgets import QFrame, QWidget

from ortdoctor.gui.activity import Activity
from ortdoctor.gui.cards import Actions, cards
from ortdoctor.gui.chain_view import ChainView
from ortdoctor.gui.jobs import Arguments, JobFailure, JobRunner
from ortdoctor.gui.pages.page import Page
from ortdoctor.gui.parts import (
    Banner,
    Evidence,
    Fold,
    Item,
    Slot,
    Text,
    button,
    column,
    fact_table,
    frame,
    restyle,
    row,
)
from ortdoctor.gui.remedies import ACTIONS, in_window_words
from ortdoctor.gui.values import Result, Tone, Verdict

if TYPE_CHECKING:
    from ortdoctor.gui.window import MainWindow
    from ortdoctor.gui.worker.line import Line


class DropZone(QFrame):
    """It only says where to drop: the whole window takes drops."""

    def __init__(self, invitation: str, examples: str, *buttons: QWidget) -> None:
        super().__init__()
        self._text, self._examples = Text(invitation, "heading"), Text(examples, "muted")
        layout = row(column(None, self._text, self._examples, None, gap=6), *buttons, grow=0)
        layout.setContentsMargins(22, 14, 16, 14)
        self.setLayout(layout)
        self.setProperty("role", "drop")
        self.setMinimumHeight(170)

    def name(self, subject: str) -> None:
        self._text.setText(subject)
        restyle(self._text, "role", "")
        self._examples.hide()
        self.setMinimumHeight(0)


class ExaminingPage(Page):
    title = ""
    folds_facts = False

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.runner = JobRunner(self)
        self.runner.failed.connect(self._fail)
        self.activity, self.results = Activity(self.runner), Slot()
        self.result: Result | None = None

    def examine(
        self,
        doing: str,
        task: Callable[Concatenate[Line, Arguments], Result],
        *arguments: Arguments.args,
        **more: Arguments.kwargs,
    ) -> None:
        self.results.fill()
        self.runner.start(self.show_result, task, *arguments, **more)
        self.activity.begin(doing)

    def own_actions(self) -> Actions:
        """What this page can do to its subject, by the keys of `ACTIONS`."""
        return {}

    def show_result(self, result: Result) -> None:
        self.result = result
        own = {name: action for name, action in self.own_actions().items() if name in result.offers}
        main = next((name for name in ("fix", "model repair", "setup") if name in own), None)
        on_cards = {name for finding in result.findings for name in in_window_words(finding.remedy)[1][:1]}
        buttons = [button(ACTIONS[name], own[name], "primary" * (name == main)) for name in own if name not in on_cards]
        if result.report:
            buttons.insert(0, button("Copy report", lambda: self.main.copy(result.report), name="Copy this report"))
        actions = {**self.main.actions_on(self.title), **own}
        items: list[Item] = [Banner(result.verdict, *buttons)]
        items += [ChainView(result.chain)] if result.chain else []
        items += [cards(result.findings, actions)] if result.findings else []
        items += [Evidence([result.output], "The program's output")] if result.output else []
        if result.facts and self.folds_facts:
            items.append(Fold("Details", lambda: frame(fact_table(result.facts))))
        elif result.facts:
            items.append(frame(fact_table(result.facts)))
        self.results.fill(*items)

    def _fail(self, failure: JobFailure) -> None:
        if failure.cancelled:
            if self.result:
                self.show_result(self.result)
            return
        findings = (failure.finding,) if failure.finding else ()
        verdict = Verdict(Tone.BAD, "That did not work", "" if findings else in_window_words(failure.text)[0])
        before = self.result or Result(verdict)
        self.show_result(Result(verdict, findings, offers=before.offers, subject=before.subject))
