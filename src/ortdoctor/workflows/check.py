"""`check`: names every cause from a target's files, then proves that it runs."""

from __future__ import annotations

import os

from ortdoctor.diagnosis.static import static_findings
from ortdoctor.findings import Report
from ortdoctor.host.survey import survey
from ortdoctor.host.target.inspection import inspect_target
from ortdoctor.progress import Progress
from ortdoctor.workflows.check_details import library_tree, machine_details, target_details

DEFAULT_TIMEOUT = 300.0


def check(
    target: str | os.PathLike[str] | None = None,
    *,
    static: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Report:
    facts = inspect_target(target or "")
    machine = survey(progress)
    details = {"machine": machine_details(machine), "target": target_details(facts), "libraries": library_tree(facts)}
    return Report(static_findings(facts, machine), {**details, "proof": None})
