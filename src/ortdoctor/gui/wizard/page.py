"""What the wizard's pages share: the row of steps, and a body that scrolls on a small screen."""

from __future__ import annotations

from enum import IntEnum

from PySide6.QtWidgets import QFrame, QWizardPage

from ortdoctor.gui.parts import Item, Slot, Text, add, column, row, scrolled


class PageId(IntEnum):
    COMPUTER = 0
    RUNTIME = 1
    DOWNLOAD = 2
    PROOF = 3
    RESULT = 4


_STEPS = ("Your computer", "Runtime", "Download", "Test", "Result")


class WizardPage(QWizardPage):
    """Empty until it is filled, so that only the first page costs time at the start."""

    def __init__(self, step: PageId) -> None:
        super().__init__()
        self._step, self._ready, self._built = step, False, False
        self._body = Slot(gap=14)
        self.setAccessibleName(f"Step {step + 1} of {len(_STEPS)}: {_STEPS[step]}")

    def fill(self, *items: Item, ready: bool = False) -> None:
        if not self._built:
            self._build()
        self._body.fill(*items)
        self._ready = ready
        self.completeChanged.emit()

    def _build(self) -> None:
        steps = row(gap=10)
        for number, name in enumerate(_STEPS):
            if number:
                rule = QFrame()
                rule.setProperty("role", "rule")
                steps.addWidget(rule, 1)
            add(steps, Text(f"{number + 1}  {name}", "tag" if number == self._step else "small", wrap=False))
        steps.setContentsMargins(20, 10, 20, 0)
        self._body.setContentsMargins(20, 12, 20, 4)
        self.setLayout(column(steps, scrolled(column(self._body, None))))
        self._built = True

    def isComplete(self) -> bool:
        return self._ready
