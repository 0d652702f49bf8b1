"""Fills the page on which the user agrees, and keeps it in step with what they choose."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from ortdoctor.gui.parts import Evidence, Fold, Item, Slot, column, holder
from ortdoctor.gui.phrases import say
from ortdoctor.gui.wizard.page import WizardPage
from ortdoctor.gui.wizard.terms import details, terms
from ortdoctor.gui.wizard_values import Proposal


class ChoicePage:
    def __init__(self, page: WizardPage, name_button: Callable[[Proposal], object], *items: Item) -> None:
        self._page, self._name_button = page, name_button
        self._details: Slot | None = None
        self.proposal: Proposal | None = None
        page.fill(*items, Fold(say("Details"), self._open))

    def _open(self) -> QWidget:
        self._details = Slot()
        place = holder(column(self._details))
        self._show_details()
        return place

    def show(self, proposal: Proposal | None) -> None:
        """None while it is being worked out, when there is nothing to agree to."""
        self.proposal = proposal
        self._page.pin(terms(proposal))
        self._page.set_ready(proposal is not None and proposal.no_room is None)
        if proposal:
            self._name_button(proposal)
        self._show_details()

    def _show_details(self) -> None:
        if self._details:
            self._details.fill(Evidence(details(self.proposal) if self.proposal else (), say("Details")))
