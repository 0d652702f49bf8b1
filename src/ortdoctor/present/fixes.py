"""A fix, its plan and its undoing as JSON."""

from __future__ import annotations

from ortdoctor.findings import Report
from ortdoctor.present.checks import check_report
from ortdoctor.workflows.fix import FixPlan, FixResult, UndoResult


def fix_report(result: FixResult) -> Report:
    outcome = {"changed": result.changed, "can_undo": result.can_undo}
    return Report(result.findings, {**check_report(result.check).details, **result.plan.to_json(), **outcome})


def dry_run_report(plan: FixPlan, *, can_undo: bool) -> Report:
    """With the faults as they stand."""
    return Report((*plan.findings, *plan.notes), {**plan.to_json(), "changed": False, "can_undo": can_undo})


def undo_report(result: UndoResult) -> Report:
    return Report(
        result.findings, {"steps": list(result.steps), "changed": result.changed, "can_undo": result.can_undo}
    )
