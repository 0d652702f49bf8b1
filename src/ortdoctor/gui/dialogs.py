"""Questions and file choosers. None of them waits: the answer comes to a callback."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtCore import Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QKeyEvent
from PySide6.QtWidgets import QDialog, QFileDialog, QLayout, QWidget

from ortdoctor.gui.events import presses_a_button
from ortdoctor.gui.parts import Evidence, Fold, Text, add, button, column, frame, row, tr, window_title
from ortdoctor.gui.phrases import Phrase, say
from ortdoctor.gui.picked import last_folder, remember_folder
from ortdoctor.gui.values import Question

_LAID_OUT_MS = 40  # Details know their height only once they have their width.


def open_page(address: str) -> None:
    QDesktopServices.openUrl(QUrl(address))


def licence_links(licences: Iterable[tuple[str, str]]) -> QLayout:
    def link(name: str, address: str) -> QLayout:
        spoken = say("Read the {licence}", licence=name)
        made = button(name, partial(open_page, address), "link", spoken)
        made.setAccessibleDescription(address)
        return row(made, None)

    return column(*(link(*licence) for licence in licences), gap=0)


class QuestionDialog(QDialog):
    """The answer is whether the user agreed."""

    def __init__(self, parent: QWidget, question: Question, answer: Callable[[bool], object]) -> None:
        super().__init__(parent)
        self.setWindowTitle(window_title(question.title))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._layout = layout = column(Text(question.title, "heading"), Text(question.text), gap=12, margin=24)
        if question.lines:
            add(layout, frame(column(*map(Text, question.lines))))
        add(layout, licence_links(question.licences))
        if question.details:
            details = Fold(say("Details"), lambda: Evidence(question.details, say("Details")))
            details.toggle.toggled.connect(
                lambda: QTimer.singleShot(_LAID_OUT_MS, self, lambda: self._fit(self.width()))
            )
            add(layout, details)
        accept = button(question.accept, self.accept, "primary")
        decline = button(question.decline or say("Cancel"), self.reject)
        add(layout, None, row(None, decline, accept))
        self.setLayout(layout)
        decline.setAutoDefault(True)
        accept.setAutoDefault(True)
        default = decline if question.destroys else accept
        default.setDefault(True)
        default.setFocus()
        self.finished.connect(lambda result: answer(bool(result)))
        self.ensurePolished()
        self._fit(620 if question.lines or question.details else 460)
        self.open()

    def _fit(self, width: int) -> None:
        self._layout.activate()
        tallest = self.screen().availableGeometry().height() - 48
        self.resize(width, min(self._layout.totalHeightForWidth(width), tallest))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not presses_a_button(self, event):  # Or Enter on a licence's link would accept that licence.
            super().keyPressEvent(event)


def confirm(parent: QWidget, question: Question, go_on: Callable[[], object]) -> None:
    QuestionDialog(parent.window(), question, lambda agreed: agreed and go_on())


def ask_before_closing(window: QWidget, title: str, text: str, close: Callable[[], object]) -> None:
    confirm(window, Question(title, text, say("Stop and close"), destroys=True, decline=say("Keep going")), close)


def _choose(parent: QWidget, title: str, chosen: Callable[[list[str]], object], kinds: str = "") -> QFileDialog:
    """`kinds` is a name with its patterns: "Logs (*.log *.txt)"."""
    purpose = title.pattern if isinstance(title, Phrase) else title
    filters = f"{tr(kinds)};;{tr(say('All files'))} (*)" if kinds else ""
    dialog = QFileDialog(parent, window_title(title), last_folder(purpose) or os.path.expanduser("~"), filters)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def accepted() -> None:
        paths = list(map(os.path.normpath, dialog.selectedFiles()))
        remember_folder(purpose, os.path.dirname(paths[0]))
        chosen(paths)

    dialog.accepted.connect(accepted)
    return dialog


def pick_file(parent: QWidget, title: str, chosen: Callable[[str], object], kinds: str = "") -> None:
    dialog = _choose(parent, title, lambda paths: chosen(paths[0]), kinds)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.open()


def pick_pack_files(parent: QWidget, chosen: Callable[[list[str]], object]) -> None:
    kinds = say("Exported or downloaded files ({patterns})", patterns="*.zip *.whl *.tar *.tar.xz *.tar.gz *.tgz")
    dialog = _choose(parent, say("Import"), chosen, kinds)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.open()


def pick_folder(parent: QWidget, title: str, chosen: Callable[[str], object]) -> None:
    dialog = _choose(parent, title, lambda paths: chosen(paths[0]))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    dialog.open()


def pick_new_file(parent: QWidget, title: str, suggestion: str, chosen: Callable[[str], object]) -> None:
    """A `suggestion` with no folder is put in the one that was last used."""
    dialog = _choose(parent, title, lambda paths: chosen(paths[0]))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.selectFile(suggestion)
    dialog.open()
