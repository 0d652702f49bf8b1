"""What the parts of Settings share: a runner of their own, and a place for what it has to say."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Concatenate

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QWidget

from ortdoctor.actions import Action
from ortdoctor.findings import Finding
from ortdoctor.gui.activity import Activity
from ortdoctor.gui.buttons import ActionButton, Buttons
from ortdoctor.gui.cards import cards
from ortdoctor.gui.jobs import Arguments, JobFailure, JobRunner, Value
from ortdoctor.gui.parts import Item, Slot, Text, announce, column, scroll_to
from ortdoctor.gui.worker.line import Line

_LAID_OUT_MS = 30


class Panel(QWidget):
    """`buttons` serves the actions that it cannot perform itself. `own` is as for `cards`."""

    changed = Signal()

    def __init__(self, buttons: Buttons, *, own: bool = True) -> None:
        super().__init__()
        self._buttons, self._own = buttons, own
        self.runner = JobRunner(self)
        self.runner.failed.connect(self._fail)
        self.runner.busy_changed.connect(self._settle)
        self._activity, self._said, self._controls = Activity(self.runner), Slot(gap=8), QWidget()
        self._focus: QWidget | None = None

    def lay_out(self, *controls: Item) -> None:
        self._controls.setLayout(column(*controls))
        self.setLayout(column(self._controls, self._activity, self._said))

    def load(self) -> None:
        """Read how things stand."""
        raise NotImplementedError

    def work(
        self,
        doing: str,
        on_done: Callable[[Value], object],
        task: Callable[Concatenate[Line, Arguments], Value],
        *arguments: Arguments.args,
        **more: Arguments.kwargs,
    ) -> None:
        self._focus = self.focusWidget()
        self.tell()
        self.runner.start(on_done, task, *arguments, **more)
        self._activity.begin(doing)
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
            announce(self, message or findings[0].summary)

    def button_for(self, action: Action) -> ActionButton | None:
        return self._buttons(action)

    def _fail(self, failure: JobFailure) -> None:
        if not failure.cancelled:
            self.tell("" if failure.finding else failure.text, (failure.finding,) if failure.finding else ())
