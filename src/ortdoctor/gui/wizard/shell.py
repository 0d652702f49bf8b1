"""The wizard as a window: its pages, the buttons at its foot, and the keyboard. It knows nothing of set-up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6 import QtCore
from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QKeyEvent, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QWidget, QWizard

from ortdoctor.gui import theme
from ortdoctor.gui.brand import Brand
from ortdoctor.gui.events import is_enter, presses_a_button
from ortdoctor.gui.parts import mnemonic_free, order_tabs, restyle, tr, window_title
from ortdoctor.gui.phrases import say
from ortdoctor.gui.wizard.page import PageId, WizardPage

Button = QWizard.WizardButton


class Foot(NamedTuple):
    """A button at the wizard's foot. QWizard's own need no `press`."""

    which: Button
    text: str
    press: Callable[[], object] = lambda: None


CANCEL = Foot(Button.CancelButton, say("Cancel"))


class WizardShell(QWizard):
    def __init__(self, parent: QWidget | None, brand: Brand) -> None:
        super().__init__(parent)
        self._started = self._turning = False
        self._feet: dict[Button, Foot] = {}
        self._primary: QAbstractButton | None = None
        self.setWindowTitle(window_title(say("{app} set-up", app=brand.name) if brand.name else say("Set-up")))
        self.setWindowIcon(brand.icon)
        self.setWizardStyle(QWizard.WizardStyle.ClassicStyle)
        self.setOptions(QWizard.WizardOption.IndependentPages | QWizard.WizardOption.NoDefaultButton)
        # On Windows, QWizard makes the Aero style's back arrow whatever its style is. Its own buttons lie deeper.
        for child in self.children():
            if isinstance(child, QAbstractButton):
                child.hide()
        theme.dress(self, 780, 660, brand.accent)
        self._pages = [WizardPage(step) for step in PageId]
        for page in self._pages:
            self.addPage(page)
        self.button(Button.CancelButton).clicked.disconnect()
        self.button(Button.CancelButton).clicked.connect(self._cancel)
        self.customButtonClicked.connect(lambda which: self._feet[Button(which)].press())

    def _prepare(self) -> None:
        """Fill the first page, with no more than its first picture needs."""
        raise NotImplementedError

    def _begin(self) -> None:
        """Start the work, once that picture is drawn."""
        raise NotImplementedError

    def _go_on(self, page: PageId) -> None:
        """Next has been pressed on that page. Turning to another is up to this."""
        raise NotImplementedError

    def _cancel(self) -> None:
        raise NotImplementedError

    def setVisible(self, visible: bool) -> None:
        if visible and not self._started:
            self.restart()
            self._prepare()
        super().setVisible(visible)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._started:  # Starting the worker would delay the first picture.
            self._started = True
            for which in (Button.NextButton, Button.CancelButton, Button.FinishButton, Button.CustomButton1):
                self.button(which).installEventFilter(self)
            QTimer.singleShot(0, self, self._begin)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == QtCore.Qt.Key.Key_Escape:
            self._cancel()
        elif is_enter(event):
            presses_a_button(self, event, self._primary)
        else:
            super().keyPressEvent(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The second half of a double click would land on the next page's button, and accept its licences."""
        return event.type() == QEvent.Type.MouseButtonDblClick

    def validateCurrentPage(self) -> bool:
        if self._turning:
            return True
        page = PageId(self.currentId())
        if not self._pages[page].isComplete():
            return False
        self._go_on(page)
        return page is PageId.RESULT

    def _turn_to(self, page: PageId) -> None:
        if self.currentId() != page:
            self._turning = True
            while self.currentId() != page:
                (self.next if self.currentId() < page else self.back)()
            self._turning = False
            self.setFocus()

    def _lay_out(self, left: Sequence[Foot], right: Sequence[Foot], primary: Button | None) -> None:
        self.setButtonLayout([*(foot.which for foot in left), Button.Stretch, *(foot.which for foot in right)])
        self._feet = {foot.which: foot for foot in (*left, *right)}
        edges = {right[-1].which: "right"} | {foot.which: "left" for foot in left[:1]}
        for which, text, _ in self._feet.values():
            self._name_button(which, text)
            shown = self.button(which)
            shown.raise_()  # Which puts it last among its siblings, and so in the order of Tab.
            restyle(shown, "edge", edges.get(which, ""))
            restyle(shown, "role", "primary" if which == primary else "")
        if self.isVisible():
            order_tabs(self)
        # Never on Cancel, where one Enter too many would stop the work.
        self._primary = self.button(primary) if primary is not None else None
        (self._primary if self._primary and self._primary.isEnabled() else self).setFocus()

    def _name_button(self, which: Button, text: str) -> None:
        self.setButtonText(which, mnemonic_free(text))
        self.button(which).setAccessibleName(tr(text))
