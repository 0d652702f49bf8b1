"""Checking and fixing an app or a Python environment."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QCheckBox

from ortdoctor.gui.cards import Actions
from ortdoctor.gui.dialogs import pick_file, pick_folder
from ortdoctor.gui.jobs import JobFailure
from ortdoctor.gui.pages.examining import DropZone, ExaminingPage
from ortdoctor.gui.parts import button, heading, row
from ortdoctor.gui.worker import tasks
from ortdoctor.progress import Step

if TYPE_CHECKING:
    from ortdoctor.gui.window import MainWindow


class AppPage(ExaminingPage):
    title = "Check an app"
    folds_facts = True

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._path = ""
        self._again = button("Check again", lambda: self.take(self._path))
        self._zone = DropZone(
            "Drop a folder or a program here",
            "An app's folder, a virtual environment, a conda environment, or a Python itself.",
            self._again,
            button("Choose a folder…", lambda: pick_folder(self, "The folder to check", self.take)),
            button("Choose a file…", lambda: pick_file(self, "The program to check", self.take)),
        )
        self._static = QCheckBox("Only read its files, and run none of its code")
        about = "Find out why an app does not use the GPU. Checking changes nothing."
        self.lay_out(heading(self.title, about), self._zone, row(self._static, None), self.activity, self.results)
        self._again.hide()
        self._touched = False
        self.runner.progressed.connect(self._note_change)
        self.runner.failed.connect(self._look_again)

    def _note_change(self, event: object) -> None:
        self._touched |= isinstance(event, Step) and event.name in ("change", "undo")

    def _look_again(self, failure: JobFailure) -> None:
        """Cancel may have come after the change was made, so what was shown before may no longer be true."""
        if failure.cancelled and self._touched:
            self.take(self._path)

    def take(self, path: str) -> None:
        if self.runner.careful:
            self.main.tell("Let the fix finish first.")
            return
        self._path, self.result, self._touched = path, None, False
        self._zone.name(path)
        self._again.show()
        self.examine("Checking", tasks.check_app, path, self._static.isChecked())

    def own_actions(self) -> Actions:
        return {"undo": self._undo, "fix": self._fix}

    def _fix(self) -> None:
        self.examine("Fixing", tasks.fix_app, self._path)
        self.runner.take_care()

    def _undo(self) -> None:
        self.examine("Undoing the fix", tasks.undo_fix, self._path)
        self.runner.take_care()
