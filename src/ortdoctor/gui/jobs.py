"""Runs one task of `worker.tasks` at a time, away from the window, with progress, questions and cancelling."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from PySide6.QtCore import QCoreApplication, QObject, QProcess, QTimer, Signal

if TYPE_CHECKING:
    from ortdoctor.findings import Finding
    from ortdoctor.gui.worker.line import Line

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from ortdoctor.gui.worker.line import serve; serve()"
_PATIENCE_MS = 4000
_CAREFUL_PATIENCE_MS = 60_000


class Failure(NamedTuple):
    """Why a task has no result."""

    text: str
    finding: Finding | None = None
    cancelled: bool = False


class Runner(QObject):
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
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.stop)

    @property
    def busy(self) -> bool:
        return self._worker is not None

    def start(
        self,
        on_done: Callable[[Value], object],
        task: Callable[Concatenate[Line, Arguments], Value],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> None:
        from ortdoctor.gui.worker.line import encode

        if self._worker:
            self._drop().send(encode("cancel"))
        self._on_done, self._cancelled, self._careful = on_done, False, False
        self._worker = _Thread(self) if getattr(sys, "frozen", False) else _Process(self)
        self._worker.heard.connect(self._hear)
        self._worker.begin(encode("task", (task, arguments)))
        self.busy_changed.emit(True)

    @property
    def careful(self) -> bool:
        return self.busy and self._careful

    def take_care(self) -> None:
        """The task changes the user's own files, and must be given time to leave them in order."""
        self._careful = True

    def answer(self, value: object) -> None:
        self._send("answer", value)

    def cancel(self) -> None:
        if self._worker:
            self._cancelled = True
            self._send("cancel")
            self._worker.end_after(self._patience)

    def stop(self) -> None:
        """Cancel without a word, and return when no worker is left. Call it once the window is hidden."""
        if self._worker:
            self._send("cancel")
            self._drop()
            self.busy_changed.emit(False)
        for child in self.children():
            if isinstance(child, _Process | _Thread):
                child.wait(self._patience)

    @property
    def _patience(self) -> int:
        return _CAREFUL_PATIENCE_MS if self._careful else _PATIENCE_MS

    def _send(self, kind: str, value: object = None) -> None:
        from ortdoctor.gui.worker.line import encode

        if self._worker:
            self._worker.send(encode(kind, value))

    def _drop(self) -> _Process | _Thread:
        assert self._worker
        worker, self._worker, self._on_done = self._worker, None, None
        worker.heard.disconnect(self._hear)
        worker.end_after(self._patience)
        return worker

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
                self.failed.emit(self._failure(kind, value))
        finally:
            self.busy_changed.emit(self.busy)

    def _failure(self, kind: str, value: Any) -> Failure:
        if kind == "finding":
            return Failure(value.summary, value)
        if kind == "refused":
            return Failure(value)
        if kind == "cancelled" or self._cancelled:
            return Failure("Cancelled.", cancelled=True)
        from ortdoctor.gui import crashes

        crashes.show(value)
        return Failure("Something went wrong in ortdoctor itself.")


class _Process(QObject):
    heard = Signal(str, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._process = QProcess(self)
        self._process.readyReadStandardOutput.connect(self._read)
        self._process.finished.connect(self._ended)
        self._process.errorOccurred.connect(self._not_started)

    def begin(self, task: bytes) -> None:
        package_home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
        self._process.start(sys.executable, ["-c", _SERVE, *map(str, sys.path), package_home])
        self.send(task)

    def send(self, data: bytes) -> None:
        if self._process.state() != QProcess.ProcessState.NotRunning:
            self._process.write(data)

    def end_after(self, milliseconds: int) -> None:
        QTimer.singleShot(milliseconds, self._process, self._process.kill)

    def wait(self, milliseconds: int) -> None:
        if self._process.state() != QProcess.ProcessState.NotRunning and not self._process.waitForFinished(
            milliseconds
        ):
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

    def __init__(self, parent: QObject) -> None:
        import queue

        from ortdoctor.gui.worker.line import Line

        super().__init__(parent)
        self._arrived: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._line = Line(self._arrived.put)
        self._timer = QTimer(self, interval=30)
        self._timer.timeout.connect(self._read)

    def begin(self, task: bytes) -> None:
        import threading

        self._thread = threading.Thread(target=self._line.perform, args=self._decoded(task)[1], daemon=True)
        self._thread.start()
        self._timer.start()

    def send(self, data: bytes) -> None:
        self._line.hear([self._decoded(data)])

    def end_after(self, milliseconds: int) -> None:
        """A thread cannot be ended from outside; it stops at its next check."""

    def wait(self, milliseconds: int) -> None:
        self._thread.join(milliseconds / 1000)

    def _read(self) -> None:
        over = not self._thread.is_alive()
        while not self._arrived.empty():
            self.heard.emit(*self._decoded(self._arrived.get()))
        if over:
            self.deleteLater()

    @staticmethod
    def _decoded(data: bytes) -> tuple[str, Any]:
        from ortdoctor.gui.worker.line import decode

        message = decode(data.lstrip())
        assert message
        return message
