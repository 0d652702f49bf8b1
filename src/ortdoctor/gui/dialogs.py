"""Questions and file choosers. None of them waits: the answer comes to a callback."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog, QFileDialog, QLayout, QRadioButton, QWidget

from ortdoctor.gui.parts import Text, add, button, column, frame, row, scrolled
from ortdoctor.gui.values import Question

_MOST_LINES = 6


def licence_links(licences: Iterable[tuple[str, str]]) -> QLayout:
    def link(name: str, address: str) -> QLayout:
        made = button(name, lambda: QDesktopServices.openUrl(QUrl(address)), "link", f"Read the {name}")
        made.setAccessibleDescription(address)
        return row(made, None)

    return column(*(link(*licence) for licence in licences), gap=0)


class QuestionDialog(QDialog):
    """The answer is whether the user agreed or, with choices, the number of the one that is marked."""

    def __init__(self, parent: QWidget, question: Question, answer: Callable[[int], object]) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"ortdoctor: {question.title}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        layout = column(Text(question.title, "heading"), Text(question.text), gap=12, margin=24)
        if question.lines:
            steps = column(*map(Text, question.lines))
            add(layout, frame(column(scrolled(steps)) if len(question.lines) > _MOST_LINES else steps))
        options = [QRadioButton(choice.replace("&", "&&")) for choice in question.choices]
        accept, decline = button(question.accept, self.accept, "primary"), button("Cancel", self.reject)
        add(layout, *options, licence_links(question.licences), None, row(None, decline, accept))
        self.setLayout(layout)
        decline.setAutoDefault(True)
        accept.setAutoDefault(True)
        (decline if question.destroys else accept).setDefault(True)
        (decline if question.destroys else accept).setFocus()
        if options:
            options[0].setChecked(True)
            decline.hide()
        self.finished.connect(
            lambda result: answer([option.isChecked() for option in options].index(True) if options else bool(result))
        )
        self.ensurePolished()
        width = 620 if question.lines else 460
        self.resize(width, layout.totalHeightForWidth(width))
        self.open()


def _choose(parent: QWidget, title: str, chosen: Callable[[list[str]], object], kinds: str = "") -> QFileDialog:
    dialog = QFileDialog(parent, f"ortdoctor: {title}", filter=f"{kinds};;All files (*)" if kinds else "")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.accepted.connect(lambda: chosen(dialog.selectedFiles()))
    return dialog


def pick_file(parent: QWidget, title: str, chosen: Callable[[str], object], kinds: str = "") -> None:
    dialog = _choose(parent, title, lambda paths: chosen(paths[0]), kinds)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.open()


def pick_pack_files(parent: QWidget, chosen: Callable[[list[str]], object]) -> None:
    kinds = "Exported packs, wheels and cuDNN archives (*.zip *.whl *.tar *.tar.xz *.tar.gz *.tgz)"
    dialog = _choose(parent, "Import", chosen, kinds)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.open()


def pick_folder(parent: QWidget, title: str, chosen: Callable[[str], object]) -> None:
    dialog = _choose(parent, title, lambda paths: chosen(paths[0]))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    dialog.open()


def pick_new_file(parent: QWidget, title: str, suggestion: str, chosen: Callable[[str], object]) -> None:
    dialog = _choose(parent, title, lambda paths: chosen(paths[0]))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.selectFile(suggestion)
    dialog.open()
