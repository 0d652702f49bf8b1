"""Explaining a pasted or dropped log."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QMimeData, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QPlainTextEdit

from ortdoctor.gui.dialogs import pick_file
from ortdoctor.gui.events import local_files
from ortdoctor.gui.pages.examining import ExaminingPage
from ortdoctor.gui.pages.names import LOG
from ortdoctor.gui.pages.page import Host
from ortdoctor.gui.parts import Text, button, heading, row
from ortdoctor.gui.values import Result
from ortdoctor.gui.worker import tasks
from ortdoctor.gui.worker.line import Line

_LONGEST_SHOWN = 20_000  # Laying out more would hold up the window.


class _LogBox(QPlainTextEdit):
    pasted = Signal(QMimeData)

    def insertFromMimeData(self, source: QMimeData) -> None:
        self.pasted.emit(source)


class LogPage(ExaminingPage):
    title = LOG

    def __init__(self, window: Host) -> None:
        super().__init__(window)
        self._box = _LogBox(
            placeholderText="Paste an error message or a log here, or drop its file", tabChangesFocus=True
        )
        self._box.setAccessibleName("The log")
        self._box.setAcceptDrops(False)
        self._box.setFixedHeight(150)
        self._box.pasted.connect(self._paste)
        self._source = Text(role="small")
        choose = button("Open a file…", lambda: pick_file(self, "The log to explain", self.take, "Logs (*.log *.txt)"))
        tools = row(
            button("Explain", self._explain, "primary"), choose, button("Clear", self._clear), self._source, grow=3
        )
        about = "The cause behind an error from ONNX Runtime, CUDA or TensorRT. The text stays on this computer."
        self.lay_out(heading(self.title, about), self._box, tools, self.activity, self.results)
        QShortcut(QKeySequence("Ctrl+Return"), self, self._explain)

    def _paste(self, data: QMimeData) -> None:
        if paths := local_files(data):
            self.take(paths[0])
        elif len(text := data.text()) > _LONGEST_SHOWN:
            self.take_text(text)
        else:
            self._box.insertPlainText(text.replace("\0", ""))
            self._explain()

    def take_text(self, text: str) -> None:
        self._clear()
        if len(text) > _LONGEST_SHOWN:
            self._source.setText(f"The pasted text, of {len(text):,} characters, is too long to show.")
        else:
            self._box.setPlainText(text.replace("\0", ""))
        self._read(tasks.logs.explain_text, text)

    def take(self, path: str) -> None:
        self._clear()
        self._source.setText(path)
        self._read(tasks.logs.explain_log, path)

    def _explain(self) -> None:
        if (text := self._box.toPlainText()) or not self._source.text():
            self._source.setText("")
            self._read(tasks.logs.explain_text, text)

    def _read(self, task: Callable[[Line, str], Result], log: str) -> None:
        self.results.fill()
        self.activity.run("Reading the log", self.show_result, task, log)

    def _clear(self) -> None:
        self.activity.runner.stop()
        self._box.clear()
        self._source.setText("")
        self.result = None
        self.results.fill()
