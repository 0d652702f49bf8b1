"""Everything about one run of an app: how it starts, what it does meanwhile, and how it ends."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLayout, QPushButton, QWidget

from ortdoctor.actions import Action, Command
from ortdoctor.facts.starting import Keys, Printed
from ortdoctor.gui.buttons import ActionButton, Buttons, label
from ortdoctor.gui.cards import cards
from ortdoctor.gui.dialogs import QuestionDialog, open_page
from ortdoctor.gui.jobs import JobRunner
from ortdoctor.gui.parts import Banner, Fold, Item, Slot, Text, button, column, fact_table, frame, holder, row
from ortdoctor.gui.phrases import as_a_whole, say
from ortdoctor.gui.run_values import Live, RunEnding, StartChoices, StartRequest
from ortdoctor.gui.running.chooser import StartChooser
from ortdoctor.gui.running.figures import Figures
from ortdoctor.gui.running.output import InputLine, OutputBox
from ortdoctor.gui.values import JobFailure, Tone, Verdict
from ortdoctor.gui.worker import tasks

_STARTS = (Command.RUN, Command.WATCH)


class RunView(QWidget):
    """It grows with its content, and is meant for a scrolled place. Closing it leaves the app running."""

    changed = Signal()  # The app's remembered state may have.
    ended = Signal()

    def __init__(self, buttons: Buttons) -> None:
        super().__init__()
        self._buttons = buttons
        self._request = StartRequest("", "")
        self._live: Live | None = None
        self._cure: Action | None = None  # It is still on offer after a single run on the GPU.
        self._is_stopping = False
        self._runner, self._errands = JobRunner(self), JobRunner(self)
        self._runner.progressed.connect(self._hear)
        self._runner.asked.connect(lambda question: QuestionDialog(self.window(), question, self._runner.answer))
        self._runner.failed.connect(self._fail)
        self._errands.failed.connect(self._complain)
        self._top, self._addresses, self._form, self._causes, self._places, self._details = (Slot() for _ in range(6))
        self._figures, self._output, self._input = Figures(), OutputBox(), InputLine()
        self._input.pressed.connect(self._runner.answer)
        self._banner: Banner | None = None
        self._chooser: StartChooser | None = None
        self._note = Text(role="muted")
        shortcut = button(say("Save as shortcut…"), self._ask_where, "link")
        self._links = holder(row(shortcut, button(say("Change how it starts…"), self._change, "link"), None, gap=22))
        top = (self._top, self._addresses, self._form, self._causes, self._figures)
        layout = column(*top, self._output, self._input, self._links, self._places, self._note, self._details, None)
        layout.setStretchFactor(self._output, 100)
        self.setLayout(layout)
        for part in (self._output, self._input, self._links, self._note):
            part.hide()

    @property
    def running(self) -> bool:
        return self._runner.busy

    @property
    def path(self) -> str:
        """Of the app that is shown."""
        return self._request.path

    def start(self, path: str, name: str) -> None:
        """Another app that runs is left running, and is no longer watched."""
        if not (self.running and path == self.path):
            self._run(StartRequest(path, name))

    def perform(self, action: Action, path: str = "", name: str = "") -> None:
        """A finding's `run` or `watch`: for the app at `path`, or else for the program that the action names."""
        self._run(StartRequest(path, name or os.path.basename(path or action.program[0]), action))

    def stop(self) -> None:
        """End the app, and all that it has started. The ending follows."""
        if self.running and self._banner:
            self._is_stopping = True
            self._runner.answer(Keys(stop=True))
            self._banner.show_verdict(Verdict(Tone.BUSY, say("Stopping {app}", app=self._request.name)))

    def _run(self, request: StartRequest) -> None:
        self._cure = self._cure if request.path == self.path else None
        self._request, self._live, self._is_stopping = request, None, False
        self._errands.stop()
        self._runner.start(self._end, tasks.programs.run_app, request)
        self._output.begin()
        self._input.begin()
        self._clear()
        self._output.show()
        self._input.show()
        self._links.setVisible(bool(request.path))
        self._head(Verdict(Tone.BUSY, say("Starting {app}", app=request.name)), button(say("Stop"), self.stop))

    def _clear(self) -> None:
        self._chooser = None
        for slot in (self._addresses, self._form, self._causes, self._places, self._details):
            if not slot.isHidden():  # Each filling goes through the whole window, for the order of Tab.
                slot.fill()
        self._figures.show_rows()
        self._tell("")

    def _head(self, verdict: Verdict, *buttons: QPushButton) -> None:
        self._banner = Banner(verdict, *buttons)
        self._top.fill(self._banner)

    def _tell(self, note: str) -> None:
        self._note.setText(note)
        self._note.setVisible(bool(note))

    # While it runs.

    def _hear(self, news: object) -> None:
        if isinstance(news, Printed):
            self._output.take(news)
        elif isinstance(news, Live) and self._banner and not self._is_stopping:
            before, self._live = self._live, news
            if news.verdict != self._banner.verdict:
                self._banner.show_verdict(news.verdict)
            if news.addresses != (before.addresses if before else ()):
                self._addresses.fill(*map(_address_row, news.addresses))
            self._figures.show_rows(news.models, news.meters)
            self._input.show_waiting(news.waiting)
            if news.noted != (before.noted if before else 0):
                self.changed.emit()

    # Its ending.

    def _end(self, ending: RunEnding | StartChoices) -> None:
        if isinstance(ending, StartChoices):
            self._ask_how(ending)
        else:
            self._show_ending(ending)
            self.changed.emit()
        self.ended.emit()

    def _show_ending(self, ending: RunEnding) -> None:
        self._addresses.fill()
        self._input.hide()
        self._figures.show_rows(ending.models)
        is_once = self._request.action is not None and ending.verdict.state is Tone.GOOD
        self._cure = ending.cure or (self._cure if is_once else None)
        cure = self._cure and self._button_for(self._cure)
        again = button(say("Start again"), partial(self._run, self._request._replace(action=self._own_action())))
        lead = [button(cure.text, cure.press, "primary")] if cure and cure.press else []
        self._head(ending.verdict, *lead, again)
        is_folded = ending.folded and (bool(lead) or not ending.cure)
        if ending.findings and not is_folded:
            self._causes.fill(cards(ending.findings, self._button_for))

        def details() -> QLayout:
            items: list[Item] = [frame(fact_table(ending.facts))]
            if ending.findings and is_folded:
                items.insert(0, cards(ending.findings, self._button_for, lead=False))
            return column(*items)

        if ending.facts:
            self._details.fill(Fold(say("Details"), details))

    def _own_action(self) -> Action | None:
        """An app starts again as it is. A mere program has only its action to go by."""
        return None if self.path else self._request.action

    def _button_for(self, action: Action) -> ActionButton | None:
        if action.command in _STARTS and not action.capture:
            own = action if self.path else replace(action, program=self._program())
            return ActionButton(label(action), partial(self._run, self._request._replace(action=own)))
        return self._buttons(action)

    def _program(self) -> tuple[str, ...]:
        return self._request.action.program if self._request.action else ()

    def _fail(self, failure: JobFailure) -> None:
        name = self._request.name
        if failure.cancelled:
            verdict = Verdict(Tone.NOTE, say("{app} was not started", app=name))
        elif self._live:
            text = say("It may still be running.")
            verdict = Verdict(Tone.WARNING, say("{app} is no longer watched", app=name), text)
        else:
            verdict = failure.verdict(say("{app} could not be started", app=name))
        self._output.setVisible(self._live is not None)
        self._end(RunEnding(verdict, findings=failure.findings))

    # How it starts.

    def _ask_how(self, choices: StartChoices) -> None:
        self._clear()
        for part in (self._output, self._input, self._links):
            part.hide()
        name = self._request.name
        if choices.trouble:
            verdict = Verdict(Tone.BAD, say("{app} could not be started", app=name), as_a_whole(choices.trouble))
        else:
            text = say("Choose the file that you open, or type the command. We will remember it.")
            verdict = Verdict(Tone.NOTE, say("How do you start {app}?", app=name), text)
        self._head(verdict)
        self._show_form(StartChooser(choices, say("Start"), self._choose))

    def _change(self) -> None:
        def show(choices: StartChoices) -> None:
            accept = say("Save") if self.running else say("Save and start")
            self._show_form(StartChooser(choices, accept, self._choose, button(say("Cancel"), self._close_form)))

        self._errands.start(show, tasks.programs.start_choices, self.path)

    def _show_form(self, chooser: StartChooser) -> None:
        self._chooser = chooser
        self._form.fill(chooser)
        chooser.command.setFocus()

    def _close_form(self) -> None:
        self._chooser = None
        self._form.fill()

    def _choose(self, command: str, folder: str) -> None:
        def chosen(_: None) -> None:
            if self.running:
                self._close_form()
                self._tell(say("It will start in that way the next time."))
            else:
                self._run(self._request._replace(action=None))

        self._errands.start(chosen, tasks.programs.choose_start, self.path, command, folder)

    # A shortcut.

    def _ask_where(self) -> None:
        def save(menu: bool) -> None:
            self._places.fill()
            self._errands.start(self._tell, tasks.programs.make_shortcut, self.path, self._request.name, menu)

        desktop = button(say("On the desktop"), partial(save, False))
        menu = button(say("In the menu"), partial(save, True))
        about = Text(say("The shortcut opens this window, and starts {app} in it.", app=self._request.name))
        places = row(desktop, menu, button(say("Cancel"), self._places.fill), None)
        self._tell("")
        self._places.fill(frame(column(about, places), margin=12))
        desktop.setFocus()

    def _complain(self, failure: JobFailure) -> None:
        (self._chooser.complain if self._chooser else self._tell)(failure.text)


def _address_row(address: str) -> QWidget:
    spoken = say("Open in browser: {address}", address=address)
    opener = button(say("Open in browser"), partial(open_page, address), "primary", spoken)
    return frame(row(Text(say("Its address is {address}", address=address), "strong"), opener, grow=0), margin=12)
