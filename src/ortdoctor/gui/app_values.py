"""What the worker hands to My apps."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ortdoctor.gui.values import Result, Verdict

if TYPE_CHECKING:
    from ortdoctor.facts.next_move import NextMove
    from ortdoctor.findings import Finding


class AppRow(NamedTuple):
    name: str
    path: str
    verdict: Verdict  # Its state, and why, in plain words.
    reason: str  # The same in the engine's words.
    move: NextMove
    can_undo: bool = False
    refused: bool = False  # A fix was tried, and cannot help.
    has_run: bool = False  # Its code has been run before, so a test of it needs no further asking.


class AppListing(NamedTuple):
    rows: tuple[AppRow, ...] = ()
    findings: tuple[Finding, ...] = ()  # About the list itself.
    never_filled: bool = False


class AppNews(NamedTuple):
    """How a piece of work on the apps ended."""

    listing: AppListing
    message: str = ""
    findings: tuple[Finding, ...] = ()
    paths: tuple[str, ...] = ()  # The apps that it was about.
    result: Result | None = None  # The check of the first, if one was made.
    needs_reading: bool = False  # That result is not what the user set out for.
