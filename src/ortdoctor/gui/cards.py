"""Findings as cards: what is wrong, what to do, and how we know."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QFrame, QLayout

from ortdoctor.actions import Action
from ortdoctor.findings import Finding, Severity
from ortdoctor.gui.badges import Badge
from ortdoctor.gui.buttons import CURES, ActionButton, Buttons
from ortdoctor.gui.parts import Evidence, Fold, Text, add, button, column, row
from ortdoctor.gui.values import Tone

_KINDS = {
    Severity.ERROR: (Tone.BAD, "Problem"),
    Severity.WARNING: (Tone.WARNING, "Warning"),
    Severity.INFO: (Tone.NOTE, "Note"),
}
_MOST_CARDS = 12


class FindingCard(QFrame):
    """The `main` action, if it is this finding's, has the screen's primary button."""

    def __init__(self, finding: Finding, buttons: Buttons, main: Action | None = None) -> None:
        super().__init__()
        self.finding = finding
        state, kind = _KINDS[finding.severity]
        body, beside, folds = column(Text(finding.summary, "strong"), gap=5), column(gap=6), column(gap=0)
        if finding.advice:
            add(body, Text(finding.advice, "remedy"))
        if finding.evidence:
            add(folds, Fold("How we know", partial(Evidence, [*finding.evidence, f"cause: {finding.cause.value}"])))
        for action in finding.actions:
            offered = buttons(action)
            add(body, Text(_sentence(action, offered, follows=bool(finding.advice)), "remedy"))
            if offered is None:
                add(body, Evidence([action.command_line], "The command"))
            elif offered.press:
                add(beside, button(offered.text, offered.press, "primary" if action is main else ""))
            if action.by_hand:
                add(folds, Fold("To do it by hand", partial(Evidence, [action.by_hand], "To do it by hand")))
        add(body, folds)
        add(beside, None)
        layout = row(column(Badge(state), None), body, beside, gap=12, grow=1)
        layout.setContentsMargins(16, 14, 16, 12)
        self.setLayout(layout)
        self.setProperty("role", "card")
        self.setAccessibleName(f"{kind}: {finding.summary}")


def _sentence(action: Action, offered: ActionButton | None, *, follows: bool) -> str:
    """What `Action.sentence` says at a terminal."""
    what = f"use “{offered.text}”." if offered else "run this in a terminal:"
    if action.purpose:
        return f"{action.purpose}, {what}"
    if follows:
        return f"Then {what}"
    return (offered and CURES.get(action.command)) or what[0].upper() + what[1:]


def cards(findings: Sequence[Finding], buttons: Buttons, *, unfolded: int = _MOST_CARDS, lead: bool = True) -> QLayout:
    """Where they `lead` the screen, the first cure for a fault has a primary button, on its first card alone."""
    faults = (finding for finding in findings if lead and finding.severity is not Severity.INFO)
    cures = ((finding, action) for finding in faults for action in finding.actions if action.command in CURES)
    leader, main = next(cures, (None, None))
    layout = column(
        *(FindingCard(finding, buttons, main if finding is leader else None) for finding in findings[:unfolded])
    )
    if rest := findings[unfolded:]:
        add(layout, Fold(f"{len(rest)} more", lambda: cards(rest, buttons, lead=False)))
    return layout
