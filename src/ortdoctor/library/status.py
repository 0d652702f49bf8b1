"""The public `status`."""

from __future__ import annotations

from ortdoctor.findings import Report
from ortdoctor.present.status import status_report
from ortdoctor.workflows import status as workflow


def status() -> Report:
    """What `ortdoctor status` shows. `report.details` has `pack`, `proof`, `stale`, `environment` and `apps`.

    It runs no proof and changes nothing. A store that cannot be read is a finding.
    """
    return status_report(workflow.status())
