"""One app: its name, its state, and its one main button."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton

from ortdoctor.facts.next_move import NextMove
from ortdoctor.gui.app_values import AppRow
from ortdoctor.gui.badges import Badge
from ortdoctor.gui.parts import Card, Text, button, column, row, tr
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.values import Tone, Verdict

MAIN_BUTTONS = {
    NextMove.START: say("Start"),
    NextMove.FIX: say("Fix"),
    NextMove.MOVE: say("Move to GPU"),
    NextMove.PREFER_GPU: say("Move to GPU"),
    NextMove.LOCATE: say("Find it…"),
}
_LONGEST_NAME = 120


class AppControls(Protocol):
    def press(self, app: AppRow) -> None: ...
    def show_details(self, path: str) -> None: ...
    def show_run(self, path: str) -> None: ...
    def undo(self, path: str) -> None: ...
    def forget(self, path: str) -> None: ...


class ShownApp(NamedTuple):
    """An app, with what the window is doing with it."""

    app: AppRow
    changing: str = ""  # In words.
    running: bool = False
    has_last_run: bool = False


class AppCard(Card):
    def __init__(self, shown: ShownApp, controls: AppControls, *, in_list: bool = True) -> None:
        super().__init__()
        self.shown, app = shown, shown.app
        self.verdict = verdict = _verdict(shown)
        self._name = " ".join(app.name.split())[:_LONGEST_NAME]
        self.main_button = self._main_button(controls)
        state = row(Text(verdict.title, "strong", wrap=False), Text(verdict.text), gap=10, grow=1)
        for number in range(2):
            state.itemAt(number).setAlignment(Qt.AlignmentFlag.AlignTop)  # type: ignore[union-attr]
        links = row(Text(app.path, "small"), *self._links(controls, in_list=in_list), gap=14, grow=0)
        head = column(Text(app.name, "heading"), state, gap=3)
        body = column(row(head, column(self.main_button, None), gap=16, grow=0), links, gap=2)
        layout = row(column(2, Badge(verdict.state, 24), None), body, gap=14, grow=1)
        self.lay_out(layout, (16, 12, 16, 8))
        self.setAccessibleName(tr(joined(app.name, verdict.title, verdict.text, between=". ")))

    def _spoken(self, text: str) -> str:
        return say("{action}: {app}", action=text, app=self._name)

    def _main_button(self, controls: AppControls) -> QPushButton:
        app = self.shown.app
        if self.shown.running:
            made = button(say("Show"), lambda: controls.show_run(app.path), "primary", self._spoken(say("Show")))
        else:
            text, role = MAIN_BUTTONS[app.move], "" if app.move is NextMove.LOCATE else "primary"
            made = button(text, lambda: controls.press(app), role, self._spoken(text))
        made.setEnabled(not self.shown.changing)
        made.setMinimumWidth(128)
        return made

    def _links(self, controls: AppControls, *, in_list: bool) -> list[QPushButton]:
        shown, path = self.shown, self.shown.app.path
        is_there, is_idle = shown.app.move is not NextMove.LOCATE, not (shown.changing or shown.running)
        # Its details let an app be started as it is, whatever its main button does.
        may_start = is_there and is_idle and not in_list and shown.app.move is not NextMove.START
        links = (
            (say("Details"), lambda: controls.show_details(path), in_list and is_there and not shown.changing),
            (say("Last run"), lambda: controls.show_run(path), shown.has_last_run and is_idle),
            (say("Start"), lambda: controls.press(shown.app._replace(move=NextMove.START)), may_start),
            (say("Undo"), lambda: controls.undo(path), shown.app.can_undo and is_idle),
            (say("Forget"), lambda: controls.forget(path), is_idle),
        )
        return [button(text, press, "link", self._spoken(text)) for text, press, offered in links if offered]


def _verdict(shown: ShownApp) -> Verdict:
    if shown.changing:
        return Verdict(Tone.BUSY, shown.changing)
    return Verdict(Tone.BUSY, say("Running")) if shown.running else shown.app.verdict
