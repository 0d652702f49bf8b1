"""The recommended runtime with its size and licences, and the other choices."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QButtonGroup, QFrame, QLayout, QRadioButton, QWidget

from ortdoctor import words
from ortdoctor.gui.dialogs import licence_links
from ortdoctor.gui.parts import Fold, Text, add, column, fact_table, restyle, row
from ortdoctor.gui.values import Fact, Offer
from ortdoctor.standalone.installed import CPU_PACK


def _to_fetch(offer: Offer) -> str:
    if not offer.downloads:
        return "Nothing to download"
    if offer.arrived:
        return f"{words.size(offer.size - offer.arrived)} left to download, of {words.size(offer.size)}"
    return f"{words.size(offer.size)} download"


class _Choice(QFrame):
    def __init__(self, offer: Offer, tag: str) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.radio = QRadioButton(offer.title.replace("&", "&&"))
        self.radio.setAccessibleDescription(f"{tag} {offer.why} {_to_fetch(offer)}".strip())
        self.radio.toggled.connect(self._mark)
        terms = column(gap=5)
        if offer.downloads:
            add(terms, Text(f"Takes {words.size(offer.disk)} on disk. Has ONNX Runtime {offer.ort_version}.", "muted"))
        add(terms, *(Text(f"Borrows {loan}, which you have already.", "muted") for loan in offer.borrowed))
        if offer.licences:
            add(terms, 4, Text("By installing, you accept:", "muted"), licence_links(offer.licences))
        self._terms = QWidget()
        self._terms.setLayout(terms)
        self._terms.hide()
        below = column(Text(offer.why), self._terms, gap=5)
        below.setContentsMargins(30, 0, 0, 0)
        top = row(self.radio, Text(tag, "tag", wrap=False), None, Text(_to_fetch(offer), wrap=False))
        layout = column(top, below, gap=2)
        layout.setContentsMargins(14, 11, 16, 12)
        self.setLayout(layout)

    def _mark(self, chosen: bool) -> None:
        self._terms.setVisible(chosen)
        restyle(self, "tone", "chosen" if chosen else "")

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.radio.click()


class Choices(QWidget):
    """The first offer, the CPU and the `wanted` pack are in view; the others are behind a link."""

    def __init__(
        self,
        offers: Sequence[Offer],
        ruled_out: Sequence[Fact],
        on_choice: Callable[[Offer], object],
        wanted: str | None = None,
        tag: str = "Recommended",
    ) -> None:
        super().__init__()
        self._group, self._on_choice = QButtonGroup(self), on_choice
        shown = [offer for offer in offers if offer.pack in (offers[0].pack, CPU_PACK, wanted)]
        rest = [offer for offer in offers if offer not in shown]
        choices = {offer.pack: self._choice(offer, tag if offer is offers[0] else "") for offer in shown}
        layout = column(*choices.values())

        def others() -> QLayout:
            more = column(*(self._choice(offer, "") for offer in rest))
            if ruled_out:
                add(more, 4, Text("Not for this computer", "strong"), fact_table(ruled_out))
            return more

        if rest or ruled_out:
            add(layout, Fold(f"Other choices ({len(rest)})" if rest else "Why not the others?", others))
        self.setLayout(layout)
        choices.get(wanted or "", choices[offers[0].pack]).radio.setChecked(True)

    def _choice(self, offer: Offer, tag: str) -> _Choice:
        choice = _Choice(offer, tag)
        self._group.addButton(choice.radio)
        choice.radio.toggled.connect(lambda chosen: chosen and self._on_choice(offer))
        return choice
