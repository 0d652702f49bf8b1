"""The verdict, the chain and the findings."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ortdoctor.gui.pages.page import Host, Page
from ortdoctor.gui.parts import Banner, Item, Slot, Text, button, column, frame, restyle, row
from ortdoctor.gui.values import Overview, Tone, Verdict

if TYPE_CHECKING:
    from ortdoctor.actions import Action
    from ortdoctor.gui.buttons import ActionButton


class StatusPage(Page):
    def __init__(self, window: Host) -> None:
        super().__init__(window)
        self._set_up = button("Set up", window.open_wizard, "primary")
        self._retry = button("Retry validation", window.retry)
        self.banner = Banner(Verdict(Tone.BUSY, "Looking at your computer"), self._set_up, self._retry, large=True)
        self._body = Slot()
        self.lay_out(self.banner, self._body)
        self._set_up.hide()
        self._retry.hide()

    def show_waiting(self, title: str, text: str) -> None:
        """What was known before is no longer to be trusted."""
        self.banner.show_verdict(Verdict(Tone.BUSY, title, text))
        self._set_up.hide()
        self._body.fill()

    def show_overview(self, overview: Overview) -> None:
        from ortdoctor.gui.cards import cards
        from ortdoctor.gui.chain_view import ChainView

        self.banner.show_verdict(overview.verdict)
        self._set_up.setVisible(overview.wants_setup)
        self._retry.setVisible(overview.can_validate)
        urgent = overview.verdict.state is Tone.WARNING and not overview.wants_setup
        restyle(self._retry, "role", "primary" if urgent else "")
        items: list[Item] = []
        if overview.chain:
            hint = Text("Click a part to see its evidence", "small", wrap=False)
            items += [
                6,
                row(Text(overview.caption or "This computer", "heading"), hint, grow=0),
                ChainView(overview.chain),
            ]
        if overview.findings:
            found = cards(overview.findings, self._button_for, lead=not (urgent or overview.wants_setup))
            items += [8, Text("What we found", "heading"), found]
        elif overview.active:
            items += [8, Text("What next", "heading"), self._next_steps()]
        self._body.fill(*items)

    def _button_for(self, action: Action) -> ActionButton | None:
        """A plain set-up or retry may be in the banner already."""
        offered = self.main.button_for(action)
        in_banner = {"setup": self._set_up, "validate": self._retry}.get(" ".join(action.arguments))
        return offered._replace(press=None) if offered and in_banner and not in_banner.isHidden() else offered

    def _next_steps(self) -> Item:
        steps = (
            ("Run a program", "Start a Python script or an app so that it uses this runtime."),
            ("Check an app", "Find out why an app or a Python environment does not use the GPU."),
            ("Check a model", "See what an .onnx file needs, and try it on this computer."),
        )
        boxes = (
            frame(
                column(
                    row(button(name, partial(self.main.go_to, name), "link"), None), Text(text, "muted"), None, gap=3
                )
            )
            for name, text in steps
        )
        layout = row(gap=12)
        for box in boxes:
            layout.addWidget(box, 1)
        return layout
