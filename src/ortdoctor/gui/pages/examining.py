"""A page that is given something, examines it with a runner of its own, and shows the result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Concatenate

from PySide6.QtWidgets import QWidget

from ortdoctor.actions import Action
from ortdoctor.gui.activity import Activity
from ortdoctor.gui.buttons import CURES, ActionButton
from ortdoctor.gui.cards import cards
from ortdoctor.gui.chain_view import ChainView
from ortdoctor.gui.jobs import Arguments, JobFailure, JobRunner
from ortdoctor.gui.pages.page import Host, Page
from ortdoctor.gui.parts import (
    Banner,
    Card,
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
from ortdoctor.gui.performing import page_of
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import Fact, Result, Tone, Verdict
from ortdoctor.gui.worker.line import Line


class DropZone(Card):
    """It only says where to drop: the whole window takes drops."""

    def __init__(self, invitation: str, examples: str, take: Callable[[str], object], *buttons: QWidget) -> None:
        super().__init__()
        self.subject = ""
        self.again = button(say("Check again"), lambda: take(self.subject))
        self._text, self._examples = Text(invitation, "heading"), Text(examples, "muted")
        layout = row(column(None, self._text, self._examples, None, gap=6), self.again, *buttons, grow=0)
        self.lay_out(layout, (22, 14, 16, 14), "drop")
        self.setMinimumHeight(170)
        self.again.hide()

    def name(self, subject: str) -> None:
        self.subject = subject
        self._text.setText(subject)
        self.again.show()
        restyle(self._text, "role", "")
        self._examples.hide()
        self.setMinimumHeight(0)


class ExaminingPage(Page):
    title = ""
    folds_facts = False

    def __init__(self, window: Host) -> None:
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

    def _aimed(self, action: Action) -> Action:
        """One of this page's commands that names no target is about what the page has examined."""
        if self.result and not action.target and page_of(action.command) == self.title:
            return replace(action, target=self.result.subject or None)
        return action

    def _button_for(self, action: Action) -> ActionButton | None:
        return self.main.button_for(self._aimed(action))

    def _banner_buttons(self, result: Result) -> list[QWidget]:
        on_cards = [self._aimed(action).arguments for finding in result.findings for action in finding.actions]
        buttons: list[QWidget] = []
        for action in map(self._aimed, result.actions):
            if action.arguments not in on_cards and (offered := self._button_for(action)):
                buttons.append(button(offered.text, offered.press, "primary" if action.command in CURES else ""))
        return buttons

    def show_result(self, result: Result) -> None:
        self.result = result
        buttons = self._banner_buttons(result)
        if result.report:
            buttons.insert(
                0, button(say("Copy report"), lambda: self.main.copy(result.report), name=say("Copy this report"))
            )
        items: list[Item] = [Banner(result.verdict, *buttons), *self._under_the_banner()]
        if result.chain:
            items.append(ChainView(result.chain))
        if result.findings:
            items.append(cards(result.findings, self._button_for))
        if result.facts and self.folds_facts:
            items.append(Fold(say("Details"), lambda: frame(fact_table(self._facts(result)))))
        elif result.facts:
            items.append(frame(fact_table(result.facts)))
        self.results.fill(*items)

    def _under_the_banner(self) -> list[Item]:
        return []

    def _facts(self, result: Result) -> tuple[Fact, ...]:
        return result.facts

    def _fail(self, failure: JobFailure) -> None:
        if failure.cancelled:
            if self.result:
                self.show_result(self.result)
            return
        findings = (failure.finding,) if failure.finding else ()
        verdict = Verdict(Tone.BAD, say("That did not work"), "" if findings else failure.text)
        before = self.result or Result(verdict)
        self.show_result(Result(verdict, findings, actions=before.actions, subject=before.subject))
