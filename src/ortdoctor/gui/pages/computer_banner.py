"""The computer's verdict, with the buttons that can change it."""

from __future__ import annotations

from ortdoctor.gui.pages.names import COMPUTER
from ortdoctor.gui.pages.page import Host
from ortdoctor.gui.parts import Banner, button, restyle
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import Overview, Tone, Verdict


class ComputerBanner(Banner):
    def __init__(self, window: Host, *, large: bool = False) -> None:
        set_up = button(say("Set up"), window.open_wizard, "primary")
        resume = button(say("Resume"), lambda: window.open_wizard(marked=self._unfinished), "primary")
        retry = button(say("Retry validation"), window.retry)
        why = button(say("See why"), lambda: window.go_to(COMPUTER))
        super().__init__(Verdict(Tone.BUSY, say("Looking at your computer")), why, set_up, resume, retry, large=large)
        self.set_up, self.retry, self._resume, self._why = set_up, retry, resume, why
        self._unfinished: str | None = None
        self._is_over_its_findings = large
        self.leads = False  # It has the screen's primary button.
        for one in (set_up, resume, retry, why):
            one.hide()

    def show_waiting(self, verdict: Verdict) -> None:
        self.show_verdict(verdict)
        for one in (self.set_up, self._resume, self._why):
            one.hide()

    def show_overview(self, overview: Overview) -> None:
        self.show_verdict(overview.verdict)
        self._unfinished, troubled = overview.unfinished, overview.verdict.state in (Tone.WARNING, Tone.BAD)
        explains = troubled and bool(overview.findings) and not (self._is_over_its_findings or overview.unfinished)
        self._why.setVisible(explains)  # That page has Set up too, and there is no room here for both.
        self.set_up.setVisible(overview.wants_setup and not (overview.unfinished or explains))
        self._resume.setVisible(bool(overview.unfinished))
        self.retry.setVisible(overview.can_validate)
        urgent = overview.verdict.state is Tone.WARNING and not overview.wants_setup
        restyle(self.retry, "role", "primary" if urgent else "")
        self.leads = urgent or overview.wants_setup
