"""Runs a program for `watch` and `run`, writes its report and summary, and ends as it did."""

from __future__ import annotations

import json
import os
import stat
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TextIO

from ortdoctor.cli.output import print_finding, say
from ortdoctor.errors import InputError
from ortdoctor.findings import Cause, Severity
from ortdoctor.workflows.run import Launch
from ortdoctor.workflows.run_watched import end_as, run_watched

if TYPE_CHECKING:  # It and `present` are imported only once the program has started.
    from ortdoctor.workflows.watch import Account

_FURTHER_FINDINGS, _EVIDENCE_SHOWN = 3, 6


def run_to_the_end(launch: Launch, report: Path | None, *, quiet: bool = False) -> NoReturn:
    file = _opened(report) if report else None
    account = run_watched(launch)
    try:
        if file:
            _write_report(account, file)
        if not quiet:
            _summarise(account)
    finally:
        end_as(account.observation.outside.status)


def _opened(report: Path) -> TextIO:
    """Before the program starts, so that a wrong path costs no run. An earlier report stays until the new one."""
    try:
        return report.open("a", encoding="ascii")
    except OSError as failure:
        raise InputError(f"The report cannot be written to {report}: {failure.strerror}.") from failure


def _write_report(account: Account, file: TextIO) -> None:
    from ortdoctor.present import watch as present

    text = json.dumps(present.report(account).to_json(), indent=2)
    try:
        with file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode) and not _is_our_output(file):
                file.truncate(0)
            file.write(text + "\n")
    except OSError as failure:
        say(f"ortdoctor: the report could not be written to {file.name}: {failure.strerror}.", err=True)


def _is_our_output(file: TextIO) -> bool:
    """As with `--report /dev/stdout`, where the file holds what the program has printed."""
    try:
        return any(os.path.sameopenfile(file.fileno(), stream) for stream in (1, 2))
    except OSError:
        return False


def _summarise(account: Account) -> None:
    from ortdoctor.present import watch as present

    seen = account.observation
    if seen.outside.output and not seen.outside.output.endswith(b"\n"):
        say(err=True)
    first, *further = account.findings or (None,)
    say(f"ortdoctor: {present.first_line(account)}", err=True, bold=True)
    for name, place in present.use_lines(account):
        say(f"  {name}: {place}", err=True)
    for line in (*present.runtime_lines(account), *(f"Its inputs are in {path}" for path in seen.captures[-1:])):
        say(f"  {line}", err=True, dim=True)
    shown = [finding for finding in further if finding.severity is not Severity.INFO][:_FURTHER_FINDINGS]
    # Curing the first finding does not end these, so each comes with its own cure.
    slow = [finding for finding in shown if finding.cause is Cause.SLOW]
    for finding in (finding for finding in shown if finding not in slow):
        say(f"  Also: {finding.summary} [{finding.cause}]", err=True)
    if first and (first.severity is not Severity.INFO or account.on_gpu is None):
        print_finding(replace(first, evidence=first.evidence[:_EVIDENCE_SHOWN]), err=True)
    for finding in slow:
        print_finding(finding, err=True)
