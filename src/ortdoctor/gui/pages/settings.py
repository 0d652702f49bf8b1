"""Settings: which GPU, where the packs are kept, and the index and proxy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from ortdoctor.actions import Action
from ortdoctor.gui.pages.page import Host, Page
from ortdoctor.gui.parts import Text, column, frame, scroll_to
from ortdoctor.gui.phrases import say
from ortdoctor.gui.settings.folder import FolderPanel
from ortdoctor.gui.settings.gpu import GpuPanel
from ortdoctor.gui.settings.network import NetworkPanel
from ortdoctor.gui.values import Overview

if TYPE_CHECKING:
    from PySide6.QtGui import QShowEvent


class SettingsPage(Page):
    def __init__(self, window: Host) -> None:
        super().__init__(window)
        buttons = window.button_for
        self._gpu, self._folder, self._network = GpuPanel(buttons), FolderPanel(buttons), NetworkPanel(buttons)
        self.lay_out(
            Text(say("Settings"), "title"),
            _section(say("Which GPU"), self._gpu),
            _section(say("Where packs are kept"), self._folder),
            _section(say("Index and proxy"), self._network),
        )
        self._gpu.changed.connect(window.refresh)
        self._folder.changed.connect(window.refresh)

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            for panel in (self._gpu, self._folder, self._network):
                panel.load()

    def show_overview(self, overview: Overview) -> None:
        if self.isVisible():
            self._gpu.load()
            self._folder.load()

    def perform(self, action: Action) -> None:
        panel = self._folder if action.command in FolderPanel.commands else self._network
        scroll_to(panel, 50)
        panel.perform(action)


def _section(title: str, panel: QWidget) -> QWidget:
    card = frame(column(Text(title, "heading"), panel, gap=8))
    card.setAccessibleName(title)
    return card
