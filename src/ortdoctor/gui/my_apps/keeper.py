"""What the buttons of My apps do, and which of its views is shown."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QStackedWidget, QWidget

from ortdoctor.actions import Action, Command
from ortdoctor.facts.next_move import NextMove
from ortdoctor.gui.app_values import AppListing, AppNews, AppRow
from ortdoctor.gui.my_apps.app_list import AppCards
from ortdoctor.gui.my_apps.card import ShownApp
from ortdoctor.gui.my_apps.work import AppWork
from ortdoctor.gui.pages.page import Host
from ortdoctor.gui.parts import order_tabs
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import JobFailure

if TYPE_CHECKING:
    from ortdoctor.gui.my_apps.details import AppDetails
    from ortdoctor.gui.my_apps.runs import RunScreen
    from ortdoctor.gui.running import RunView


class AppKeeper(QObject):
    """The first of `views` is the list's."""

    shown = Signal(object)  # The `AppListing`.

    def __init__(self, window: Host, views: QStackedWidget) -> None:
        super().__init__(views)
        self._main, self._views = window, views
        self.work, self.list = AppWork(), AppCards(self)
        self.listing: AppListing | None = None
        self._details: AppDetails | None = None
        self._runs: dict[str, RunScreen] = {}
        self._newest: list[str] = []  # Those added in this window come first, where they can be seen.
        self._has_searched = False
        self.work.listed.connect(self._show_listing)
        self.work.searched.connect(lambda news: window.tell(news.message, news.findings))
        self.work.edited.connect(self._edited)
        self.work.changed.connect(self._changed)
        self.work.failed.connect(self._failed)
        self.work.moved_on.connect(self._show_apps)
        back = QShortcut(QKeySequence("Esc"), views, self.show_list)
        back.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)

    # What is shown

    def _show_listing(self, listing: AppListing) -> None:
        self.listing = listing
        if listing.never_filled and not self._has_searched:
            self.find()
        self._show_apps()

    def _show_apps(self) -> None:
        if self.listing is None:
            return
        places = {path: place for place, path in enumerate(self._newest)}
        rows = sorted(self.listing.rows, key=lambda app: places.get(app.path, len(places)))
        self.list.show_apps(list(map(self._as_shown, rows)))
        self.shown.emit(self.listing)
        if self._details:
            self._details.show_app(self._shown_at(self._details.path))

    def _as_shown(self, app: AppRow) -> ShownApp:
        changing, run = self.work.changing, self._runs.get(app.path)
        doing = changing[1] if changing and self.app_at(changing[0]) == app else ""
        return ShownApp(app, doing, running=bool(run and run.view.running), has_last_run=run is not None)

    def _shown_at(self, path: str) -> ShownApp | None:
        app = self._row(path)
        return self._as_shown(app) if app else None

    def _row(self, path: str) -> AppRow | None:
        return next((app for app in self.listing.rows if app.path == path), None) if self.listing else None

    def app_at(self, path: str) -> AppRow | None:
        """The innermost that holds this file or folder."""
        rows = self.listing.rows if self.listing else ()
        holders = (app for app in rows if os.path.join(path, "").startswith(os.path.join(app.path, "")))
        return max(holders, key=lambda app: len(app.path), default=None)

    def _turn_to(self, view: QWidget) -> None:
        if self._views.indexOf(view) < 0:
            self._views.addWidget(view)
        self._views.setCurrentWidget(view)
        self._main.tell("")
        order_tabs(self._views.window())

    def show_list(self) -> None:
        left = self._views.currentWidget()
        if self._views.currentIndex():
            self._views.setCurrentIndex(0)
            self._show_apps()
            order_tabs(self._views.window())
            about = next((path for path, run in self._runs.items() if run is left), None)
            self.list.focus_on(about or (self._details.path if self._details else ""))

    def _open_details(self, path: str) -> AppDetails:
        from ortdoctor.gui.my_apps.details import AppDetails

        if self._details is None:
            self._details = AppDetails(self._main, self, self.show_list)
            self._details.heard.connect(self.work.hear)
        self._turn_to(self._details)
        self._details.open(path, self._shown_at(path))
        self._details.back.setFocus()
        return self._details

    def show_details(self, path: str) -> None:
        """Code that the user has never had us run is not run for a mere look."""
        app = self._row(path)
        self._open_details(path).check(static=not (app and app.has_run))

    def show_run(self, path: str) -> None:
        self._turn_to(self._runs[path])
        self._runs[path].back.setFocus()

    # What the user asks for

    def find(self, folders: Sequence[str] = ()) -> None:
        self._has_searched = True
        if folders or not self.work.searching:
            self.work.search(folders)

    def add(self, paths: Sequence[str]) -> None:
        self.show_list()
        self.work.add(paths)

    def press(self, app: AppRow) -> None:
        from ortdoctor.gui.dialogs import pick_folder

        if app.move is NextMove.LOCATE:
            title = say("Where is {app} now?", app=app.name)
            pick_folder(self._views, title, lambda new: self.work.relocate(app.path, new))
        elif app.move is NextMove.START:
            self.start(app.path, app.name)
        else:
            self._fix(app.path, app.move)

    def start(self, path: str, name: str) -> None:
        self._open_run(path).start(path, name)

    def _open_run(self, path: str) -> RunView:
        from ortdoctor.gui.my_apps.runs import RunScreen

        if path not in self._runs:
            self._runs[path] = run = RunScreen(self._main.button_for, self.show_list)
            run.view.changed.connect(self.work.refresh)
            run.view.ended.connect(self._show_apps)
        self.show_run(path)
        return self._runs[path].view

    def _fix(self, path: str, move: NextMove) -> None:
        if self._may_change(path):
            self.work.fix(path, self._name_of(path), move)

    def undo(self, path: str) -> None:
        if self._may_change(path):
            self.work.undo(path, self._name_of(path))

    def _name_of(self, path: str) -> str:
        return app.name if (app := self.app_at(path)) else os.path.basename(path)

    def _may_change(self, path: str) -> bool:
        app = self.app_at(path)
        if self.work.changing:
            self._main.tell(say("One app is changed at a time. Wait for that one, or cancel it."))
            return False
        if app and app.path in self._runs and self._runs[app.path].view.running:
            self._main.tell(say("Stop {app} first. Its files cannot be changed while it runs.", app=app.name))
            return False
        self._main.tell("")
        if self._details and self._is_showing_details_of(path):
            self._details.open(path, self._shown_at(path))  # What its check has found is about to be out of date.
        elif app:
            self.show_list()
            self.list.focus_on(app.path)
        return True

    def forget(self, path: str) -> None:
        self.show_list()
        self.work.forget(path)
        if (run := self._runs.get(path)) and not run.view.running:
            self._views.removeWidget(self._runs.pop(path))
            run.deleteLater()

    def perform(self, action: Action) -> None:
        command, path = action.command, action.target or ""
        if command is Command.APPS_SCAN:
            self.show_list()
            self.find([path] if path else [])
        elif command is Command.APPS_REMOVE:
            self.forget(path)
        elif command in (Command.RUN, Command.WATCH):
            self._start_program(action)
        elif command is Command.CHECK:
            self._open_details(path).check(static=False)
        elif command is Command.UNDO:
            self.undo(path)
        elif (app := self.app_at(path)) and app.refused:
            self.show_details(app.path)
        elif action.prefer_gpu:
            self._fix(path, NextMove.PREFER_GPU)
        else:
            self._fix(path, NextMove.MOVE if command is Command.FIX_GPU else NextMove.FIX)

    def _start_program(self, action: Action) -> None:
        app = next(filter(None, map(self.app_at, filter(os.path.isabs, reversed(action.program)))), None)
        if app and self._as_shown(app).changing:
            self._main.tell(say("{app} is being changed. Start it once that has ended.", app=app.name))
            return
        view = self._open_run(app.path if app else action.program[0])
        if not view.running:
            view.perform(action, *((app.path, app.name) if app else ()))

    # How it ended

    def _edited(self, news: AppNews) -> None:
        self._main.tell(news.message, news.findings)
        if news.paths:
            self._newest = list(dict.fromkeys([*news.paths, *self._newest]))
            self._show_apps()
            self.list.focus_on(news.paths[0])

    def _changed(self, news: AppNews, asked_for: str) -> None:
        """A user who has turned to something else is told, and left there."""
        assert news.result
        self._main.refresh()  # It may have finished a download that the verdict speaks of.
        path, is_on_the_list = news.paths[0], self._views.isVisible() and not self._views.currentIndex()
        if self._is_showing_details_of(asked_for) or (news.needs_reading and is_on_the_list):
            self._open_details(path).show_result(news.result)
            if self._views.isVisible():
                return
        self._show_apps()
        self.list.focus_on(path)
        self._main.tell(news.message, news.findings, folded=not news.needs_reading)

    def _is_showing_details_of(self, path: str) -> bool:
        return self._details is not None and self._views.currentWidget() is self._details and self._details.path == path

    def _failed(self, failure: JobFailure, path: str) -> None:
        if path and self._is_showing_details_of(path):
            self.show_details(path)
        elif path:
            self._show_apps()
            self.list.focus_on(path)
        if not failure.cancelled:
            happened = say("{app} was left as it was.", app=self._name_of(path)) if path and failure.findings else ""
            self._main.tell(happened or failure.message, failure.findings)
