"""What every page of the main window has."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from ortdoctor.gui.parts import Item, column, scrolled
from ortdoctor.gui.values import Overview

if TYPE_CHECKING:
    from ortdoctor.gui.window import MainWindow


class Page(QWidget):
    def __init__(self, window: MainWindow) -> None:
        super().__init__()
        self.main = window

    def lay_out(self, *items: Item) -> None:
        body = column(*items, None, gap=14)
        body.setContentsMargins(26, 22, 26, 20)
        self.setLayout(column(scrolled(body)))

    def show_overview(self, overview: Overview) -> None:
        """The packs or their proofs have changed."""

    def take(self, path: str) -> None:
        """A file or folder was dropped for this page."""
