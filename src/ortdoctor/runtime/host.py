"""What a Session asks of the rest of ortdoctor.

A program under `run --fallback` has no ortdoctor to import, so it runs this module, with a question on its input.
"""

from __future__ import annotations

import importlib
import json
import logging
import sys
import threading
from dataclasses import asdict
from types import SimpleNamespace
from typing import Any, cast

from ortdoctor import children, folders
from ortdoctor.errors import FindingError
from ortdoctor.findings import Finding
from ortdoctor.runtime import activation, faults
from ortdoctor.runtime.lookup import require_files
from ortdoctor.standalone.installed import CPU_PROVIDER, InstalledPack
from ortdoctor.standalone.platforms import launching
from ortdoctor.standalone.protection.engine import Failure, FindingJson, Job, Judgement, SessionHost
from ortdoctor.standalone.protection.model_source import ModelSource
from ortdoctor.standalone.protection.options import Settings
from ortdoctor.standalone.sessions import error_text

_log = logging.getLogger("ortdoctor")
_importing = threading.Lock()


class LibraryHost(SessionHost):
    def __init__(self) -> None:
        self._home = folders.home()

    def worker_launch(self) -> tuple[list[str], dict[str, str]]:
        return children.helper_command("session_worker"), children.child_environment()

    def was_paused(self, pid: int) -> bool:
        import psutil

        if launching.was_stopped(pid):
            return True
        try:
            return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
        except psutil.Error:
            return False

    def import_runtime(self, job: Job) -> tuple[Any, InstalledPack]:
        """A process holds one onnxruntime. Any build has a CPU provider, so the cpu pack is only the last resort."""
        with _importing:
            pack = activation.choose(None)
            try:
                return _import_from(pack), pack
            except Failure:
                if job.provider != CPU_PROVIDER or job.pack.folder == pack.folder:
                    raise
                return _import_from(job.pack), job.pack

    def judge(self, failure: Failure, job: Job) -> Judgement:
        from ortdoctor.runtime.failures import judge  # Its rules take time to read, and most sessions never fail.

        return judge(failure, job)

    def recorded_fault(self, job: Job) -> FindingJson | None:
        finding = faults.recorded_fault(self._home, job)
        return finding.to_json() if finding else None

    def record_fault(self, job: Job, finding: FindingJson, stage: str) -> None:
        if not faults.record_fault(self._home, job, Finding.from_json(finding), stage):
            self.say(f"The fault could not be recorded in {self._home}, so the next start will try the GPU again.")

    def error(self, finding: FindingJson) -> Exception:
        return FindingError(Finding.from_json(finding))

    def say(self, text: str, warning: bool = False) -> None:
        _log.log(logging.WARNING if warning else logging.INFO, "%s", text)


def _import_from(pack: InstalledPack) -> Any:
    try:
        if "onnxruntime" not in sys.modules:
            require_files(pack)
            activation.enter(pack)
        return importlib.import_module("onnxruntime")
    except Exception as failure:
        for name in [name for name in sys.modules if name.startswith("onnxruntime.")]:
            del sys.modules[name]  # Or the next pack would be given these parts of this one.
        raise Failure("import", error_text(failure)) from failure


def _answer(verb: str, job: dict[str, Any], **more: Any) -> Any:
    """`job` is from `Job.to_json`."""
    facts = job["model"]
    model = cast(ModelSource, SimpleNamespace(**facts, describe=lambda: facts["description"]))
    parts: dict[str, Any] = {"model": model, "pack": InstalledPack(**job["pack"]), "options": Settings(*job["options"])}
    asked = Job(**job | parts)
    if verb == "judge":
        verdict = LibraryHost().judge(Failure(**more), asked)
        return asdict(verdict) | {"blame": verdict.blame.name}
    return getattr(LibraryHost(), verb)(asked, **more)


if __name__ == "__main__":
    print(json.dumps(_answer(**json.loads(sys.stdin.buffer.read()))))
