"""Explaining a log."""

from __future__ import annotations

from ortdoctor.gui.values import Fact, Result, Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.plainly import grave
from ortdoctor.present.logs import explanation_report, named_in_log
from ortdoctor.workflows.explain import Explanation, explain_file, explain_message

_NEXT = "If something still fails, drop the app's folder on this window to have it examined."


def explain_text(line: Line, text: str) -> Result:
    return _result(explain_message(text))


def explain_log(line: Line, path: str) -> Result:
    return _result(explain_file(path, line))._replace(subject=path)


def _result(explanation: Explanation) -> Result:
    report = explanation_report(explanation)
    if not report.findings:
        verdict = Verdict(Tone.NOTE, "No known cause was recognised", f"We do not guess. {_NEXT}")
    elif not grave(report.findings):
        verdict = Verdict(Tone.NOTE, "What we recognise here is harmless", _NEXT)
    else:
        order = "The likeliest root cause comes first." if len(report.findings) > 1 else ""
        verdict = Verdict(Tone.WARNING if report.ok else Tone.BAD, "Here is what the log shows", order)
    return Result(verdict, report.findings, tuple(Fact(*named) for named in named_in_log(explanation).items()))
