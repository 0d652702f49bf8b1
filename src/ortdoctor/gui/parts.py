"""The small widgets that every page is made of. All text is shown as plain text.

PySide takes 30 ms to build the `Qt` namespace when it is first named. What is drawn in a window's first picture
therefore sets its few enumerations through properties, and the rest says `QtCore.Qt` where it needs it.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import TYPE_CHECKING

from PySide6 import QtCore
from PySide6.QtCore import QCoreApplication, QSizeF
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QTextEdit,
    QVBoxLayout,
    QWidget,
)

from ortdoctor.gui.badges import Badge
from ortdoctor.gui.events import is_enter
from ortdoctor.gui.phrases import CONTEXT, joined, rendered, say
from ortdoctor.gui.values import Fact, Tone, Verdict

if TYPE_CHECKING:
    from PySide6.QtGui import QKeyEvent

Item = QWidget | QLayout | int | None  # A number is a gap, and None is stretch.
_LONGEST_WORD = 48
_TALLEST_EVIDENCE = 260
_BAR_STEPS = 1000


def tr(text: str) -> str:
    """A phrase in the user's language, for handing to Qt. The parts here do this themselves. Other text is kept."""
    return rendered(text, lambda pattern: QCoreApplication.translate(CONTEXT, pattern))


class Text(QLabel):
    def __init__(self, text: str = "", role: str = "", *, wrap: bool = True) -> None:
        super().__init__()
        self.setProperty("textFormat", "PlainText")
        self.setProperty("role", role)
        if wrap:
            self.setWordWrap(True)
            self.setMinimumWidth(1)
        self.setText(text)

    def setText(self, text: str) -> None:
        text = tr(text)
        # A label never breaks inside a word, and a Windows path is one word. Copying the breaks would spoil it.
        broken = re.sub(rf"\S{{{_LONGEST_WORD},}}", lambda word: "\u200b".join(re.findall(".{1,8}", word[0])), text)
        super().setText(broken)
        self.setAccessibleName(text)
        if broken == text and self.property("role") == "remedy":
            self.setTextInteractionFlags(QtCore.Qt.TextInteractionFlag.TextSelectableByMouse)


class Evidence(QTextEdit):
    """Lines that can be selected and copied, as tall as they need."""

    def __init__(self, lines: Iterable[str], name: str = "") -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self.setAccessibleName(tr(name or say("How we know")))
        flags = QtCore.Qt.TextInteractionFlag
        self.setTextInteractionFlags(flags.TextSelectableByMouse | flags.TextSelectableByKeyboard)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.setPlainText("\n".join(map(tr, lines)))

    def _fit(self, size: QSizeF) -> None:
        self.setFixedHeight(min(math.ceil(size.height()) + 16, _TALLEST_EVIDENCE))


def mnemonic_free(text: str) -> str:
    """For any kind of button, which would take an ampersand for a shortcut's mark."""
    return tr(text).replace("&", "&&")


def window_title(title: str) -> str:
    """Qt takes `[*]` for the place of an unsaved file's mark."""
    return tr(title).replace("[*]", "[*][*]")


def button(text: str, action: Callable[[], object] | None = None, role: str = "", name: str = "") -> QPushButton:
    made = QPushButton(mnemonic_free(text))
    made.setProperty("role", role)
    made.setAccessibleName(tr(name or text))
    made.setAutoDefault(False)
    if role == "link":
        made.setCursor(QtCore.Qt.CursorShape.PointingHandCursor)
    if action:
        made.clicked.connect(lambda: action())
    return made


