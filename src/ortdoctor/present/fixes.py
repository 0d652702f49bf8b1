"""A fix, its plan and its undoing as JSON."""

from __future__ import annotations

from typing import Any

from ortdoctor.findings import Report
from ortdoctor.present.checks import check_report
from ortdoctor.workflows.fix import FixPlan, FixResult, UndoResult


def fix_report(result: FixResult) -> Report:
    outcome = {"changed": result.changed, "can_undo": result.can_undo}
    return Report(result.findings, {**check_report(result.check).details, **_plan_json(result.plan), **outcome})


def dry_run_report(plan: FixPlan, *, can_undo: bool) -> Report:
    """With the faults as they stand."""
    return Report((*plan.findings, *plan.notes), {**_plan_json(plan), "changed": False, "can_undo": can_undo})


def undo_report(result: UndoResult) -> Report:
    return Report(
        result.findings, {"steps": list(result.steps), "changed": result.changed, "can_undo": result.can_undo}
    )


def _plan_json(plan: FixPlan) -> dict[str, Any]:
    return {
        "steps": list(plan.steps),
        "download_bytes": plan.download_bytes,
        "disk_bytes": plan.disk_bytes,
        "archives": [archive.model_dump(include={"filename", "size", "sha256"}) for archive in plan.archives],
        "licences": [licence.model_dump() for licence in plan.licences],
    }
