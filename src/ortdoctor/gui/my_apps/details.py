"""One app in full: its card, the result of its check, its chain and its findings."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from ortdoctor.actions import Action, Command
from ortdoctor.facts.apps import FIXES
from ortdoctor.facts.next_move import NextMove
from ortdoctor.gui.app_values import AppNews
from ortdoctor.gui.buttons import ActionButton
from ortdoctor.gui.my_apps.card import MAIN_BUTTONS, AppCard, AppControls, ShownApp
from ortdoctor.gui.pages.examining import ExaminingPage
from ortdoctor.gui.pages.names import MY_APPS
from ortdoctor.gui.pages.page import Host
from ortdoctor.gui.parts import Fold, Slot, Text, button, fact_table, frame, row
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import Fact, Result
from ortdoctor.gui.worker import tasks


def back_link(go_back: Callable[[], object]) -> QWidget:
    return button(say("← My apps"), go_back, "link", say("Back to My apps"))


class AppDetails(ExaminingPage):
    """It can also show a place that is not on the list, such as an environment with no ONNX Runtime."""

    title = MY_APPS
    heard = Signal(object)  # The `AppNews` of its check.

    def __init__(self, window: Host, controls: AppControls, go_back: Callable[[], object]) -> None:
        super().__init__(window)
        self.path, self._controls = "", controls
        self._shown: ShownApp | None = None
        self._head, self.back = Slot(), back_link(go_back)
        self._again = button(say("Check again"), lambda: self.check(static=False))
        self._again.setAccessibleDescription(say("Reads its files, and runs a test model with its own code"))
        self.lay_out(row(self.back, None, self._again), self._head, self.activity, self.results)

    def open(self, path: str, shown: ShownApp | None) -> None:
        self.activity.runner.stop()
        self.path, self.result = path, None
        self.results.fill()
        self._show_head(shown)

    def check(self, *, static: bool) -> None:
        self.results.fill()
        self.activity.run(say("Checking"), self._checked, tasks.fixes.check_app, self.path, static)

    def _checked(self, news: AppNews) -> None:
        self.path = news.paths[0]
        self.heard.emit(news)
        if news.result:
            self.show_result(news.result)

    def show_app(self, shown: ShownApp | None) -> None:
        if shown != self._shown:
            before = self._shown
            self._show_head(shown)
            if self.result and not self.activity.runner.busy and shown and before and shown.app.move != before.app.move:
                self.show_result(self.result)

    def _show_head(self, shown: ShownApp | None) -> None:
        self._shown = shown
        self._again.setEnabled(not (shown and shown.changing))
        self._head.fill(AppCard(shown, self._controls, in_list=False) if shown else Text(self.path, "heading"))

    def _banner_buttons(self, result: Result) -> list[QWidget]:
        copy = button(say("Copy report"), lambda: self.main.copy(result.report), name=say("Copy this report"))
        return [copy] if result.report else []

    def _facts(self, facts: tuple[Fact, ...]) -> QWidget:
        def table() -> QWidget:
            state = [Fact(say("Its state"), self._shown.app.reason)] if self._shown else []
            return frame(fact_table([*state, *facts]))

        return Fold(say("Details"), table)

    def _button_for(self, action: Action) -> ActionButton | None:
        """The card above has the one button for a fix of this app."""
        action, app = self._aimed(action), self._shown and self._shown.app
        is_its_own = app is not None and action.target == app.path
        if app and is_its_own and action.command in FIXES and app.move not in (NextMove.START, NextMove.LOCATE):
            return ActionButton(MAIN_BUTTONS[app.move], None)
        if is_its_own and action.command is Command.CHECK:
            return ActionButton(say("Check again"), None)
        return self.main.button_for(action)
