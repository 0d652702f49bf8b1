"""What the parts of Settings share: a runner of their own, and a place for what it has to say."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QWidget

from ortdoctor.actions import Action, Command
from ortdoctor.findings import Finding
from ortdoctor.gui.activity import Activity
from ortdoctor.gui.buttons import ActionButton, Buttons, label
from ortdoctor.gui.cards import cards
from ortdoctor.gui.jobs import Arguments, Value
from ortdoctor.gui.parts import Item, Slot, Text, announce, column, scroll_to, tr
from ortdoctor.gui.values import JobFailure
from ortdoctor.gui.worker.line import Line

_LAID_OUT_MS = 30


class Panel(QWidget):
    """`read` tells how things stand, for `show`. `buttons` serves all other actions. `own` is as for `cards`."""

    changed = Signal()
    commands: tuple[Command, ...] = ()  # Those that it performs from its own cards.

    def __init__(
        self, read: Callable[[Line], Value], show: Callable[[Value], object], buttons: Buttons, *, own: bool = True
    ) -> None:
        super().__init__()
        self._buttons, self._own = buttons, own
        self._activity, self._said, self._controls = Activity(self._fail), Slot(gap=8), QWidget()
        self.runner = self._activity.runner
        self.runner.busy_changed.connect(self._settle)
        self._read = partial(self.runner.start, show, read)
        self._focus: QWidget | None = None

    def lay_out(self, *controls: Item) -> None:
        self._controls.setLayout(column(*controls))
        self.setLayout(column(self._controls, self._activity, self._said))

    def load(self) -> None:
        if not self.runner.busy:
            self._read()

    def perform(self, action: Action) -> None:
        raise NotImplementedError

    def work(
        self,
        doing: str,
        on_done: Callable[[Value], object],
        task: Callable[[Line, *Arguments], Value],
        *arguments: *Arguments,
    ) -> None:
        self._focus = self.focusWidget()
        self.tell()
        self._activity.run(doing, on_done, task, *arguments)
        self._controls.setEnabled(False)

    def _settle(self, busy: bool) -> None:
        if not busy and not self._controls.isEnabled():
            self._controls.setEnabled(True)
            if self._focus and self._focus in self.findChildren(QWidget) and self.isVisible():
                self._focus.setFocus()
            QTimer.singleShot(_LAID_OUT_MS, self, lambda: scroll_to(self._said, 24))

    def tell(self, message: str = "", findings: Sequence[Finding] = ()) -> None:
        items: list[Item] = [Text(message, "strong")] if message else []
        self._said.fill(*items, *([cards(findings, self.button_for, own=self._own)] if findings else []))
        if message or findings:
            announce(self, tr(message) or findings[0].summary)

    def button_for(self, action: Action) -> ActionButton | None:
        if action.command in self.commands:
            return ActionButton(label(action), partial(self.perform, action))
        return self._buttons(action)

    def _fail(self, failure: JobFailure) -> None:
        self.tell(failure.message, failure.findings)
