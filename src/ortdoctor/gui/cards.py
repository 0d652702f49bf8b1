"""Findings as cards: what is wrong, what to do, and how we know."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFrame, QLayout

from ortdoctor.gui.badges import Badge
from ortdoctor.gui.parts import Evidence, Fold, Text, add, button, column, row
from ortdoctor.gui.remedies import ACTIONS, in_window_words
from ortdoctor.gui.values import Tone

if TYPE_CHECKING:
    from ortdoctor.findings import Finding

Actions = Mapping[str, Callable[[], object]]  # By the keys of `remedies.ACTIONS`.
_KINDS = {"error": (Tone.BAD, "Problem"), "warning": (Tone.WARNING, "Warning"), "info": (Tone.NOTE, "Note")}
_CURES = {
    "fix": "We can fix this. You see the plan first, and can undo it.",
    "model repair": "We can save a repaired copy, and verify it.",
}
_MOST_CARDS = 12


class FindingCard(QFrame):
    def __init__(self, finding: Finding, actions: Actions, *, first: bool = True) -> None:
        super().__init__()
        self.finding = finding
        state, kind = _KINDS[finding.severity.value]
        remedy, named = in_window_words(finding.remedy)
        action = next((name for name in named if name in actions), None)
        by_hand = ""
        if action in _CURES and remedy.startswith(f"Use “{ACTIONS[action]}”."):
            remedy, by_hand = _CURES[action], remedy.partition("\n")[2].removeprefix("Or, by hand: ")
        body = column(Text(finding.summary, "strong"), gap=5)
        if remedy:
            add(body, Text(remedy, "remedy"))
        add(body, folds := column(gap=0))
        if finding.evidence:
            add(folds, Fold("How we know", lambda: Evidence([*finding.evidence, f"cause: {finding.cause.value}"])))
        if by_hand:
            add(folds, Fold("To do it by hand", lambda: Evidence([by_hand], "To do it by hand")))
        layout = row(column(Badge(state), None), body, gap=12, grow=1)
        if action:
            role = "primary" if action in _CURES and first else ""
            add(layout, column(button(ACTIONS[action], actions[action], role), None))
        layout.setContentsMargins(16, 14, 16, 12)
        self.setLayout(layout)
        self.setProperty("role", "card")
        self.setAccessibleName(f"{kind}: {finding.summary}")


def cards(findings: Sequence[Finding], actions: Actions | None = None, *, unfolded: int = _MOST_CARDS) -> QLayout:
    """A card has a button where its remedy names one of the `actions`."""
    layout = column(
        *(FindingCard(finding, actions or {}, first=finding is findings[0]) for finding in findings[:unfolded])
    )
    if rest := findings[unfolded:]:
        add(layout, Fold(f"{len(rest)} more", lambda: cards(rest, actions)))
    return layout
