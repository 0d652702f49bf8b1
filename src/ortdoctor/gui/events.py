"""Enter and drops, as every window takes them. First pictures wait for this module, so it is as sparing as `parts`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from PySide6 import QtCore
from PySide6.QtWidgets import QAbstractButton, QPushButton, QWidget

if TYPE_CHECKING:
    from PySide6.QtGui import QDropEvent, QKeyEvent


def is_enter(event: QKeyEvent) -> bool:
    return event.key() in (QtCore.Qt.Key.Key_Return, QtCore.Qt.Key.Key_Enter)


def presses_a_button(window: QWidget, event: QKeyEvent, otherwise: QAbstractButton | None = None) -> bool:
    """Enter presses the button with the focus. Outside a dialog, and for a dialog's links, Qt leaves that to Space."""
    focused = window.focusWidget()
    pressed = focused if isinstance(focused, QPushButton) else otherwise
    if not (pressed and is_enter(event)):
        return False
    if pressed.isVisible() and not event.isAutoRepeat():  # A key that is held would go on to the next screen's button.
        pressed.click()
    return True


def accept_as_copy(event: QDropEvent) -> None:
    event.setDropAction(QtCore.Qt.DropAction.CopyAction)  # A move would have the source delete its file.
    event.accept()


def local_files(data: QtCore.QMimeData) -> list[str]:
    return [os.path.normpath(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
