"""A running app's output, and a line for typing to it."""

from __future__ import annotations

from collections import deque

from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ortdoctor.facts.starting import Keys, Printed
from ortdoctor.gui.parts import Field, Text, button, column, row, tr
from ortdoctor.gui.phrases import say

_MOST_LINES = 3000
_LINES_AT_ONCE, _LETTERS_AT_ONCE = 400, 60_000


class OutputBox(QPlainTextEdit):
    """Its last block is the line that is being written. It takes a little at a time, so that no flood stalls it."""

    def __init__(self) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, undoRedoEnabled=False)
        self.setAccessibleName(tr(say("The app's output")))
        self.setPlaceholderText(tr(say("The app has printed nothing.")))
        flags = Qt.TextInteractionFlag
        self.setTextInteractionFlags(flags.TextSelectableByMouse | flags.TextSelectableByKeyboard)
        self.setMinimumHeight(130)
        self._waiting: deque[str] = deque(maxlen=_MOST_LINES)
        self._unfinished, self._erased = "", 0
        self._timer = QTimer(self, singleShot=True, interval=15)
        self._timer.timeout.connect(self._draw)

    def sizeHint(self) -> QSize:
        return self.minimumSize()  # It takes what room is left, and makes no page scroll.

    def resizeEvent(self, event: QResizeEvent) -> None:
        """A card that comes up above it must not stop it following the output."""
        bar = self.verticalScrollBar()
        follows = bar.value() >= bar.maximum()
        super().resizeEvent(event)
        if follows:
            bar.setValue(bar.maximum())

    def begin(self) -> None:
        self._waiting.clear()
        self._unfinished, self._erased = "", 0
        self.clear()

    def take(self, printed: Printed) -> None:
        for _ in range(printed.erased):
            if self._waiting:
                self._waiting.pop()
            else:
                self._erased += 1
        if printed.skipped:
            self._waiting.append(tr(say("[{count} lines came too fast to be shown]", count=f"{printed.skipped:,}")))
        self._waiting.extend(printed.lines)
        self._unfinished = printed.unfinished
        if not self._timer.isActive():
            self._timer.start()

    def _draw(self) -> None:
        lines: list[str] = []
        letters = 0
        while self._waiting and len(lines) < _LINES_AT_ONCE and letters < _LETTERS_AT_ONCE:
            lines.append(self._waiting.popleft())
            letters += len(lines[-1])
        bar = self.verticalScrollBar()
        follows = bar.value() >= bar.maximum()
        self._trim()
        first, self._erased = max(self.blockCount() - 1 - self._erased, 0), 0
        cursor = QTextCursor(self.document().findBlockByNumber(first))
        cursor.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText("\n".join([*lines, "" if self._waiting else self._unfinished]))
        if follows:
            bar.setValue(bar.maximum())
        if self._waiting:
            self._timer.start()

    def _trim(self) -> None:
        """Qt's own limit on blocks makes one change of this and the insertion, and lays far more text out again."""
        if (spare := self.blockCount() - _MOST_LINES) > 0:
            kept, bar = self.document().findBlockByNumber(spare), self.verticalScrollBar()
            place, cursor = bar.value() - kept.firstLineNumber(), QTextCursor(self.document())
            cursor.setPosition(kept.position(), QTextCursor.MoveMode.KeepAnchor)
            cursor.removeSelectedText()
            bar.setValue(place)


class InputLine(QWidget):
    pressed = Signal(object)  # Keys.

    def __init__(self) -> None:
        super().__init__()
        self._notice = Text(say("The app seems to be waiting for your answer."), "strong")
        self._field = Field(say("Your answer to the app"), say("If the app asks something, answer here"), self._send)
        self._end = button(say("End input"), self._finish, name=say("End input, for an app that reads to the end"))
        self.setLayout(column(self._notice, row(self._field, button(say("Send"), self._send), self._end), gap=6))
        self._notice.hide()

    def begin(self) -> None:
        self.setEnabled(True)
        self._field.clear()
        self.show_waiting(False)

    def show_waiting(self, waiting: bool) -> None:
        if waiting and self._notice.isHidden() and self.isEnabled():
            self._field.setFocus()
        self._notice.setVisible(waiting and self.isEnabled())

    def _send(self) -> None:
        self.pressed.emit(Keys(self._field.text()))
        self._field.clear()

    def _finish(self) -> None:
        self.pressed.emit(Keys(self._field.text() or None, end_input=True))
        self._field.clear()
        self.setEnabled(False)
