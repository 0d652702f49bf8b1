"""A session in the caller's own process, for `isolate=False`."""

from __future__ import annotations

import ctypes
import importlib
import sys
import threading
from dataclasses import replace
from typing import Any

from ortdoctor.errors import Cancelled
from ortdoctor.runtime import activation
from ortdoctor.runtime.engine import Failure, Job, RunRequest
from ortdoctor.runtime.lookup import require_files
from ortdoctor.standalone import sessions
from ortdoctor.standalone.installed import CPU_PROVIDER, InstalledPack

_importing = threading.Lock()


def _import_from(pack: InstalledPack) -> Any:
    try:
        if "onnxruntime" not in sys.modules:
            require_files(pack)
            activation.enter(pack)
        return importlib.import_module("onnxruntime")
    except Exception as failure:
        for name in [name for name in sys.modules if name.startswith("onnxruntime.")]:
            del sys.modules[name]  # Or the next pack would be given these parts of this one.
        raise Failure("import", sessions.error_text(failure)) from failure


class InProcess:
    """The Session has called `activation.enter` by now."""

    def __init__(self, job: Job) -> None:
        self.job, self.usable = job, True
        self.description: dict[str, Any] = {}
        self.session: Any = None

    def _import(self) -> None:
        """A process holds one onnxruntime. Any build has a CPU provider, so the cpu pack is only the last resort."""
        with _importing:
            pack = activation.choose(None)
            try:
                self._ort = _import_from(pack)
            except Failure:
                if self.job.provider != CPU_PROVIDER or self.job.pack.folder == pack.folder:
                    raise
                self._ort = _import_from(pack := self.job.pack)
            self.job = replace(self.job, pack=pack) if self.job.provider == CPU_PROVIDER else self.job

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

    def run(self, request: RunRequest) -> list[Any]:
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

    def abandon(self) -> None:
        """A failing CUDA call in one of ORT's destructors ends the process, so this session is never destroyed."""
        if self.job.provider != CPU_PROVIDER:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.session))

    def close(self) -> None:
        self.usable, self.session = False, None
