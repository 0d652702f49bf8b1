"""The picture of the chain, and the evidence and libraries of the link that is picked."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen, QShowEvent
from PySide6.QtWidgets import QHeaderView, QPushButton, QSizePolicy, QTreeWidget, QTreeWidgetItem, QWidget

from ortdoctor.gui import theme
from ortdoctor.gui.badges import Badge, badge_icon
from ortdoctor.gui.parts import Evidence, Item, Slot, Text, add, column, frame, row
from ortdoctor.gui.values import ChainLink, LibraryRow, Tone

_MOST_ROWS = 12


class _Tile(QPushButton):
    def __init__(self, link: ChainLink) -> None:
        super().__init__()
        self.link = link
        self.setProperty("role", "tile")
        self.setProperty("tone", link.state.value)
        self.setCheckable(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName(f"{link.name}, {link.value}: {link.status}")
        self.setAccessibleDescription(link.meaning)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        texts = Text(link.name, "small"), Text(link.value, "strong"), Text(link.status, "small")
        for text in texts:
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._layout = column(*texts[:2], None, 2, row(None, Badge(link.state), None), texts[2], gap=3)
        self._layout.setContentsMargins(3, 10, 3, 10)
        self.setLayout(self._layout)

    def sizeHint(self) -> QSize:
        return self._layout.sizeHint()


class _Arrow(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedWidth(14)

    def paintEvent(self, event: QPaintEvent) -> None:
        middle = self.height() / 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.colour("edge"), 1.6, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
            painter.drawPolyline([QPointF(5, middle - 4), QPointF(9, middle), QPointF(5, middle + 4)])


class LibraryTree(QTreeWidget):
    """Each library with the copy that wins. Under it are the copies that lose, and what it needs in turn."""

    def __init__(self, libraries: Sequence[LibraryRow]) -> None:
        super().__init__()
        self.setAccessibleName("Libraries")
        self.setHeaderLabels(["Library", "Result", "Where"])
        self.setUniformRowHeights(True)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setStretchLastSection(False)  # A long path scrolls, and is never cut short.
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self._rows = self._add(self.invisibleRootItem(), libraries)

    def showEvent(self, event: QShowEvent) -> None:
        """Only now has it the window's style, and so the height of its rows."""
        super().showEvent(event)
        self.setFixedHeight(self.sizeHintForRow(0) * min(self._rows + 1, _MOST_ROWS) + self.header().height() + 16)

    def _add(self, parent: QTreeWidgetItem, libraries: Sequence[LibraryRow]) -> int:
        """Returns the number of rows in view. Only what holds trouble or another copy is open at first."""
        rows = 0
        for library in libraries:
            item = QTreeWidgetItem(parent, [library.name, library.result, library.place])
            item.setIcon(1, badge_icon(library.state))
            below = self._add(item, library.below)
            item.setExpanded(opened := _worth_opening(library))
            rows += 1 + (below if opened else 0)
        return rows


def _worth_opening(library: LibraryRow) -> bool:
    return any(row.is_copy or row.state is Tone.BAD or _worth_opening(row) for row in library.below)


def _share_of_width(link: ChainLink) -> int:
    """A value wraps, but never inside a word."""
    is_wide = len(link.name) > 8 or len(link.value) > 12 or any(len(word) > 7 for word in link.value.split())
    return 5 if is_wide else 4


class ChainView(QWidget):
    def __init__(self, links: Sequence[ChainLink]) -> None:
        super().__init__()
        self.tiles = [_Tile(link) for link in links]
        self._details = Slot()
        picture = row(gap=0)
        for tile in self.tiles:
            if tile is not self.tiles[0]:
                add(picture, _Arrow())
            picture.addWidget(tile, _share_of_width(tile.link))
            tile.clicked.connect(partial(self._pick, tile))
        self.setLayout(column(picture, self._details))

    def _pick(self, picked: _Tile, opened: bool = True) -> None:
        for tile in self.tiles:
            tile.setChecked(tile is picked and opened)
        link = picked.link
        items: list[Item] = [column(Text(link.name, "heading"), Text(link.meaning, "muted"), gap=2)]
        if link.evidence:
            items.append(Evidence(link.evidence, f"Evidence for {link.name}"))
        if link.libraries:
            items.append(LibraryTree(link.libraries))
        self._details.fill(*([frame(column(*items))] if opened else []))
