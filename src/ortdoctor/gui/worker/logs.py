"""Explaining a log."""

from __future__ import annotations

from ortdoctor.findings import Report, Severity
from ortdoctor.gui.values import Fact, Result, Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.workflows.explain import explain, explain_file

_NEXT = "If something still fails, “Check an app” examines its folder."


def explain_text(line: Line, text: str) -> Result:
    return _result(explain(text))


def explain_log(line: Line, path: str) -> Result:
    return _result(explain_file(path, line))._replace(subject=path)


def _result(report: Report) -> Result:
    if not report.findings:
        verdict = Verdict(Tone.NOTE, "No known cause was recognised", f"We do not guess. {_NEXT}")
    elif all(finding.severity is Severity.INFO for finding in report.findings):
        verdict = Verdict(Tone.NOTE, "What we recognise here is harmless", _NEXT)
    else:
        order = "The likeliest root cause comes first." if len(report.findings) > 1 else ""
        verdict = Verdict(Tone.WARNING if report.ok else Tone.BAD, "Here is what the log shows", order)
    versions = [f"{name} {version}" for name, version in report.details["versions"].items()]
    named = {"Versions in the log": versions, "Libraries in the log": report.details["libraries"]}
    return Result(
        verdict, report.findings, tuple(Fact(label, ", ".join(all_)) for label, all_ in named.items() if all_)
    )
