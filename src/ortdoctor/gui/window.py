"""The main window: the list of pages, and the one runner through which the packs are read and changed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6 import QtCore
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QLabel, QListWidget, QMainWindow, QStackedWidget, QWidget

from ortdoctor.gui import theme
from ortdoctor.gui.activity import Activity
from ortdoctor.gui.events import accept_as_copy, local_files, presses_a_button
from ortdoctor.gui.jobs import Arguments, JobRunner, import_when_idle, stop_work
from ortdoctor.gui.pages.apps import MyAppsPage
from ortdoctor.gui.pages.names import COMPUTER, HELP, LOG, MY_APPS, PAGES
from ortdoctor.gui.pages.page import Page
from ortdoctor.gui.parts import Fold, Slot, Text, add, announce, button, column, frame, holder, order_tabs, row, tr
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.values import Change, JobFailure, Outcome, Overview, Settings, Tone, Verdict
from ortdoctor.gui.worker import tasks
from ortdoctor.version import __version__

if TYPE_CHECKING:  # PySide builds each class when it is first imported, which the first picture would wait for.
    from PySide6.QtCore import QMimeData
    from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent, QPaintEvent

    from ortdoctor.actions import Action
    from ortdoctor.findings import Finding
    from ortdoctor.gui.buttons import ActionButton
    from ortdoctor.gui.worker.line import Line


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("ortdoctor")
        self.setAcceptDrops(True)
        theme.dress(self, 1080, 680)
        self.overview: Overview | None = None
        self._started = self._may_close = self._is_changing = False
        self._waiting: Verdict | None = None
        self._activity, self._notice, self._stack = Activity(self._fail, "notice"), Slot(gap=8), QStackedWidget()
        self.runner = self._activity.runner
        self._apps = MyAppsPage(self)
        self._pages: dict[str, Page] = {MY_APPS: self._apps}
        self._stack.addWidget(self._apps)
        right = column(self._stack, self._activity, self._notice, gap=0)
        right.setStretch(0, 1)
        self.setCentralWidget(holder(row(self._side(), right, gap=0, grow=1)))

    def _side(self) -> QWidget:
        logo = QLabel()
        logo.setPixmap(theme.icon().pixmap(28, 28))
        self._list = QListWidget()
        self._list.setObjectName("pages")
        self._list.setAccessibleName(tr(say("Pages")))
        self._list.addItems(list(map(tr, PAGES)))
        self._list.setCurrentRow(0)
        self._list.currentRowChanged.connect(self._show_page)
        self._list.itemClicked.connect(self._leave_an_apps_view)
        buttons = (
            button(say("Set up…"), self.open_wizard, name=say("Open the set-up wizard")),
            button(say("Copy report"), self.copy_report),
        )
        name = row(6, logo, Text("ortdoctor", "heading"), gap=8, grow=2)
        version = row(None, Text(say("Version {number}", number=__version__), "small", wrap=False), None)
        side = frame(column(8, name, 8, self._list, *buttons, version, gap=8), "side", margin=12)
        side.setFixedWidth(max(190, max(side.fontMetrics().horizontalAdvance(tr(name)) for name in PAGES) * 3 // 2))
        return side

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._started:  # All that can wait for the first picture does.
            self._started = True
            QTimer.singleShot(0, self, self._begin)

    def _begin(self) -> None:
        from PySide6.QtGui import QKeySequence, QShortcut

        for number, name in enumerate(PAGES, 1):
            QShortcut(QKeySequence(f"Ctrl+{number}"), self, partial(self.go_to, name))
        QShortcut(QKeySequence("F1"), self, partial(self.go_to, HELP))
        QShortcut(QKeySequence("F5"), self, self._refresh_all)
        QShortcut(QKeySequence("Ctrl+Q"), self, self.close)
        QShortcut(QKeySequence("Ctrl+V"), self, lambda: self._take(QApplication.clipboard().mimeData()))
        self.refresh()
        QTimer.singleShot(0, self, self._begin_apps)
        import_when_idle(self, "cards", "performing", "drops", "meters", "chain_view", "my_apps.details", "running")

    def _begin_apps(self) -> None:
        self._apps.apps.work.refresh()
        self.windowHandle().activeChanged.connect(self._notice_changes)

    def start_app(self, path: str, name: str) -> None:
        self._apps.apps.start(path, name)

    def _notice_changes(self) -> None:
        """The user may have been away to move, update or delete an app."""
        if self.isVisible() and self.isActiveWindow() and self._apps.apps.listing:
            self._apps.apps.work.refresh()

    def _refresh_all(self) -> None:
        self.refresh()
        self._apps.apps.work.refresh()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not presses_a_button(self, event):
            super().keyPressEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._may_close and self._asks_before_closing():
            event.ignore()
            return
        self.hide()
        stop_work(self)
        super().closeEvent(event)

    def _asks_before_closing(self) -> bool:
        from ortdoctor.gui.dialogs import ask_before_closing

        if any(runner.careful for runner in self.findChildren(JobRunner)):
            text = say("A change is under way. If you close now it is stopped, and nothing is left half done.")
        elif self._is_changing:
            text = say("Work on GPU support is under way. If you close now it is stopped.")
        else:
            return False

        def close() -> None:
            self._may_close = True
            QTimer.singleShot(0, self, self.close)

        text = joined(text, say("What has been downloaded is kept for next time."))
        ask_before_closing(self, say("Stop and close?"), text, close)
        return True

    # Pages

    @property
    def _current(self) -> str:
        return PAGES[self._list.currentRow()]

    def go_to(self, name: str) -> Page:
        self._list.setCurrentRow(PAGES.index(name))
        self._list.setFocus()
        return self._pages[name]

    def _show_page(self) -> None:
        from ortdoctor.gui.pages.making import PAGE_MAKERS

        if (name := self._current) not in self._pages:
            self._pages[name] = page = PAGE_MAKERS[name](self)
            self._stack.addWidget(page)
            if self.overview:
                page.show_overview(self.overview)
            if self._waiting:
                page.show_waiting(self._waiting)
        self._stack.setCurrentWidget(self._pages[name])
        self._notice.fill()
        order_tabs(self)

    def _leave_an_apps_view(self) -> None:
        if self._current == MY_APPS:
            self._apps.apps.show_list()

    def button_for(self, action: Action) -> ActionButton:
        from ortdoctor.gui.performing import button_in_window

        return button_in_window(self, action)

    def perform(self, action: Action) -> None:
        if press := self.button_for(action).press:
            press()

    def is_refused(self, path: str) -> bool:
        app = self._apps.apps.app_at(path)
        return app is not None and app.refused

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        data = event.mimeData()
        if local_files(data) or (data.hasText() and not data.hasUrls()):
            accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        self._take(event.mimeData())

    def _take(self, data: QMimeData | None) -> None:
        from ortdoctor.gui.drops import for_one_page, paths_in

        if data and (paths := paths_in(data)):
            name, taken = for_one_page(paths, self._current)
            page = self.go_to(name)
            if page is self._apps:
                self._apps.apps.add(taken)
            else:
                page.take(taken[0])
            if len(taken) < len(paths):
                self.tell(say("Only apps can be given several at a time, so not all of these were taken."))
        elif data and data.text().strip():
            self.go_to(LOG).take_text(data.text())

    # The packs

    def refresh(self) -> None:
        if not self.runner.busy:
            self.runner.start(self._first_look, tasks.overview.overview)

    def _first_look(self, overview: Overview) -> None:
        self._show(overview)
        if overview.stale and overview.can_validate:
            text = say("The driver or the GPU has changed, or the last fault may have passed.")
            self._prove(say("A test is due again"), text)

    def _show(self, overview: Overview) -> None:
        self.overview, self._waiting = overview, None
        for page in self._pages.values():
            page.show_overview(overview)

    def retry(self, settings: Settings | None = None) -> None:
        if not settings:
            if self._current != COMPUTER:
                self._list.setCurrentRow(0)
                self._apps.apps.show_list()
            self._prove(say("Testing again"), say("We run a real model and check its answers."))
        elif self._is_free():
            self._activity.run(say("Testing"), self._proven, tasks.outcomes.prove_again, settings)

    def _proven(self, outcome: Outcome) -> None:
        """The status may speak of another pack or Python, so the outcome is told."""
        self._activity.hide()
        self.tell(joined(outcome.verdict.title, outcome.verdict.text, between=". "), outcome.findings)
        self._look_again()

    def _prove(self, title: str, text: str) -> None:
        if self.change(say("Testing"), tasks.store.retry):
            self._is_changing, self._waiting = False, Verdict(Tone.BUSY, title, text)
            for page in self._pages.values():
                page.show_waiting(self._waiting)

    def change(self, doing: str, task: Callable[[Line, *Arguments], Change], *arguments: *Arguments) -> bool:
        if not self._is_free():
            return False
        self._notice.fill()
        self._activity.run(doing, self._changed, task, *arguments)
        self._is_changing = True
        return True

    def _is_free(self) -> bool:
        """Only looking can be interrupted."""
        if not self._activity.isHidden():
            self.tell(say("Wait for what is running, or cancel it."))
        return self._activity.isHidden()

    def _changed(self, change: Change) -> None:
        self._is_changing = False
        self._show(change.overview)
        self.tell(change.message, change.findings)

    def _fail(self, failure: JobFailure) -> None:
        was_changing, self._is_changing = not self._activity.isHidden(), False
        if not failure.cancelled:
            self.tell(failure.message, failure.findings)
        if was_changing:
            self._activity.hide()
            self._look_again()
        else:
            verdict = Verdict(Tone.BAD, say("This computer could not be examined"), say("Press F5 to try again."))
            self._show(Overview(verdict))

    def tell(self, message: str, findings: tuple[Finding, ...] = (), *, folded: bool = False) -> None:
        from ortdoctor.gui.cards import cards

        if not (message or findings):
            self._notice.fill()
            return
        said = column()
        if message:
            add(said, Text(message))
        if findings:
            found = partial(cards, findings[:2], self.button_for)
            add(said, Fold(say("Details"), found) if folded else found())
        dismiss = button(say("Dismiss"), self._notice.fill, "link")
        self._notice.fill(frame(row(said, column(dismiss, None), gap=14, grow=0), "notice", margin=18))
        announce(self, tr(message) or findings[0].summary)

    def open_wizard(self, settings: Settings | None = None, marked: str | None = None) -> None:
        from ortdoctor.gui.wizard import OwnWizard

        if self._is_free():
            wizard = OwnWizard(self, settings, marked=marked)
            wizard.finished.connect(lambda: self._after_wizard(wizard.handed_on))
            wizard.setAttribute(QtCore.Qt.WidgetAttribute.WA_DeleteOnClose)
            wizard.open()

    def _after_wizard(self, action: Action | None) -> None:
        QTimer.singleShot(0, self, self._look_again)
        if action:
            QTimer.singleShot(0, self, partial(self.perform, action))

    def _look_again(self) -> None:
        if self.isVisible():
            self.runner.start(self._show, tasks.overview.overview)
            self._apps.apps.work.refresh()

    def copy_report(self, target: str | None = None) -> None:
        if self._is_free():
            self._activity.run(say("Writing the report"), self._reported, tasks.overview.write_report, target)

    def _reported(self, report: str) -> None:
        self.copy(report)
        if self.overview is None:
            self._activity.hide()
            self.refresh()

    def copy(self, report: str) -> None:
        QApplication.clipboard().setText(report)
        self.tell(say("The report is on the clipboard, without your user name, home folder or passwords."))
