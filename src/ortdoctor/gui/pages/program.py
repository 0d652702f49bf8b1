"""Starting a program on the active pack."""

from __future__ import annotations

import os

from ortdoctor import words
from ortdoctor.actions import Action
from ortdoctor.facts.observation import Arrangement
from ortdoctor.gui.dialogs import pick_file, pick_folder
from ortdoctor.gui.jobs import JobFailure
from ortdoctor.gui.pages.examining import ExaminingPage
from ortdoctor.gui.pages.page import Host
from ortdoctor.gui.parts import Banner, Text, button, column, field, frame, heading, row
from ortdoctor.gui.values import Tone, Verdict
from ortdoctor.gui.worker import tasks
from ortdoctor.progress import Step
from ortdoctor.standalone.platforms import desktop


class ProgramPage(ExaminingPage):
    title = "Run a program"
    folds_facts = True

    def __init__(self, window: Host) -> None:
        super().__init__(window)
        self._command, self._folder = field("Command", "python app.py"), field("Start in", "Your home folder")
        self._start = button("Start", lambda: self._run(Arrangement()), "primary")
        self._command.returnPressed.connect(self._start.click)
        self._folder.returnPressed.connect(self._start.click)
        program = button("Choose…", lambda: pick_file(self, "The program", self.take), name="Choose the program")
        folder = button(
            "Choose…", lambda: pick_folder(self, "Start in", self._folder.setText), name="Choose the folder"
        )
        form = column(
            *(Text("Command", "muted"), row(self._command, program), 6),
            *(Text("Start in", "muted"), row(self._folder, folder), 8),
            row(self._start, None),
            gap=5,
        )
        about = "Start a Python script or an app with the pack that is in use, and see where it ran. It is not changed."
        self.lay_out(heading(self.title, about), frame(form), self.activity, self.results)
        self.runner.busy_changed.connect(self._start.setDisabled)
        self.runner.progressed.connect(self._show_running)

    def take(self, path: str) -> None:
        self._command.setText(words.command(os.path.normpath(path)))
        self._folder.setText(os.path.dirname(os.path.normpath(path)))
        self._command.setFocus()

    def perform(self, action: Action) -> None:
        """Start the last program again, as a finding about it has proposed."""
        if not self.runner.busy:
            self._command.setText(words.command(*action.program))
            self._run(Arrangement(native=action.native, prefer_gpu=action.prefer_gpu, fallback=action.fallback))

    def _run(self, wanted: Arrangement) -> None:
        text = self._command.text().strip()
        try:
            command = desktop.split_command(text)
        except ValueError as failure:
            self.runner.failed.emit(JobFailure(f"The command cannot be read: {str(failure).lower()}."))
            return
        if not command:
            self.runner.failed.emit(JobFailure("Type a command, or choose a program."))
            return
        self.result = None
        folder = os.path.expanduser(self._folder.text().strip())
        command = [text] if os.path.isfile(text) else command
        self.examine("Starting the program", tasks.programs.run_program, command, folder, wanted)

    def _show_running(self, event: object) -> None:
        if isinstance(event, Step) and event.name == "running":
            self.activity.hide()
            verdict = Verdict(Tone.BUSY, event.text, "It keeps running if you close this window.")
            self.results.fill(Banner(verdict, button("Stop", lambda: self.runner.answer(True))))
