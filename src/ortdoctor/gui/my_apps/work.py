"""The work on the apps, with a strip for each piece that is under way. A search holds up nothing else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from ortdoctor.facts.next_move import NextMove
from ortdoctor.gui.activity import Activity
from ortdoctor.gui.app_values import AppListing, AppNews
from ortdoctor.gui.jobs import Arguments, JobRunner
from ortdoctor.gui.parts import column
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import JobFailure
from ortdoctor.gui.worker import tasks

if TYPE_CHECKING:
    from ortdoctor.gui.worker.line import Line


class AppWork(QWidget):
    listed = Signal(object)  # An `AppListing`.
    searched = Signal(object)  # `AppNews`, as with the next two.
    edited = Signal(object)
    changed = Signal(object, str)  # With the path that the change was asked for by.
    failed = Signal(object, str)  # A `JobFailure`, and the app whose change failed, if it was that.
    moved_on = Signal()  # A search or a change has begun or ended.

    def __init__(self) -> None:
        super().__init__()
        self._lister = JobRunner(self)
        self._lister.failed.connect(self._fail)
        self._searcher, self._editor = Activity(self._fail, "notice"), Activity(self._fail, "notice")
        self._changer = Activity(self._not_changed, "notice")
        self.setLayout(column(self._searcher, self._editor, self._changer, gap=0))
        self._edits: list[Callable[[], None]] = []
        self._changing, self._look_again = ("", ""), False
        self._searcher.runner.busy_changed.connect(self.moved_on)
        self._changer.runner.busy_changed.connect(self.moved_on)
        self._editor.runner.busy_changed.connect(self._edit_next)

    @property
    def searching(self) -> bool:
        return self._searcher.runner.busy

    @property
    def changing(self) -> tuple[str, str] | None:
        """The app's path, and what is being done to it."""
        return self._changing if self._changer.runner.busy else None

    def refresh(self) -> None:
        """An app is not read while it is half changed. That work ends with a list of its own."""
        if self._lister.busy:
            self._look_again = True
        elif not self._changer.runner.busy:
            self._look_again = False
            self._lister.start(self._listed, tasks.app_rows.listing)

    def _listed(self, listing: AppListing) -> None:
        self.listed.emit(listing)
        if self._look_again:
            self.refresh()

    def hear(self, news: AppNews) -> None:
        if self._lister.busy:  # What it has read may be older.
            self._lister.stop()
            self.refresh()
        self.listed.emit(news.listing)

    def search(self, folders: Sequence[str]) -> None:
        self._searcher.run(say("Looking for your apps"), self._searched, tasks.apps.find_apps, folders)

    def _searched(self, news: AppNews) -> None:
        self.hear(news)
        self.searched.emit(news)

    def add(self, paths: Sequence[str]) -> None:
        self._edit(say("Adding"), tasks.apps.add_apps, paths)

    def forget(self, path: str) -> None:
        self._edit(say("Forgetting"), tasks.apps.forget, path)

    def relocate(self, old: str, new: str) -> None:
        self._edit(say("Adding"), tasks.apps.relocate, old, new)

    def _edit(self, doing: str, task: Callable[[Line, *Arguments], AppNews], *arguments: *Arguments) -> None:
        """They take turns, so that a second drop does not cancel the first."""
        self._edits.append(lambda: self._editor.run(doing, self._edited, task, *arguments))
        self._edit_next()

    def _edit_next(self) -> None:
        if self._edits and not self._editor.runner.busy:
            self._edits.pop(0)()

    def _edited(self, news: AppNews) -> None:
        self.hear(news)
        self.edited.emit(news)

    def fix(self, path: str, name: str, move: NextMove) -> None:
        if move is NextMove.FIX:
            self._changing, doing = (path, say("Being fixed")), say("Fixing {app}", app=name)
        else:
            self._changing, doing = (path, say("Moving to the GPU")), say("Moving {app} to the GPU", app=name)
        self._changer.run(doing, self._changed, tasks.fixes.fix_app, path, move)
        self._changer.runner.take_care()

    def undo(self, path: str, name: str) -> None:
        self._changing = path, say("Undoing its fix")
        self._changer.run(say("Undoing the fix of {app}", app=name), self._changed, tasks.fixes.undo_fix, path)
        self._changer.runner.take_care()

    def _changed(self, news: AppNews) -> None:
        self.hear(news)
        self.changed.emit(news, self._changing[0])

    def _fail(self, failure: JobFailure) -> None:
        self.failed.emit(failure, "")

    def _not_changed(self, failure: JobFailure) -> None:
        """Cancel may have come after the change was made, so what is shown may no longer be true."""
        self.refresh()
        self.failed.emit(failure, self._changing[0])
