"""Runs one task of `worker.tasks` at a time, away from the window, with progress, questions and cancelling."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

from PySide6.QtCore import QCoreApplication, QObject, QProcess, QTimer, Signal
from PySide6.QtWidgets import QApplication

from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import JobFailure

if TYPE_CHECKING:
    from ortdoctor.gui.worker.line import Line

Arguments = TypeVarTuple("Arguments")
Value = TypeVar("Value")

_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from ortdoctor.gui.worker.line import serve; serve()"
_PATIENCE_MS = 4000
_CAREFUL_PATIENCE_MS = 60_000


def _application() -> QCoreApplication:
    application = QCoreApplication.instance()
    assert application
    return application


def import_when_idle(owner: QObject, *modules: str) -> None:
    """While the worker starts, import this package's later views one at a time, so that no result waits for all."""
    if modules:

        def step() -> None:
            __import__(f"ortdoctor.gui.{modules[0]}")
            import_when_idle(owner, *modules[1:])

        QTimer.singleShot(20, owner, step)


class JobRunner(QObject):
    """Starting a task drops the one before it. Signals and callbacks arrive on the window's thread."""

    progressed = Signal(object)
    asked = Signal(object)
    failed = Signal(object)
    busy_changed = Signal(bool)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._worker: _Process | _Thread | None = None
        self._on_done: Callable[[Any], object] | None = None
        self._cancelled = self._careful = False

    @property
    def busy(self) -> bool:
        return self._worker is not None

    def start(
        self, on_done: Callable[[Value], object], task: Callable[[Line, *Arguments], Value], *arguments: *Arguments
    ) -> None:
        if self._worker:
            self._drop()
        self._on_done, self._cancelled, self._careful = on_done, False, False
        # It belongs to the application, so that it can wind down after its window has gone.
        self._worker = (_Thread if getattr(sys, "frozen", False) else _Process)(_application())
        self.destroyed.connect(self._worker.abandon)
        _application().aboutToQuit.connect(self._worker.finish)
        self._worker.heard.connect(self._hear)
        self._worker.begin(task, arguments)
        self.busy_changed.emit(True)

    @property
    def careful(self) -> bool:
        return self.busy and self._careful

    def take_care(self) -> None:
        """The task changes the user's own files, and must be given time to leave them in order."""
        assert self._worker
        self._careful, self._worker.patience = True, _CAREFUL_PATIENCE_MS

    def answer(self, value: object) -> None:
        if self._worker and not self._cancelled:
            self._worker.answer(value)

    def cancel(self) -> None:
        if self._worker:
            self._cancelled = True
            self._worker.abandon()

    def stop(self) -> None:
        """Cancel without a word."""
        if self._worker:
            self._drop()
            self.busy_changed.emit(False)

    def _drop(self) -> None:
        assert self._worker
        worker, self._worker, self._on_done = self._worker, None, None
        worker.heard.disconnect(self._hear)
        worker.is_dropped = True
        worker.abandon()

    def _hear(self, kind: str, value: Any) -> None:
        if kind in ("event", "question"):
            if not self._cancelled:
                (self.progressed if kind == "event" else self.asked).emit(value)
            return
        on_done = self._on_done
        assert on_done
        self._drop()
        try:
            if kind == "done":
                on_done(value)
            else:
                self.failed.emit(value if kind == "failed" else self._crashed(value))
        finally:
            self.busy_changed.emit(self.busy)

    def _crashed(self, details: str) -> JobFailure:
        if self._cancelled:  # It took too long to stop, and was killed.
            return JobFailure(cancelled=True)
        from ortdoctor.gui import crashes

        crashes.show(details)
        return JobFailure(say("Something went wrong that should not have."))


def stop_work(closed: QObject) -> None:
    """Stop all of a window's runners. If no window is left to hold up, return only when their workers are gone."""
    for runner in closed.findChildren(JobRunner):
        while runner.busy:  # One that stops may take up a task that was waiting.
            runner.stop()
    if not any(window.isVisible() for window in QApplication.topLevelWidgets()):
        for worker in _application().children():
            if isinstance(worker, _Process | _Thread) and worker.is_dropped:
                worker.finish()


class _Process(QObject):
    heard = Signal(str, object)
    patience, is_dropped = _PATIENCE_MS, False

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._process = QProcess(self)
        self._process.readyReadStandardOutput.connect(self._read)
        self._process.finished.connect(self._ended)
        self._process.errorOccurred.connect(self._not_started)

    def begin(self, task: Callable[..., object], arguments: tuple[object, ...]) -> None:
        package_home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
        self._process.start(sys.executable, ["-c", _SERVE, *map(str, sys.path), package_home])
        self._send("task", (task, arguments))

    def answer(self, value: object) -> None:
        self._send("answer", value)

    def _send(self, kind: str, value: object) -> None:
        from ortdoctor.gui.worker.line import encode

        if self._process.state() != QProcess.ProcessState.NotRunning:
            self._process.write(encode(kind, value))

    def abandon(self) -> None:
        """The end of its input is what cancels a worker, so that a window that crashes cancels it too."""
        self._process.closeWriteChannel()
        QTimer.singleShot(self.patience, self._process, self._process.kill)

    def finish(self) -> None:
        self.blockSignals(True)  # An ending that we force is no crash, and no result may start new work now.
        self.abandon()
        running = self._process.state() != QProcess.ProcessState.NotRunning
        if running and not self._process.waitForFinished(self.patience):
            self._process.kill()
            self._process.waitForFinished(1000)

    def _read(self) -> None:
        from ortdoctor.gui.worker.line import decode

        while self._process.canReadLine():
            if message := decode(bytes(self._process.readLine().data())):
                self.heard.emit(*message)

    def _ended(self, status: int) -> None:
        self._read()
        said = bytes(self._process.readAllStandardError().data()).decode(errors="replace")
        self.heard.emit("crashed", f"The worker process ended with status {status}.\n{said}")
        self.deleteLater()

    def _not_started(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            reason = f"{sys.executable} could not be started: {self._process.errorString()}"
            QTimer.singleShot(0, self, lambda: self.heard.emit("crashed", reason))


class _Thread(QObject):
    """For a frozen app, which has no interpreter to start."""

    heard = Signal(str, object)
    patience, is_dropped = _PATIENCE_MS, False

    def __init__(self, parent: QObject) -> None:
        import queue

        from ortdoctor.gui.worker.line import Line

        super().__init__(parent)
        self._arrived: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._line = Line(self._arrived.put)
        self._timer = QTimer(self, interval=30)
        self._timer.timeout.connect(self._read)

    def begin(self, task: Callable[..., object], arguments: tuple[object, ...]) -> None:
        import threading

        self._thread = threading.Thread(target=self._line.perform, args=(task, arguments), daemon=True)
        self._thread.start()
        self._timer.start()

    def answer(self, value: object) -> None:
        self._line.receive(value)

    def abandon(self) -> None:
        self._line.cancel()

    def finish(self) -> None:
        self.abandon()
        self._thread.join(self.patience / 1000)

    def _read(self) -> None:
        from ortdoctor.gui.worker.line import decode

        over = not self._thread.is_alive()
        while not self._arrived.empty():
            if message := decode(self._arrived.get().lstrip()):
                self.heard.emit(*message)
        if over:
            self.deleteLater()
