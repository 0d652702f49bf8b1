"""A part of Settings as a dialog, for a screen that has no Settings page behind it."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from ortdoctor.actions import Action
from ortdoctor.gui.buttons import ActionButton, label, no_buttons
from ortdoctor.gui.parts import Text, button, column, row, scrolled, tr
from ortdoctor.gui.phrases import say
from ortdoctor.gui.settings.folder import FolderPanel
from ortdoctor.gui.settings.network import NetworkPanel
from ortdoctor.gui.settings.panel import Panel

_WIDTH, _HEIGHT = 660, 440


class SettingDialog(QDialog):
    """It closes once the setting has changed, and then calls `changed`. An app's own index goes before ours."""

    def __init__(
        self,
        parent: QWidget,
        action: Action,
        changed: Callable[[], object],
        *,
        own: bool = True,
        apps_index: bool = False,
    ) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        close = button(say("Close"), self.reject)
        panel: Panel
        if action.command in FolderPanel.commands:
            title, panel, last = say("Where GPU support is kept"), FolderPanel(no_buttons, own=own), [row(None, close)]
        else:
            title, panel, last = say("Index and proxy"), NetworkPanel(no_buttons, close, own=own), []
            if apps_index:
                panel.index.overrule(say("This app has an index of its own."))
        self.setWindowTitle(tr(title))
        self.setLayout(column(scrolled(column(Text(title, "heading"), panel, None, *last, gap=12, margin=24))))
        self.resize(min(_WIDTH, parent.window().width()), min(_HEIGHT, parent.window().height()))
        panel.changed.connect(self.accept, Qt.ConnectionType.QueuedConnection)
        self.finished.connect(panel.runner.stop)
        self.accepted.connect(changed)
        self.open()
        panel.load()
        panel.perform(action)


def setting_button(
    parent: QWidget, action: Action, changed: Callable[[], object], *, own: bool = True, apps_index: bool = False
) -> ActionButton | None:
    """For a screen's `Buttons`. None unless the action is about a setting. `Action(Command.SET_FOLDER)` is one."""
    if action.command not in (*FolderPanel.commands, *NetworkPanel.commands):
        return None
    return ActionButton(label(action), lambda: SettingDialog(parent, action, changed, own=own, apps_index=apps_index))
