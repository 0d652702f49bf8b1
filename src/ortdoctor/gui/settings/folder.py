"""Where the packs are kept."""

from __future__ import annotations

from PySide6.QtCore import QTimer

from ortdoctor.actions import Action, Command
from ortdoctor.gui.buttons import Buttons
from ortdoctor.gui.dialogs import pick_folder
from ortdoctor.gui.parts import Text, button, column, row
from ortdoctor.gui.phrases import say
from ortdoctor.gui.settings.panel import Panel
from ortdoctor.gui.settings.values import FolderView
from ortdoctor.gui.values import JobFailure
from ortdoctor.gui.worker import tasks


class FolderPanel(Panel):
    commands = (Command.SET_FOLDER, Command.DISCARD_FOLDER)

    def __init__(self, buttons: Buttons, *, own: bool = True) -> None:
        super().__init__(tasks.settings.folder, self._loaded, buttons, own=own)
        self._view: FolderView | None = None
        self._path, self._figures = Text(role="remedy"), Text(role="small")
        self._back = button(say("Move back"), lambda: self._move(None), "link", say("Move back to the usual folder"))
        self._back.hide()
        self._pick = button(say("Move…"), self._choose, name=say("Move to another folder or drive"))
        self._again = button(say("Look again"), self._look_again)
        self._again.hide()
        self.lay_out(row(column(self._path, self._figures, gap=2), self._back, self._pick, self._again, gap=14, grow=0))

    def _fail(self, failure: JobFailure) -> None:
        super()._fail(failure)
        if self._view is None and not self._controls.isEnabled():  # A move had cut the first reading short.
            QTimer.singleShot(0, self, self.load)

    def _loaded(self, view: FolderView) -> None:
        before = self._view
        self._show(view)
        if view.findings != (before.findings if before else ()):
            self.tell("", view.findings)

    def _show(self, view: FolderView) -> None:
        self._view = view
        self._path.setText(view.path)
        self._figures.setText(view.figures or say("It cannot be found."))
        self._back.setVisible(bool(view.figures) and not view.is_usual)
        self._pick.setVisible(bool(view.figures))
        self._again.setVisible(not view.figures)

    def _look_again(self) -> None:
        def looked(view: FolderView) -> None:
            self._moved(view._replace(message=say("It has been found.") if view.figures else ""))

        self.work(say("Looking for the folder"), looked, tasks.settings.folder)

    def perform(self, action: Action) -> None:
        if not self.isEnabled() or not self._controls.isEnabled():
            return
        if action.command is Command.DISCARD_FOLDER:
            self.work(say("Going back to the usual folder"), self._moved, tasks.settings.start_afresh)
        else:
            self._choose()

    def _choose(self) -> None:
        pick_folder(self, say("Choose a folder for GPU support"), self._move)

    def _move(self, folder: str | None) -> None:
        self.work(say("Moving GPU support"), self._moved, tasks.settings.move, folder)
        self.runner.take_care()

    def _moved(self, view: FolderView) -> None:
        self._show(view)
        self.tell(view.message, view.findings)
        if view.message:
            self.changed.emit()
