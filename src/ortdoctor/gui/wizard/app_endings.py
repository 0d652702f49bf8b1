"""What the last page says of the user's apps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from ortdoctor.actions import Action
from ortdoctor.findings import Cause, Finding
from ortdoctor.gui.buttons import ActionButton, no_buttons
from ortdoctor.gui.cards import cards
from ortdoctor.gui.parts import Banner, Fold, Item, Slot, button, column
from ortdoctor.gui.phrases import as_a_whole, joined, say
from ortdoctor.gui.values import AppOutcome, Tone, Verdict


def start_text(app: AppOutcome) -> str:
    return say("Start {app}", app=app.name)


def reason(finding: Finding) -> str:
    """Where the summary says only that the GPU stays unused, the evidence tells why."""
    if finding.cause is Cause.GPU_NOT_USED and finding.is_error and finding.evidence:
        return joined(as_a_whole(finding.summary), say("Why: {reason}.", reason=finding.evidence[0].rstrip(".")))
    return as_a_whole(finding.summary)


def unchanged(choose: Callable[[], object] | None) -> Item:
    """With no way to `choose` apps, the GPU has not passed."""
    title = say("Your apps are unchanged")
    if choose is None:
        return Banner(Verdict(Tone.NOTE, title, say("We change an app only once your GPU has passed its test.")))
    text = say("One that was on the CPU stays there until you move it, now or later.")
    return Banner(Verdict(Tone.NOTE, title, text), button(say("Choose apps"), choose))


def app_ending(app: AppOutcome, start: Callable[[], object] | None, retry: Callable[[], object]) -> Item:
    """With no `start`, that button is at the foot."""
    buttons = []
    if app.can_start and start:
        buttons = [button(say("Start"), start, name=start_text(app))]
    elif app.can_retry and not app.can_start:
        buttons = [button(say("Try again"), retry, name=say("Try again with {app}", app=app.name))]
    if not app.findings:
        return Banner(app.verdict, *buttons)
    told = partial(cards, app.findings, no_buttons, own=False)
    text = app.verdict.text if app.can_start else joined(reason(app.findings[0]), app.verdict.text)
    title = say("More about {app}", app=app.name)
    return column(Banner(app.verdict._replace(text=text), *buttons), Fold(title, told), gap=4)


class AppRuns(QWidget):
    """The apps that have been started, the latest on top, and below them the others."""

    def __init__(
        self,
        apps: Sequence[AppOutcome],
        buttons: Callable[[AppOutcome, Action], ActionButton | None],
        retry_for: Callable[[AppOutcome], Callable[[], object]],
    ) -> None:
        super().__init__()
        self._waiting, self._buttons, self._retry_for = list(apps), buttons, retry_for
        self._runs, self._others = column(gap=14), Slot()
        self.setLayout(column(self._runs, self._others, gap=14))

    def start(self, app: AppOutcome) -> None:
        from ortdoctor.gui.running import RunView

        self._waiting.remove(app)
        self._runs.insertWidget(0, view := RunView(partial(self._buttons, app)))
        view.lower()  # Which puts it first among its siblings, and so in the order of Tab.
        self._others.fill(*(app_ending(one, partial(self.start, one), self._retry_for(one)) for one in self._waiting))
        view.start(app.path, app.name)
