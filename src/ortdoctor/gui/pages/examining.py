"""A page that is given something, examines it with a runner of its own, and shows the result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from ortdoctor.actions import Action
from ortdoctor.gui.activity import Activity
from ortdoctor.gui.buttons import CURES, ActionButton
from ortdoctor.gui.cards import cards
from ortdoctor.gui.chain_view import ChainView
from ortdoctor.gui.pages.page import Host, Page
from ortdoctor.gui.parts import Banner, Card, Item, Slot, Text, button, column, fact_table, frame, restyle, row
from ortdoctor.gui.performing import page_of
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import Fact, JobFailure, Result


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

    def __init__(self, window: Host) -> None:
        super().__init__(window)
        self.activity, self.results = Activity(self._fail), Slot()
        self.result: Result | None = None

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
        items: list[Item] = [Banner(result.verdict, *self._banner_buttons(result)), *self._under_the_banner()]
        if result.chain:
            items.append(ChainView(result.chain))
        if result.findings:
            items.append(cards(result.findings, self._button_for))
        if result.facts:
            items.append(self._facts(result.facts))
        self.results.fill(*items)

    def _under_the_banner(self) -> list[Item]:
        return []

    def _facts(self, facts: tuple[Fact, ...]) -> QWidget:
        return frame(fact_table(facts))

    def _fail(self, failure: JobFailure) -> None:
        if failure.cancelled:
            if self.result:
                self.show_result(self.result)
            return
        verdict = failure.verdict(say("That did not work"))
        before = self.result or Result(verdict)
        self.show_result(Result(verdict, failure.findings, actions=before.actions, subject=before.subject))
