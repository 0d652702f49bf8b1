"""The apps that were found, each with a box to tick. None is ticked but by the user."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from ortdoctor.facts.next_move import NextMove
from ortdoctor.gui.app_values import AppRow
from ortdoctor.gui.badges import Badge
from ortdoctor.gui.buttons import no_buttons
from ortdoctor.gui.cards import cards
from ortdoctor.gui.dialogs import pick_file, pick_folder
from ortdoctor.gui.jobs import JobRunner
from ortdoctor.gui.parts import Fold, Slot, Text, add, button, column, frame, mnemonic_free, order_tabs, row, tr
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.values import Tone
from ortdoctor.gui.wizard.app_endings import reason
from ortdoctor.gui.wizard_values import AppMove, FoundApps
from ortdoctor.gui.worker import tasks


class AppChoice(QObject):
    """Which apps there are, and which are ticked. It outlives the pages that show it."""

    listed = Signal()
    ticked = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.apps: dict[str, AppRow] = {}
        self.wishes: dict[str, bool] = {}  # For each ticked path, whether the app is to get the GPU unasked.
        self._shortfall = self._refusal = ""
        self._queued: list[str] = []
        self._search, self._adding = JobRunner(self), JobRunner(self)
        self._search.progressed.connect(self._found)
        self._search.failed.connect(lambda failure: self._found(FoundApps((), failure.text)))
        self._adding.failed.connect(lambda failure: self._added(FoundApps((), failure.text)))

    @property
    def adding(self) -> bool:
        return self._adding.busy

    @property
    def note(self) -> str:
        if self.adding:
            return say("Looking at what you chose…")
        if self._search.busy:
            return joined(self._refusal, say("Searching for apps… You need not wait."))
        nothing = "" if self.apps else say("We found none in the usual places.")
        return joined(self._refusal, nothing, self._shortfall)

    def search(self) -> None:
        self._search.start(self._found, tasks.joint.find_apps)

    def read_again(self) -> None:
        """Their states change when they are moved or run."""
        if not self._search.busy:
            self._search.start(lambda kept: self._found(FoundApps(kept.rows, self._shortfall)), tasks.app_rows.listing)

    def add(self, paths: Iterable[str]) -> None:
        """Whoever hands an app over means it to be moved."""
        self._queued += paths
        self._adding.start(self._added, tasks.joint.add_apps, self._queued)
        self.listed.emit()
        self.ticked.emit()

    def tick(self, path: str, ticked: bool) -> None:
        if ticked:
            self.wishes[path] = False
        else:
            self.wishes.pop(path, None)
        self.ticked.emit()

    def _found(self, found: object) -> None:
        if isinstance(found, FoundApps):
            self.apps |= {app.path: app for app in found.apps}
            self._shortfall = found.note
            self.listed.emit()

    def _added(self, added: FoundApps) -> None:
        self.apps |= {app.path: app for app in added.apps}
        if len(added.apps) <= len(self._queued):  # A folder full of apps is only listed.
            self.wishes = dict.fromkeys((app.path for app in added.apps), False) | self.wishes
        self._queued, self._refusal = [], added.note
        self.listed.emit()
        self.ticked.emit()


class _Row(QWidget):
    def __init__(self, app: AppRow, tick: Callable[[bool], object]) -> None:
        super().__init__()
        self.box, self._state, self._plan = QCheckBox(mnemonic_free(app.name)), Text(role="muted", wrap=False), Slot(2)
        self.box.setAccessibleName(app.name)
        self.box.clicked.connect(lambda: tick(self.box.isChecked()))
        below = column(Text(app.path, "small"), self._plan, gap=4)
        below.setContentsMargins(30, 0, 0, 0)
        self.setLayout(column(row(self.box, None, self._state), below, gap=0))

    def show_app(self, app: AppRow, *, ticked: bool) -> None:
        self._state.setText(app.verdict.title)
        self.box.setAccessibleDescription(tr(joined(app.verdict.title, app.path, between=", ")))
        self.box.setChecked(ticked)
        self.box.setEnabled(ticked or app.move is not NextMove.LOCATE)

    def show_move(self, move: AppMove | None) -> None:
        if move and move.obstacle:
            why = Text(joined(reason(move.obstacle), say("It stays as it is.")))
            more = Fold(say("What you can do"), partial(cards, [move.obstacle], no_buttons, own=False))
            warned = row(column(Badge(Tone.WARNING, 16), None), why, grow=1)
            self._plan.fill(warned, *([more] if move.obstacle.advice else []))
        elif move and not move.steps:
            self._plan.fill(Text(say("It needs no change, and will only be tested.")))
        elif move and move.prefers_gpu:
            self._plan.fill(Text(say("All its models will go to your GPU, even if it does not ask for that.")))
        else:
            self._plan.fill()


class TickList(QWidget):
    """Rows keep their places as more apps are found, so that no click lands on another."""

    def __init__(self, choice: AppChoice) -> None:
        super().__init__()
        self._choice, self._rows = choice, dict[str, _Row]()
        self._list, self._note = column(gap=8), Text(role="muted")
        folder, file = say("Choose the app's folder"), say("Choose the file that starts the app")
        ways = row(
            Text(say("Not listed? Drop it here, or:"), "muted", wrap=False),
            button(say("Choose its folder…"), partial(pick_folder, self, folder, self._add), "link"),
            button(say("Choose its file…"), partial(pick_file, self, file, self._add), "link"),
            None,
        )
        title = Text(say("Tick the apps that should use your GPU"), "strong")
        self.setLayout(column(frame(column(title, self._list, self._note, ways, gap=6), margin=14)))
        choice.listed.connect(self._refresh)
        self._refresh()

    def _add(self, path: str) -> None:
        self._choice.add([path])

    def _refresh(self) -> None:
        for path, app in self._choice.apps.items():
            if path not in self._rows:
                self._rows[path] = _Row(app, partial(self._choice.tick, path))
                add(self._list, self._rows[path])
            self._rows[path].show_app(app, ticked=path in self._choice.wishes)
        self._note.setText(self._choice.note)
        self._note.setHidden(not self._choice.note)
        if self.isVisible():
            order_tabs(self.window())

    def show_moves(self, moves: Iterable[AppMove]) -> None:
        by_path = {move.path: move for move in moves}
        for path, shown in self._rows.items():
            shown.show_move(by_path.get(path))
