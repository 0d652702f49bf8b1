"""The apps' cards. A page of them is shown and a few are built at a time, so that a long list never stalls."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QWidget

from ortdoctor.gui.my_apps.card import AppCard, AppControls, ShownApp
from ortdoctor.gui.parts import Card, Field, Text, button, column, holder, order_tabs, row, scroll_to
from ortdoctor.gui.phrases import say

_ON_A_PAGE = 20
_AT_A_TIME = 3
_WORTH_A_SEARCH = 7


class AppCards(QWidget):
    def __init__(self, controls: AppControls) -> None:
        super().__init__()
        self._controls, self._page = controls, 0
        self._apps: Sequence[ShownApp] = ()
        self._cards: dict[str, AppCard] = {}
        self._to_focus: str | None = None
        self._search = Field(say("Search your apps"), say("Search by name or folder"))
        self._search.textChanged.connect(self._search_again)
        self._stack, self._none = column(gap=8), Text(say("No app has that in its name or folder."), "muted")
        self._range = Text(role="muted", wrap=False)
        self._previous = button(say("Previous"), lambda: self._turn(-1), name=say("Previous apps"))
        self._next = button(say("Next"), lambda: self._turn(1), name=say("Next apps"))
        self._pager = holder(row(None, self._previous, self._range, self._next, None, gap=14))
        self._timer = QTimer(self, singleShot=True, interval=1)
        self._timer.timeout.connect(self._build)
        self.setLayout(column(self._search, self._stack, self._none, self._pager))
        self._build()

    def show_apps(self, apps: Sequence[ShownApp]) -> None:
        self._apps = apps
        self._build()

    def focus_on(self, path: str) -> None:
        """Its main button, as soon as that is there."""
        if all(shown.app.path != path for shown in self._apps):
            return
        if all(shown.app.path != path for shown in self._matching()):
            self._search.clear()
        places = (number for number, shown in enumerate(self._matching()) if shown.app.path == path)
        self._to_focus, self._page = path, next(places) // _ON_A_PAGE
        self._build()

    def _search_again(self) -> None:
        self._page = 0
        self._build()

    def _turn(self, by: int) -> None:
        self.focus_on(self._matching()[(self._page + by) * _ON_A_PAGE].app.path)

    def _show_range(self, first: int, end: int, count: int) -> None:
        self._range.setText(say("{first} to {last} of {count}", first=first + 1, last=end, count=count))
        self._previous.setEnabled(first > 0)
        self._next.setEnabled(end < count)
        self._pager.setVisible(count > _ON_A_PAGE)

    def _matching(self) -> list[ShownApp]:
        wanted = self._search.text().strip().casefold()
        return [one for one in self._apps if wanted in one.app.name.casefold() or wanted in one.app.path.casefold()]

    def _build(self) -> None:
        matching = self._matching()
        self._page = min(self._page, max(len(matching) - 1, 0) // _ON_A_PAGE)
        first = self._page * _ON_A_PAGE
        wanted = {shown.app.path: shown for shown in matching[first : first + _ON_A_PAGE]}
        self._show_range(first, first + len(wanted), len(matching))
        for path in self._cards.keys() - wanted.keys():
            self._discard(path)
        budget = _AT_A_TIME
        for place, (path, shown) in enumerate(wanted.items()):
            if path not in self._cards or self._cards[path].shown != shown:
                if not budget:
                    self._timer.start()
                    break
                budget -= 1
                self._renew(path, shown)
            if self._stack.indexOf(card := self._cards[path]) != place:
                self._stack.removeWidget(card)
                self._stack.insertWidget(place, card)
                card.show()
        else:
            self._finish()
        self._search.setVisible(len(self._apps) >= _WORTH_A_SEARCH or bool(self._search.text()))
        self._none.setVisible(bool(self._apps) and not matching)

    def _renew(self, path: str, shown: ShownApp) -> None:
        if old := self._cards.get(path):
            if old.isAncestorOf(QApplication.focusWidget()):  # type: ignore[arg-type]
                self._to_focus = self._to_focus or path
            self._discard(path)
        self._cards[path] = AppCard(shown, self._controls)

    def _discard(self, path: str) -> None:
        card = self._cards.pop(path)
        card.hide()
        self._stack.removeWidget(card)
        card.setParent(None)
        card.deleteLater()

    def _finish(self) -> None:
        if self.isVisible():
            order_tabs(self.window())
        card, self._to_focus = self._cards.get(self._to_focus or ""), None
        if card and card.isVisible():
            card.main_button.setFocus()
            QTimer.singleShot(20, card, lambda: scroll_to(card, 12))  # By then it has its place.


def invitation(*buttons: QWidget, searching: bool) -> Card:
    """In place of an empty list."""
    title = say("Looking for your apps") if searching else say("Drop your app here")
    about = say("Drop or paste an app's folder, or the file that starts it. We show whether it uses your GPU.")
    texts = Text(title, "heading"), Text(about, "muted")
    for text in texts:
        text.setAlignment(Qt.AlignmentFlag.AlignCenter)
    zone = Card()
    zone.lay_out(column(None, *texts, 8, row(None, *buttons, None, gap=8), None, gap=8), (20, 20, 20, 20), "drop")
    zone.setMinimumHeight(260)
    return zone
