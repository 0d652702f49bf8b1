"""The form in which the user says how an app starts."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QPushButton

from ortdoctor import words
from ortdoctor.gui.dialogs import pick_file, pick_folder
from ortdoctor.gui.parts import Card, Field, Text, add, button, column, row
from ortdoctor.gui.phrases import say
from ortdoctor.gui.run_values import StartChoices


class StartChooser(Card):
    """`chosen` is given the command and its folder."""

    def __init__(
        self, choices: StartChoices, accept: str, chosen: Callable[[str, str], object], *others: QPushButton
    ) -> None:
        super().__init__()

        def submit() -> None:
            chosen(self.command.text(), self._folder.text())

        self.command = Field(say("Command"), say("For example: app.py --port 7860"), submit)
        self._folder = Field(say("Start in"), say("The app's folder"), submit)
        self._trouble = Text(role="strong")
        layout = column(gap=5)
        if len(choices.offered) > 1 or (choices.offered and choices.current not in choices.offered):
            links = (row(button(way[0], partial(self._fill, *way), "link"), None) for way in choices.offered)
            add(layout, Text(say("These may start it. Pick one, or give your own."), "muted"), column(*links, gap=0), 6)
        file = button(say("Choose a file…"), lambda: pick_file(self, say("The file that starts it"), self._take_file))
        folder = button(say("Choose a folder…"), lambda: pick_folder(self, say("Start in"), self._folder.setText))
        for one in (file, folder):
            one.setMinimumWidth(max(file.sizeHint().width(), folder.sizeHint().width()) + 30)
        add(layout, Text(say("The file or command, with any arguments"), "muted"), row(self.command, file), 6)
        add(layout, Text(say("Start in"), "muted"), row(self._folder, folder), self._trouble, 8)
        add(layout, row(button(accept, submit, "primary"), *others, None))
        self.lay_out(layout, (16, 14, 16, 14))
        self._fill(*choices.current)
        self.complain("")

    def complain(self, trouble: str) -> None:
        self._trouble.setText(trouble)
        self._trouble.setHidden(not trouble)

    def _fill(self, command: str, folder: str) -> None:
        self.command.setText(command)
        self._folder.setText(folder)
        self.command.setFocus()

    def _take_file(self, path: str) -> None:
        self._fill(words.command(os.path.basename(path)), os.path.dirname(path))
