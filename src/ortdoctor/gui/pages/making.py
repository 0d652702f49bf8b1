"""The pages that are built when they are first opened."""

from __future__ import annotations

from collections.abc import Callable

from ortdoctor.gui.pages import computer, guide, history, log, model, names, packs, settings
from ortdoctor.gui.pages.page import Host, Page

PAGE_MAKERS: dict[str, Callable[[Host], Page]] = {
    names.COMPUTER: computer.ComputerPage,
    names.PACKS: packs.PacksPage,
    names.LOG: log.LogPage,
    names.MODEL: model.ModelPage,
    names.HISTORY: history.HistoryPage,
    names.SETTINGS: settings.SettingsPage,
    names.HELP: guide.HelpPage,
}
