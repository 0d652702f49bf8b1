"""A strip that shows what a runner is doing, with Cancel, and puts its questions to the user."""

from __future__ import annotations

from ortdoctor.gui.badges import Badge
from ortdoctor.gui.jobs import JobRunner
from ortdoctor.gui.parts import Bar, Card, Text, button, column, row
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import Question, Tone


class Activity(Card):
    def __init__(self, runner: JobRunner) -> None:
        super().__init__()
        self._runner = runner
        self._text, self._detail, self._bar = Text(role="strong"), Text(role="small"), Bar(say("Progress"))
        self._cancel = button(say("Cancel"), self._stop)
        layout = row(Badge(Tone.BUSY), column(self._text, self._detail, self._bar, gap=3), self._cancel, gap=14, grow=1)
        self.lay_out(layout, (16, 10, 12, 10))
        self.hide()
        runner.progressed.connect(self._progress)
        runner.asked.connect(self._ask)
        runner.busy_changed.connect(self._settle)

    def begin(self, text: str) -> None:
        from ortdoctor.progress import Transfer

        self._transfers: dict[str, Transfer] = {}
        self._text.setText(text)
        self._detail.setText(say("Starting"))
        self._bar.hide()
        self._cancel.setEnabled(True)
        self.show()

    def _settle(self, busy: bool) -> None:
        if not busy:
            self.hide()

    def _stop(self) -> None:
        self._detail.setText(say("Stopping"))
        self._runner.cancel()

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
        QuestionDialog(self.window(), question, self._runner.answer)
