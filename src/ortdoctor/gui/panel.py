"""A small panel for an app's own settings: whether it can use the GPU, with Retry validation and a way to set up."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from ortdoctor.gui import theme
from ortdoctor.gui.brand import AnyColour, AnyIcon, app_brand
from ortdoctor.gui.jobs import JobRunner
from ortdoctor.gui.parts import Banner, Slot, button, column, frame, restyle, row, window_title
from ortdoctor.gui.phrases import say
from ortdoctor.gui.requests import AnyPath, settings_from
from ortdoctor.gui.values import JobFailure, PanelState, Tone, Verdict
from ortdoctor.gui.worker import tasks
from ortdoctor.platforms import unserved

if TYPE_CHECKING:
    from PySide6.QtGui import QShowEvent

    from ortdoctor.actions import Action
    from ortdoctor.findings import Report
    from ortdoctor.gui.buttons import ActionButton
    from ortdoctor.gui.wizard import SetupWizard

_LOOKING = PanelState(Verdict(Tone.BUSY, say("Looking at your computer")))
_TESTING = PanelState(Verdict(Tone.BUSY, say("Testing again"), say("We run a real model and check its answers.")))


class StatusPanel(QWidget):
    """It takes the keyword arguments of `SetupWizard`, and looks again whenever it is shown.

    After a retry or a set-up, `report` is what that came to, and `changed` tells the app to make its sessions anew.
    """

    changed = Signal()

    def __init__(
        self,
        parent: QWidget | None = None,
        *,
        pack: str | None = None,
        catalogue: AnyPath | None = None,
        isolated: bool = False,
        python: AnyPath | None = None,
        model: AnyPath | None = None,
        timeout: float | None = None,
        index_url: str | None = None,
        app_name: str | None = None,
        icon: AnyIcon | None = None,
        accent: AnyColour | None = None,
    ) -> None:
        from ortdoctor.gui.wizard import SetupWizard

        brand = app_brand(app_name, icon, accent)
        super().__init__(parent)
        self.report: Report | None = None
        self._name = brand.name or say("This app")
        self._settings = settings_from(pack, catalogue, isolated, python, model, timeout, index_url)
        self._make_wizard = partial(
            SetupWizard,
            pack=pack,
            catalogue=catalogue,
            isolated=isolated,
            python=python,
            model=model,
            timeout=timeout,
            index_url=index_url,
            app_name=brand.name,
            icon=brand.icon,
            accent=brand.accent,
        )
        self._state = _LOOKING
        self._runner = JobRunner(self)
        self._runner.failed.connect(self._fail)

        self._banner, self._findings = Banner(_LOOKING.verdict, framed=False), Slot()
        self._retry = button(say("Retry validation"), self.retry)
        self._set_up = button(say("Set up…"), self._open_wizard)
        self._cancel = button(say("Cancel"), self._runner.cancel)
        logo = QLabel()
        logo.setPixmap(brand.icon.pixmap(24, 24))
        foot = row(logo, None, self._cancel, self._set_up, self._retry)
        self.setLayout(column(frame(column(self._banner, foot, gap=12)), self._findings, gap=8))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.setMinimumWidth(340)
        self.setWindowTitle(window_title(self._name))
        self.setWindowIcon(brand.icon)
        theme.style(self, brand.accent)
        self._show(_LOOKING)

    @property
    def on_gpu(self) -> bool:
        """Whether the panel says that the GPU has passed its test."""
        return self._state.on_gpu

    def refresh(self) -> None:
        """Look again, as after a session's fallback. It runs no test."""
        if self._state is not _TESTING:
            self._runner.start(self._show, tasks.panel.look, self._settings, self._name)

    def retry(self) -> None:
        """Do what the button Retry validation does."""
        self._show(_TESTING)
        self._runner.start(self._retried, tasks.panel.retry, self._settings, self._name)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _retried(self, state: PanelState) -> None:
        self.report = state.report
        self._show(state)
        self.changed.emit()

    def _fail(self, failure: JobFailure) -> None:
        if failure.cancelled:
            self._show(_LOOKING)
            self.refresh()
            return
        verdict, has_a_cure = failure.verdict(say("That did not work")), not unserved()
        self._show(PanelState(verdict, failure.findings, can_validate=has_a_cure, wants_setup=has_a_cure))

    def _show(self, state: PanelState) -> None:
        from ortdoctor.gui.cards import cards

        self._state = state
        self._banner.show_verdict(state.verdict)
        self._cancel.setVisible(state is _TESTING)
        self._set_up.setVisible(state.wants_setup)
        self._retry.setEnabled(state.can_validate)
        troubled = state.verdict.state in (Tone.WARNING, Tone.BAD)
        restyle(self._retry, "role", "primary" if troubled and state.can_validate else "")
        restyle(self._set_up, "role", "" if state.can_validate else "primary")
        found = cards(state.findings, self._button_for, unfolded=1, lead=False, own=False)
        self._findings.fill(*([found] if state.findings else []))

    def _button_for(self, action: Action) -> ActionButton | None:
        """The panel's own two buttons are all that it has."""
        from ortdoctor.actions import Command
        from ortdoctor.gui.buttons import ActionButton

        is_for_another_pack = action.pack not in (None, self._settings.get("pack", action.pack))
        if action.python or action.gpu or action.timeout or is_for_another_pack:
            return None
        if action.command is Command.VALIDATE and self._state.can_validate:
            return ActionButton(say("Retry validation"), None)
        if action.command is Command.SETUP:
            return ActionButton(say("Set up…"), None if self._state.wants_setup else self._open_wizard)
        return None

    def _open_wizard(self) -> None:
        wizard = self._make_wizard(self)
        wizard.finished.connect(partial(self._wizard_closed, wizard))
        wizard.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        wizard.open()

    def _wizard_closed(self, wizard: SetupWizard, _result: int) -> None:
        self.refresh()
        if wizard.report:
            self.report = wizard.report
            self.changed.emit()
