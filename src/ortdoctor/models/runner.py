"""Starts the helpers that load a pack's ORT for a model, and names the cause when one fails."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ortdoctor.children import HelperEvent, HelperRun, run_helper
from ortdoctor.diagnosis.exits import exit_finding
from ortdoctor.diagnosis.logs import explain_text
from ortdoctor.findings import Cause, Finding, Severity, error
from ortdoctor.models.reading import Array
from ortdoctor.progress import Progress
from ortdoctor.standalone.installed import InstalledPack

Feed = dict[str, Array]
_STAGES = {
    "import": (Cause.PROVIDER_LOAD_FAILED, "loading ONNX Runtime"),
    "provider": (Cause.PROVIDER_LOAD_FAILED, "starting the provider"),
    "session": (Cause.SESSION_FAILED, "loading the model"),
    "run": (Cause.RUN_FAILED, "running the model"),
}


@dataclass(frozen=True)
class ModelRunner:
    """A pack, and the Python that it was installed for if that is not this one."""

    pack: InstalledPack
    timeout: float
    python: Path | None = None
    progress: Progress = field(default_factory=Progress)

    def call(
        self, helper: str, request: Mapping[str, Any], on_event: Callable[[HelperEvent], None] | None = None
    ) -> HelperRun:
        request = {"pack": self.pack.to_request(), **request}
        return run_helper(
            helper, request, timeout=self.timeout, python=self.python, progress=self.progress, on_event=on_event
        )

    def failure(self, run: HelperRun) -> list[Finding]:
        """Why the helper did not finish, the root cause first; empty if it did."""
        if run.last("finished"):
            return []
        stage = (run.last("stage") or {"name": "import"})["name"]
        if failed := run.last("failed"):
            return self.explain(stage, failed["error"], run.output)
        place = f"the pack {self.pack.id} was {_STAGES[stage][1]}"
        if run.status is None:
            summary = f"There was no answer for {self.timeout:g} seconds while {place}."
            return [error(Cause.HANG, summary, remedy="If the model is simply slow, allow more time with --timeout.")]
        ended = exit_finding(run.status)
        said = [finding for finding in explain_text(run.output) if finding.severity is Severity.ERROR]
        return [*said, error(ended.cause, ended.summary, *ended.evidence, place, remedy=ended.remedy)]

    def explain(self, stage: str, message: str, output: str = "") -> list[Finding]:
        cause, doing = _STAGES[stage]
        known = [finding for finding in explain_text(f"{output}\n{message}") if finding.severity is not Severity.INFO]
        if any(finding.severity is Severity.ERROR for finding in known):
            return known
        summary = f"The pack {self.pack.id} failed while {doing}."
        remedy = "Run `ortdoctor model check` on the model, and `ortdoctor validate` for the pack."
        return [error(cause, summary, message.strip(), remedy=remedy), *known]


def save_arrays(path: Path, arrays: Feed) -> str:
    """Arrays go by position, since a tensor may have any name."""
    np.savez(path, *arrays.values(), names=np.array(list(arrays), str))
    return str(path)


def take_arrays(path: str) -> Feed:
    """Read what the helper saved, and delete it."""
    with np.load(path) as stored:
        arrays = {name: stored[f"arr_{index}"] for index, name in enumerate(stored["names"].tolist())}
    Path(path).unlink()
    return arrays
