"""ortdoctor's own wizard, which also finds the user's apps, moves those that are ticked, and starts them."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING

from PySide6 import QtCore
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QWidget

from ortdoctor.gui import theme
from ortdoctor.gui.events import accept_as_copy, local_files
from ortdoctor.gui.jobs import JobRunner
from ortdoctor.gui.parts import Item
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import AppOutcome, JobFailure, Outcome, Settings
from ortdoctor.gui.wizard.flow import SetupWizard
from ortdoctor.gui.wizard.page import PageId
from ortdoctor.gui.wizard.shell import Button, Foot
from ortdoctor.gui.worker import tasks

if TYPE_CHECKING:
    from ortdoctor.actions import Action
    from ortdoctor.gui.buttons import ActionButton
    from ortdoctor.gui.wizard.app_list import AppChoice, TickList
    from ortdoctor.gui.wizard_values import Proposal


class OwnWizard(SetupWizard):
    """It can be opened with a pack `marked` at first, or with a way past it to the main window.

    An action that only the main window can perform closes it, and is then `handed_on`.
    """

    _own = True

    def __init__(
        self,
        parent: QWidget | None = None,
        settings: Settings | None = None,
        *,
        marked: str | None = None,
        skippable: bool = False,
    ) -> None:
        super().__init__(parent, app_name="ortdoctor", icon=theme.icon())
        self._settings.update(settings or {})
        self.skipped, self._wanted = False, marked
        self.handed_on: Action | None = None
        self._ways_past = [Foot(Button.CustomButton1, say("Skip for now"), self._leave)] if skippable else []
        self._list: TickList | None = None
        self._planner = JobRunner(self)
        self._planner.failed.connect(self._not_planned)
        self.setAcceptDrops(True)

    def _leave(self, action: Action | None = None) -> None:
        self.skipped, self.handed_on = True, action
        self.reject()

    def _button_for(self, action: Action) -> ActionButton | None:
        from ortdoctor.actions import Command
        from ortdoctor.gui.buttons import ActionButton, label, settings_of

        if action.command is Command.PLAN:  # Its first pages are the plan.
            return ActionButton(label(action), partial(self._survey, settings_of(action)))
        return super()._button_for(action) or ActionButton(label(action), partial(self._leave, action))

    # Finding and ticking

    @cached_property
    def _apps(self) -> AppChoice:
        from ortdoctor.gui.wizard.app_list import AppChoice

        apps = AppChoice(self)
        apps.ticked.connect(self._propose_if_choosing)
        return apps

    def _begin(self) -> None:
        super()._begin()
        QtCore.QTimer.singleShot(50, self, lambda: self._apps.search())

    @property
    def _is_choosing(self) -> bool:
        return self.currentId() == PageId.CHOICE and not (self._runner.busy or self._asking)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        before_consent = self.currentId() == PageId.COMPUTER or self._is_choosing
        if before_consent and local_files(event.mimeData()):
            accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        self._apps.add(local_files(event.mimeData()))
        if self.currentId() == PageId.COMPUTER:
            self.button(Button.NextButton).click()

    def _further_choices(self) -> list[Item]:
        from ortdoctor.gui.wizard.app_list import TickList

        self._list = TickList(self._apps)
        return [self._list]

    def _propose_if_choosing(self) -> None:
        if self._is_choosing:
            self._propose()

    def _propose(self) -> None:
        assert self._list
        offer = self._offer
        has_gpu = offer.fits and not offer.on_cpu
        self._planner.stop()
        self._list.setHidden(not has_gpu)
        self._list.show_moves(())
        if not (has_gpu and (self._apps.wishes or self._apps.adding)):
            super()._propose()
            return
        self._choice.show(None)
        if not self._apps.adding:
            settings = self._settings | ({"pack": offer.pack} if self._wanted else {})
            self._planner.start(self._show_proposal, tasks.joint.propose, settings, list(self._apps.wishes.items()))

    def _show_proposal(self, proposal: Proposal) -> None:
        if self._is_choosing and self._list:
            self._list.show_moves(proposal.moves)
            self._choice.show(proposal)

    def _not_planned(self, failure: JobFailure) -> None:
        if self._is_choosing:
            self._fail(failure)

    # The ending

    def _about_apps(self, outcome: Outcome) -> list[Item]:
        from ortdoctor.gui.wizard.app_endings import app_ending, start_text, unchanged
        from ortdoctor.gui.wizard.ending import FINISH

        if not outcome.apps:
            worth_saying = outcome.succeeded or self._moves
            return [unchanged(self._choose_again if outcome.on_gpu else None)] if worth_saying else []
        first = next((app for app in outcome.apps if app.can_start), None)
        if first:
            start = Foot(Button.CustomButton1, start_text(first), partial(self._start, first, outcome.apps))
            self._lay_out([], [FINISH, start], Button.CustomButton1)
        return [
            app_ending(app, None if app is first else partial(self._start, app, outcome.apps), self._retry_for(app))
            for app in outcome.apps
        ]

    def _retry_for(self, app: AppOutcome, *, prefer_gpu: bool = False) -> partial[None]:
        return partial(self._plan_again, app.path, prefer_gpu)

    def _plan_again(self, path: str, prefer_gpu: bool) -> None:
        self._apps.wishes = {path: prefer_gpu or self._apps.wishes.get(path, False)}
        self._apps.read_again()
        self._choose_again()

    def _start(self, app: AppOutcome, apps: tuple[AppOutcome, ...]) -> None:
        from ortdoctor.gui.wizard.app_endings import AppRuns
        from ortdoctor.gui.wizard.ending import FINISH

        runs = AppRuns(apps, self._button_in_run, self._retry_for)
        self._pages[PageId.RESULT].fill(runs, ready=True, tall=True)
        self._lay_out([], [FINISH], Button.FinishButton)
        runs.start(app)

    def _button_in_run(self, app: AppOutcome, action: Action) -> ActionButton | None:
        """A run may show that the app needs more, such as a GPU that it does not ask for."""
        from ortdoctor.facts.apps import FIXES
        from ortdoctor.gui.buttons import ActionButton, label

        if action.command in FIXES:
            return ActionButton(label(action), self._retry_for(app, prefer_gpu=action.prefer_gpu))
        return self._button_for(action)
