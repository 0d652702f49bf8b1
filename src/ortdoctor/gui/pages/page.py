"""What every page of the main window has, and what it can ask of the window."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from PySide6.QtWidgets import QScrollArea, QWidget

from ortdoctor.gui.jobs import Arguments, JobRunner
from ortdoctor.gui.parts import Item, column, scrolled
from ortdoctor.gui.values import Change, Overview, Settings, Verdict

if TYPE_CHECKING:
    from ortdoctor.actions import Action
    from ortdoctor.findings import Finding
    from ortdoctor.gui.buttons import ActionButton
    from ortdoctor.gui.worker.line import Line


class Host(Protocol):
    overview: Overview | None
    runner: JobRunner

    def go_to(self, name: str) -> Page: ...
    def tell(self, message: str, findings: tuple[Finding, ...] = (), *, folded: bool = False) -> None: ...
    def is_refused(self, path: str) -> bool: ...
    def copy(self, report: str) -> None: ...
    def refresh(self) -> None: ...
    def copy_report(self, target: str | None = None) -> None: ...
    def retry(self, settings: Settings | None = None) -> None: ...
    def open_wizard(self, settings: Settings | None = None, marked: str | None = None) -> None: ...
    def button_for(self, action: Action) -> ActionButton: ...
    def change(self, doing: str, task: Callable[[Line, *Arguments], Change], *arguments: *Arguments) -> bool: ...


def page_body(*items: Item) -> QScrollArea:
    body = column(*items, None, gap=14)
    body.setContentsMargins(26, 22, 26, 20)
    return scrolled(body)


class Page(QWidget):
    def __init__(self, window: Host) -> None:
        super().__init__()
        self.main = window

    def lay_out(self, *items: Item) -> None:
        self.setLayout(column(page_body(*items)))

    def show_waiting(self, verdict: Verdict) -> None:
        """The computer is being tested, and what was known of it is no longer to be trusted."""

    def show_overview(self, overview: Overview) -> None:
        """The packs or their proofs have changed."""

    def take(self, path: str) -> None:
        """A file or folder was dropped for this page."""

    def take_text(self, text: str) -> None:
        """Text was dropped or pasted for this page."""

    def perform(self, action: Action) -> None:
        """One of the commands that `performing.page_of` gives to this page."""
