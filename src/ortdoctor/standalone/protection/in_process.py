"""A session in the caller's own process: for `isolate=False`, and for the CPU under `run --fallback`."""

from __future__ import annotations

import ctypes
from dataclasses import replace
from typing import Any

from .. import sessions
from ..installed import CPU_PROVIDER
from .engine import Engine, Failure, RunRequest, heed_terminate


class InProcess(Engine):
    def open(self, apart: bool) -> None:
        job, stage = self.job.to_request(), "options"
        self._ort, pack = self._host.import_runtime(self.job)
        if self.job.provider == CPU_PROVIDER:
            self.job = replace(self.job, pack=pack)
        try:
            options = sessions.configure(self._ort.SessionOptions(), job["options"])
            stage = "session"
            self.session = sessions.open_job(self._ort, self.job.pack, job, options)
            self.description = sessions.describe(self.session)
        except Exception as failure:
            raise Failure(stage, sessions.error_text(failure)) from failure

    def run(self, request: RunRequest) -> list[Any]:
        options = request.options
        try:
            # The caller's own object heeds `terminate`, but its entries may be for the GPU alone.
            settings = self._run_settings(request)
            if settings and (options is None or settings != request.settings):
                options = sessions.configure(self._ort.RunOptions(), settings)
            outputs: list[Any] = self.session.run(request.names, request.feed, options)
        except Exception as failure:
            heed_terminate(request.options)
            raise Failure("run", sessions.error_text(failure)) from failure
        return outputs

    def call(self, method: str, *arguments: Any, **named: Any) -> Any:
        try:
            return getattr(self.session, method)(*arguments, **named)
        except Exception as failure:
            raise Failure("run", sessions.error_text(failure)) from failure

    def interrupt(self) -> None:
        """A call into ORT in this process cannot be ended."""

    def abandon(self) -> None:
        """A failing CUDA call in one of ORT's destructors ends the process, so this session is never destroyed."""
        if self.job.provider != CPU_PROVIDER:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.session))

    def close(self) -> None:
        self._open, self.session = False, None
