"""The public `explain`."""

from __future__ import annotations

from ortdoctor.findings import Report
from ortdoctor.present.logs import explanation_report
from ortdoctor.workflows.explain import explain_message


def explain(text: str) -> Report:
    """Name the cause in the text of a log. The report has no findings if nothing in it is recognised."""
    return explanation_report(explain_message(text))
