"""The past proofs."""

from __future__ import annotations

from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from ortdoctor.gui.badges import badge_icon
from ortdoctor.gui.cards import cards
from ortdoctor.gui.pages.page import Host, Page
from ortdoctor.gui.parts import Slot, Text, fact_table, frame, heading
from ortdoctor.gui.values import Overview, ProofRow, Tone


class HistoryPage(Page):
    def __init__(self, window: Host) -> None:
        super().__init__(window)
        self._proofs: tuple[ProofRow, ...] = ()
        self._table = QTreeWidget()
        self._table.setRootIsDecorated(False)
        self._table.setAccessibleName("Past tests")
        self._table.setHeaderLabels(["When", "Pack", "On", "Result"])
        self._table.setFixedHeight(260)
        self._table.currentItemChanged.connect(self._show_proof)
        self._details = Slot()
        self.lay_out(
            heading("History", "Each test of a pack on this computer, the latest first."), self._table, self._details
        )

    def show_overview(self, overview: Overview) -> None:
        self._table.clear()
        self._proofs = overview.history
        for proof in self._proofs:
            item = QTreeWidgetItem(self._table, [proof.when, proof.title, proof.device, proof.result])
            item.setIcon(3, badge_icon(Tone.GOOD if proof.passed else Tone.BAD))
        for number in range(3):
            self._table.resizeColumnToContents(number)
            self._table.setColumnWidth(number, self._table.columnWidth(number) + 20)
        self._table.setVisible(bool(self._proofs))
        if first := self._table.topLevelItem(0):
            self._table.setCurrentItem(first)
        else:
            self._details.fill(Text("Nothing has been tested yet."))

    def _show_proof(self) -> None:
        if self._table.currentIndex().isValid():
            proof = self._proofs[self._table.currentIndex().row()]
            found = cards(proof.findings, self.main.button_for, lead=False)
            self._details.fill(found, *([frame(fact_table(proof.facts))] if proof.facts else []))
