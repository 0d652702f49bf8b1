"""A session in the caller's own process, for `isolate=False`."""

from __future__ import annotations

import importlib
import sys
import threading
from typing import Any

from ortdoctor.errors import Cancelled
from ortdoctor.runtime import activation
from ortdoctor.runtime.engine import Failure, Job, Request
from ortdoctor.standalone import sessions
from ortdoctor.standalone.installed import CPU_PROVIDER

_importing = threading.Lock()


class InProcess:
    def __init__(self, job: Job) -> None:
        self.job, self.usable = job, True
        self.description: dict[str, Any] = {}
        self.session: Any = None

    def _import(self) -> None:
        """A process holds one onnxruntime. Any build has a CPU provider, so the cpu pack is only the last resort."""
        with _importing:
            if self.job.provider != CPU_PROVIDER or "onnxruntime" not in sys.modules:
                activation.enter(self.job.pack)
            try:
                self._ort = importlib.import_module("onnxruntime")
            except Exception as failure:
                for name in [name for name in sys.modules if name.startswith("onnxruntime.")]:
                    del sys.modules[name]  # Or the next pack would be given these parts of this one.
                raise Failure("import", sessions.error_text(failure)) from failure

    def open(self) -> None:
        job, stage = self.job.to_request(), "options"
        self._import()
        try:
            options = sessions.configure(self._ort.SessionOptions(), job["options"])
            stage = "session"
            self.session = sessions.open_job(self._ort, self.job.pack, job, options)
            self.description = sessions.describe(self.session)
        except Exception as failure:
            raise Failure(stage, sessions.error_text(failure)) from failure

    def run(self, request: Request) -> list[Any]:
        options = request.options
        try:
            # The caller's own object heeds `terminate`, but its entries may be for the GPU alone.
            if request.settings and (options is None or self.job.provider == CPU_PROVIDER):
                options = sessions.configure(self._ort.RunOptions(), request.settings)
            outputs: list[Any] = self.session.run(request.names, request.feed, options)
        except Exception as failure:  # noqa: BLE001 - ORT's exceptions have no common base
            if getattr(request.options, "terminate", False):
                raise Cancelled("The run was stopped by RunOptions.terminate.") from None
            raise Failure("run", sessions.error_text(failure)) from None
        return outputs

    def end_profiling(self) -> str:
        return str(self.session.end_profiling())

    def interrupt(self) -> None:
        """A call into ORT in this process cannot be ended."""

    def close(self) -> None:
        self.usable, self.session = False, None