def restyle(widget: QWidget, name: str, value: str) -> None:
    """A style sheet reads a property only when the widget is polished."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.setStyleSheet(f"/* {name}={value} */")  # Asking its QStyle instead has PySide spend 20 ms on that class.


def add(layout: QBoxLayout, *items: Item) -> None:
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QWidget):
            layout.addWidget(item)
        else:
            layout.addLayout(item)


def column(*items: Item, gap: int = 10, margin: int = 0) -> QVBoxLayout:
    layout = QVBoxLayout()
    layout.setSpacing(gap)
    layout.setContentsMargins(margin, margin, margin, margin)
    add(layout, *items)
    return layout


def row(*items: Item, gap: int = 10, grow: int | None = None) -> QHBoxLayout:
    """The item numbered `grow` takes the spare width."""
    layout = QHBoxLayout()
    layout.setSpacing(gap)
    layout.setContentsMargins(0, 0, 0, 0)
    add(layout, *items)
    if grow is not None:
        layout.setStretch(grow, 1)
    return layout


class Slot(QWidget):
    """A place whose content is replaced as a whole. Empty, it takes no room.

    It must have its parent before it is filled, or it opens as a window.
    """

    def __init__(self, gap: int = 12) -> None:
        super().__init__()
        self._gap, self._layout = gap, column()
        self._content: QWidget | None = None
        self.setLayout(self._layout)
        self.hide()

    def fill(self, *items: Item) -> None:
        if self._content:
            self._content.hide()
            self._content.setParent(None)
            self._content.deleteLater()
        self._content = holder(column(*items, gap=self._gap))
        self._layout.addWidget(self._content)
        self.setVisible(bool(items))
        if self.window().isVisible():
            self._content.show()
            order_tabs(self.window())


def grid(rows: Iterable[Iterable[QWidget]] = (), *, across: int, down: int, grow: int) -> QGridLayout:
    """With those gaps. The column numbered `grow` takes the spare width."""
    layout = QGridLayout()
    layout.setHorizontalSpacing(across)
    layout.setVerticalSpacing(down)
    layout.setColumnStretch(grow, 1)
    for number, cells in enumerate(rows):
        for place, cell in enumerate(cells):
            layout.addWidget(cell, number, place)
    return layout


def holder(layout: QLayout) -> QWidget:
    made = QWidget()
    made.setLayout(layout)
    return made


class Card(QFrame):
    def lay_out(self, layout: QLayout, margins: tuple[int, int, int, int], role: str = "card") -> None:
        """The margins are left, top, right and bottom. The theme has a look for each `role`."""
        layout.setContentsMargins(*margins)
        self.setLayout(layout)
        self.setProperty("role", role)


def frame(layout: QLayout, role: str = "card", margin: int = 16) -> Card:
    made = Card()
    made.lay_out(layout, (margin, margin * 7 // 8, margin, margin * 7 // 8), role)
    return made


def heading(title: str, text: str) -> QLayout:
    return column(Text(title, "title"), Text(text, "muted"), gap=4)


class Field(QLineEdit):
    """A line to type in. It keeps Enter to itself: in a wizard, Qt would go on to press the main button."""

    def __init__(self, name: str, example: str, entered: Callable[[], object] | None = None) -> None:
        super().__init__(placeholderText=tr(example))
        self.setAccessibleName(tr(name))
        self.setAcceptDrops(False)  # The window knows better what to do with a dropped file.
        if entered:
            self.returnPressed.connect(entered)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        super().keyPressEvent(event)
        if is_enter(event):
            event.accept()


def scrolled(layout: QLayout) -> QScrollArea:
    content = holder(layout)
    content.setObjectName("scrolled")
    area = QScrollArea(widgetResizable=True)
    area.setProperty("focusPolicy", "NoFocus")
    area.setWidget(content)
    return area


def scroll_to(widget: QWidget, margin: int) -> None:
    for area in widget.window().findChildren(QScrollArea):
        if area.isAncestorOf(widget) and widget.isVisible():
            area.ensureWidgetVisible(widget, 0, margin)


def fact_table(facts: Iterable[Fact]) -> QGridLayout:
    table = grid(across=24, down=10, grow=1)
    for number, fact in enumerate(facts):
        table.addWidget(Text(fact.label, "muted", wrap=False), number, 0, QtCore.Qt.AlignmentFlag.AlignTop)
        notes = [Text(fact.note, "small")] if fact.note else []
        table.addLayout(column(Text(fact.value), *notes, gap=2), number, 1)
    return table


class Bar(QProgressBar):
    def __init__(self, name: str) -> None:
        super().__init__(textVisible=False, maximum=_BAR_STEPS)
        self.setAccessibleName(tr(name))

    def show_share(self, done: int, total: int) -> None:
        self.setValue(_BAR_STEPS * done // max(total, 1))  # Bytes would overflow Qt's 32-bit range.


class Fold(QWidget):
    """Details behind a link. They are built when it is first opened."""

    def __init__(self, title: str, build: Callable[[], QWidget | QLayout]) -> None:
        super().__init__()
        self._title, self._build = title, build
        self._body: QWidget | None = None
        self.toggle = button(title, role="link")
        self.toggle.setCheckable(True)
        self.toggle.toggled.connect(self._show)
        self._layout = column(row(self.toggle, None), gap=6)
        self.setLayout(self._layout)
        self._show(False)

    def _show(self, opened: bool) -> None:
        self.toggle.setText(f"{mnemonic_free(self._title)}  {'▴' if opened else '▾'}")
        if opened and self._body is None:
            self._body = holder(column(self._build()))
            self._layout.addWidget(self._body)
            order_tabs(self.window())
        if self._body:
            self._body.setVisible(opened)


class Banner(Card):
    """A verdict, with room for its buttons."""

    def __init__(self, verdict: Verdict, *buttons: QWidget, large: bool = False, framed: bool = True) -> None:
        super().__init__()
        self._badge = Badge(verdict.state, 40 if large else 26)
        self._title, self._text = Text(role="title" if large else "heading"), Text()
        layout = row(self._badge, column(self._title, self._text, gap=3), *buttons, gap=16, grow=1)
        if framed:
            self.lay_out(layout, (20, 18, 20, 18) if large else (16, 14, 16, 14))
        else:
            self.setLayout(layout)
        self.show_verdict(verdict)

    def show_verdict(self, verdict: Verdict) -> None:
        self.verdict = verdict
        self._badge.set_state(verdict.state)
        self._title.setText(verdict.title)
        self._text.setText(verdict.text)
        self._text.setHidden(not verdict.text)
        self.setAccessibleName(tr(joined(verdict.title, verdict.text, between=". ")))
        restyle(self, "tone", verdict.state.value)
        if self.isVisible() and verdict.state is not Tone.BUSY:
            announce(self, self.accessibleName())


def announce(widget: QWidget, text: str) -> None:
    """Have a screen reader say a result that arrived by itself."""
    from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent

    if QAccessible.isActive():
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(widget, text))


def order_tabs(window: QWidget) -> None:
    """Make Tab follow the layout. Qt's own order is that of creation, and results are created late."""

    def stops(widget: QWidget) -> Iterable[QWidget]:
        for child in widget.children():  # A layout adopts its widgets in its own order.
            if isinstance(child, QWidget) and not child.isWindow():
                yield from [child] if child.focusPolicy() & QtCore.Qt.FocusPolicy.TabFocus else stops(child)

    for first, second in pairwise(stops(window)):
        QWidget.setTabOrder(first, second)
