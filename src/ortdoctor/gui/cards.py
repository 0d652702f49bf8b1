"""Findings as cards: what is wrong, what to do, and how we know."""

from __future__ import annotations

import html
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from PySide6.QtWidgets import QLayout, QPushButton, QWidget

from ortdoctor.actions import Action
from ortdoctor.findings import Finding, MakersPage, Severity
from ortdoctor.gui.badges import Badge
from ortdoctor.gui.buttons import CURES, ActionButton, Buttons, each_cure_once
from ortdoctor.gui.dialogs import open_page
from ortdoctor.gui.headlines import headline
from ortdoctor.gui.parts import Card, Evidence, Fold, Text, add, button, column, row, tr
from ortdoctor.gui.phrases import as_a_whole, joined, say
from ortdoctor.gui.values import Tone

_KINDS = {
    Severity.ERROR: (Tone.BAD, say("Problem")),
    Severity.WARNING: (Tone.WARNING, say("Warning")),
    Severity.INFO: (Tone.NOTE, say("Note")),
}
_MOST_CARDS = 12


class FindingCard(Card):
    """The `main` action, if it is this finding's, has the screen's primary button.

    Unless the window is ortdoctor's `own`, the user has no command line of ours, and may not read English.
    """

    def __init__(self, finding: Finding, buttons: Buttons, main: Action | None = None, *, own: bool = True) -> None:
        super().__init__()
        self.finding = finding
        state, kind = _KINDS[finding.severity]
        body, beside, folds = column(*_opening(finding, own=own), gap=5), column(gap=6), column(gap=0)
        if finding.page:
            add(body, row(_page_button(finding.page), None))
        if finding.evidence:
            add(folds, Fold(say("How we know"), partial(Evidence, [*finding.evidence, f"cause: {finding.cause}"])))
        for action in finding.actions:
            if offered := buttons(action):
                add(body, Text(_sentence(action, offered, follows=bool(finding.advice)), "remedy"))
                if offered.press:
                    add(beside, button(offered.text, offered.press, "primary" if action is main else ""))
            elif own:
                lead = _terminal_sentence(action, follows=bool(finding.advice))
                add(body, Text(lead, "remedy"), Evidence([action.command_line], say("The command")))
            if action.by_hand:
                title = say("To do it by hand")
                add(folds, Fold(title, partial(Evidence, [action.by_hand], title)))
        add(body, folds)
        add(beside, None)
        layout = row(column(Badge(state), None), body, beside, gap=12, grow=1)
        self.lay_out(layout, (16, 14, 16, 12))
        self.setAccessibleName(tr(joined(kind, as_a_whole(finding.summary), between=": ")))


def _opening(finding: Finding, *, own: bool) -> list[QWidget]:
    summary, as_it_is = as_a_whole(finding.summary), own or finding.severity is Severity.INFO
    texts = [Text(summary, "strong")] if as_it_is else [Text(headline(finding.cause), "strong"), Text(summary)]
    return [*texts, *_paragraphs(tr(as_a_whole(finding.advice)))]


def _paragraphs(text: str) -> Iterator[QWidget]:
    """What `words.lines_to_copy` has indented gets a box. A label cannot be copied from once it has a long path."""
    for is_to_copy, lines in groupby(text.splitlines(), key=lambda line: line.startswith("  ")):
        if is_to_copy:
            yield Evidence((line[2:] for line in lines), say("Lines to copy"))
        else:
            yield Text("\n".join(lines), "remedy")


def _page_button(page: MakersPage) -> QPushButton:
    made = button(say("Get {what}", what=as_a_whole(page.title)), partial(open_page, page.url))
    made.setAccessibleDescription(tr(say("Opens {address} in your browser", address=page.url)))
    made.setToolTip(html.escape(made.accessibleDescription()))
    return made


def _sentence(action: Action, offered: ActionButton, *, follows: bool) -> str:
    """What `Action.sentence` says at a terminal."""
    if action.purpose:
        return say("{purpose}, use “{button}”.", purpose=as_a_whole(action.purpose), button=offered.text)
    if follows:
        return say("Then use “{button}”.", button=offered.text)
    return CURES.get(action.command) or say("Use “{button}”.", button=offered.text)


def _terminal_sentence(action: Action, *, follows: bool) -> str:
    if action.purpose:
        return f"{action.purpose}, run this in a terminal:"
    return "Then run this in a terminal:" if follows else "Run this in a terminal:"


def cards(
    findings: Sequence[Finding], buttons: Buttons, *, unfolded: int = _MOST_CARDS, lead: bool = True, own: bool = True
) -> QLayout:
    """Where they `lead` the screen, the first cure for a fault has a primary button, on its first card alone."""
    faults = (finding for finding in findings if lead and finding.severity is not Severity.INFO)
    cures = ((finding, action) for finding in faults for action in finding.actions if action.command in CURES)
    leader, main = next(cures, (None, None))
    shown, rest, buttons = findings[:unfolded], findings[unfolded:], each_cure_once(buttons)
    layout = column(*(FindingCard(one, buttons, main if one is leader else None, own=own) for one in shown))
    if rest:
        add(layout, Fold(say("{count} more", count=len(rest)), lambda: cards(rest, buttons, lead=False, own=own)))
    return layout
