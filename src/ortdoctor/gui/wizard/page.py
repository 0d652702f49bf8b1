"""What the wizard's pages share: the row of steps, and a body that scrolls on a small screen."""

from __future__ import annotations

from enum import IntEnum

from PySide6.QtWidgets import QFrame, QWizardPage

from ortdoctor.gui.parts import Item, Slot, Text, add, column, row, scrolled, tr
from ortdoctor.gui.phrases import joined, say


class PageId(IntEnum):
    COMPUTER = 0
    CHOICE = 1
    DOWNLOAD = 2
    PROOF = 3
    RESULT = 4


_STEPS = (say("Your computer"), say("Choose"), say("Download"), say("Test"), say("Result"))


class WizardPage(QWizardPage):
    """Empty until it is filled, so that only the first page costs time at the start."""

    def __init__(self, step: PageId) -> None:
        super().__init__()
        self._step, self._ready, self._built = step, False, False
        self._body = Slot(gap=14)
        self._pinned: Slot | None = None
        name = say("Step {number} of {count}: {step}", number=step + 1, count=len(_STEPS), step=_STEPS[step])
        self.setAccessibleName(tr(name))

    def fill(self, *items: Item, ready: bool = False, tall: bool = False) -> None:
        """With `tall`, the items take the page's spare height."""
        if not self._built:
            self._build()
        self._scrolling.setStretch(0, 1000 if tall else 0)
        self._body.fill(*items)
        self.set_ready(ready)

    def set_ready(self, ready: bool) -> None:
        self._ready = ready
        self.completeChanged.emit()

    def pin(self, *items: Item) -> None:
        """Below the body, where it stays in view."""
        if self._pinned is None:
            self._pinned = Slot()
            self._pinned.setContentsMargins(20, 0, 20, 4)
            add(self._layout, self._pinned)
            self._layout.setStretch(1, 1)
        self._pinned.fill(*items)

    def _build(self) -> None:
        steps = row(gap=10)
        for number, name in enumerate(_STEPS):
            if number:
                rule = QFrame()
                rule.setProperty("role", "rule")
                steps.addWidget(rule, 1)
            role = "tag" if number == self._step else "small"
            add(steps, Text(joined(str(number + 1), name, between="  "), role, wrap=False))
        steps.setContentsMargins(20, 10, 20, 0)
        self._body.setContentsMargins(20, 12, 20, 4)
        self._scrolling = column(self._body, None)
        self._layout = column(steps, scrolled(self._scrolling))
        self.setLayout(self._layout)
        self._built = True

    def isComplete(self) -> bool:
        return self._ready
