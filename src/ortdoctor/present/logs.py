"""The explanation of a log, as JSON and in the words that the command line and the window share."""

from __future__ import annotations

from ortdoctor.findings import Report
from ortdoctor.workflows.explain import Explanation


def explanation_report(explanation: Explanation) -> Report:
    details = {"versions": dict(explanation.versions), "libraries": list(explanation.libraries)}
    return Report(explanation.findings, details)


def named_in_log(explanation: Explanation) -> dict[str, str]:
    """The versions and the libraries that it names, by their headings."""
    versions = [f"{name} {version}" for name, version in explanation.versions.items()]
    named = {"Versions in the log": ", ".join(versions), "Libraries in the log": ", ".join(explanation.libraries)}
    return {heading: names for heading, names in named.items() if names}
