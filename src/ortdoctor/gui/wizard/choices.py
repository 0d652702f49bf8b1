"""GPU support or the CPU alone, in plain words, with the packs by name behind a link."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QButtonGroup, QLayout, QRadioButton, QWidget

from ortdoctor import words
from ortdoctor.gui.parts import Card, Fold, Text, add, column, fact_table, mnemonic_free, restyle, row, tr
from ortdoctor.gui.phrases import as_a_whole, joined, say
from ortdoctor.gui.values import Fact, Offer
from ortdoctor.standalone.installed import CPU_PACK


def _in_plain_words(offer: Offer) -> tuple[str, str]:
    if offer.pack == CPU_PACK:
        return say("CPU only"), say("Slower, and works on every computer.")
    if offer.on_cpu:
        return _by_name(offer)
    if not offer.fits:
        return say("GPU support"), say("It cannot work on this computer as it is now.")
    return say("GPU support"), say("Usually much faster.")


def _by_name(offer: Offer) -> tuple[str, str]:
    return offer.title, as_a_whole(offer.why)


class _Choice(Card):
    """Its size is shown only for comparison: that of the chosen one is part of what the user agrees to."""

    def __init__(self, offer: Offer, title: str, text: str, tag: str) -> None:
        super().__init__()
        size = say("{size} download", size=words.size(offer.size)) if offer.downloads else say("Nothing to download")
        self.radio, self._size = QRadioButton(mnemonic_free(title)), Text(size, "muted", wrap=False)
        self.radio.setAccessibleDescription(tr(joined(tag, text, size)))
        self.radio.toggled.connect(self._mark)
        below = column(Text(text, "muted"))
        below.setAlignment(Qt.AlignmentFlag.AlignTop)
        below.setContentsMargins(30, 0, 0, 0)
        layout = column(row(self.radio, Text(tag, "tag", wrap=False), None, self._size), below, gap=0)
        self.lay_out(layout, (14, 8, 16, 10))

    def _mark(self, chosen: bool) -> None:
        self._size.setHidden(chosen)
        restyle(self, "tone", "chosen" if chosen else "")

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.radio.click()


class Choices(QWidget):
    """`on_choice` gets the pack that the user picks, or None where they leave that to us.

    The first offer, the CPU and the `wanted` pack are in view. With `by_name`, the user has asked for the first.
    """

    def __init__(
        self,
        offers: Sequence[Offer],
        ruled_out: Sequence[Fact],
        on_choice: Callable[[str | None], object],
        *,
        wanted: str | None = None,
        tag: str = "",
        by_name: bool = False,
    ) -> None:
        super().__init__()
        self._group = QButtonGroup(self)
        self._on_choice: Callable[[str | None], object] = lambda pack: None
        first, *others = offers
        wording = _by_name if by_name and first.pack != CPU_PACK else _in_plain_words
        shown: dict[str | None, _Choice] = {None: self._choice(first, None, wording(first), tag if first.fits else "")}
        for offer in others:
            if offer.pack == CPU_PACK:
                advised = "" if first.fits else say("Recommended")
                shown[CPU_PACK] = self._choice(offer, CPU_PACK, _in_plain_words(offer), advised)
            elif offer.pack == wanted:
                shown[wanted] = self._choice(offer, wanted, _by_name(offer))
        rest = [offer for offer in others if offer.pack not in shown]
        if rest and not (first.on_cpu or by_name):
            rest.insert(0, first)  # By name it stays, whatever the apps need.

        def more() -> QLayout:
            layout = column(*(self._choice(offer, offer.pack, _by_name(offer)) for offer in rest))
            if ruled_out:
                add(layout, 4, Text(say("Not for this computer"), "strong"), fact_table(ruled_out))
            return layout

        title = say("Other choices ({count})", count=len(rest)) if rest else say("Why not the others?")
        self.others = [Fold(title, more)] if rest or ruled_out else []  # For the page to place, further down.
        side_by_side = row()
        for choice in (shown[key] for key in (None, CPU_PACK) if key in shown):
            side_by_side.addWidget(choice, 1)
        self.setLayout(column(side_by_side, *(shown[key] for key in shown.keys() - {None, CPU_PACK})))
        shown.get(wanted, shown[None]).radio.setChecked(True)
        self._on_choice = on_choice

    def _choice(self, offer: Offer, pack: str | None, wording: tuple[str, str], tag: str = "") -> _Choice:
        choice = _Choice(offer, *wording, tag)
        self._group.addButton(choice.radio)
        choice.radio.toggled.connect(lambda chosen: chosen and self._on_choice(pack))
        return choice
