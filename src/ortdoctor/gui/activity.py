"""A runner with a strip, which shows what it is doing, has Cancel, and puts its questions to the user."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ortdoctor.gui.badges import Badge
from ortdoctor.gui.jobs import Arguments, JobRunner, Value
from ortdoctor.gui.parts import Bar, Card, Text, button, column, row
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import JobFailure, Question, Tone

if TYPE_CHECKING:
    from ortdoctor.gui.worker.line import Line
    from ortdoctor.progress import Transfer


class Activity(Card):
    """A task that is started on its `runner` directly shows no strip."""

    def __init__(self, on_failure: Callable[[JobFailure], object], role: str = "card") -> None:
        super().__init__()
        self.runner = JobRunner(self)
        self._text, self._detail, self._bar = Text(role="strong"), Text(role="small"), Bar(say("Progress"))
        self._cancel = button(say("Cancel"), self._stop)
        layout = row(Badge(Tone.BUSY), column(self._text, self._detail, self._bar, gap=3), self._cancel, gap=14, grow=1)
        self.lay_out(layout, (16, 10, 12, 10), role)
        self.hide()
        self.runner.progressed.connect(self._progress)
        self.runner.asked.connect(self._ask)
        self.runner.failed.connect(on_failure)
        self.runner.busy_changed.connect(self._settle)

    def run(
        self,
        doing: str,
        on_done: Callable[[Value], object],
        task: Callable[[Line, *Arguments], Value],
        *arguments: *Arguments,
    ) -> None:
        self.runner.start(on_done, task, *arguments)
        self._transfers: dict[str, Transfer] = {}
        self._text.setText(doing)
        self._detail.setText(say("Starting"))
        self._bar.hide()
        self._cancel.setEnabled(True)
        self.show()

    def _settle(self, busy: bool) -> None:
        if not busy:
            self.hide()

    def _stop(self) -> None:
        self._detail.setText(say("Stopping"))
        self.runner.cancel()

    def _progress(self, event: object) -> None:
        from ortdoctor.gui.meters import figures
        from ortdoctor.progress import StageReached, Step, Transfer

        if self.isHidden():
            return
        self._bar.setVisible(isinstance(event, Transfer))
        if isinstance(event, Transfer):
            self._transfers[event.filename] = event
            total = Transfer.sum(self._transfers.values())
            self._bar.show_share(total.done, total.total)
            self._detail.setText(figures(total))
        elif isinstance(event, Step | StageReached):
            self._detail.setText(event.text)

    def _ask(self, question: Question) -> None:
        from ortdoctor.gui.dialogs import QuestionDialog

        self._detail.setText(say("Waiting for your answer"))
        QuestionDialog(self.window(), question, self.runner.answer)
