"""This computer: its verdict, the chain and the findings."""

from __future__ import annotations

from ortdoctor.actions import Action
from ortdoctor.gui.buttons import ActionButton
from ortdoctor.gui.cards import cards
from ortdoctor.gui.chain_view import ChainView
from ortdoctor.gui.pages.computer_banner import ComputerBanner
from ortdoctor.gui.pages.page import Host, Page
from ortdoctor.gui.parts import Item, Slot, Text, row
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import Overview, Verdict


class ComputerPage(Page):
    def __init__(self, window: Host) -> None:
        super().__init__(window)
        self.banner, self._body = ComputerBanner(window, large=True), Slot()
        self.lay_out(self.banner, self._body)

    def show_waiting(self, verdict: Verdict) -> None:
        self.banner.show_waiting(verdict)
        self._body.fill()

    def show_overview(self, overview: Overview) -> None:
        self.banner.show_overview(overview)
        items: list[Item] = []
        if overview.chain:
            hint = Text(say("Click a part to see its evidence"), "small", wrap=False)
            title = Text(overview.caption or say("This computer"), "heading")
            items += [6, row(title, hint, grow=0), ChainView(overview.chain)]
        if overview.findings:
            found = cards(overview.findings, self._button_for, lead=not self.banner.leads)
            items += [8, Text(say("What we found"), "heading"), found]
        self._body.fill(*items)

    def _button_for(self, action: Action) -> ActionButton | None:
        """A plain set-up or retry may be in the banner already."""
        offered = self.main.button_for(action)
        in_banner = {"setup": self.banner.set_up, "validate": self.banner.retry}.get(" ".join(action.arguments))
        return offered._replace(press=None) if in_banner and not in_banner.isHidden() else offered
