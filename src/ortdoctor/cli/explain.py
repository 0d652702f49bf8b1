"""`ortdoctor explain`."""

from __future__ import annotations

import sys

import click

from ortdoctor.cli.output import finish, json_option, print_report, say
from ortdoctor.errors import InputError
from ortdoctor.findings import Report
from ortdoctor.workflows.explain import explain_file_or_message, explain_stream


@click.command()
@click.argument("file")
@json_option
def explain(file: str) -> None:
    """Name the cause in a log or an error message.

    FILE is the log, the message itself in quotes, or - for standard input.
    The exit status is 0 whenever the text could be read.
    """
    report = _from_standard_input() if file == "-" else explain_file_or_message(file)
    finish(report, lambda: _show(report), status=0)


def _from_standard_input() -> Report:
    if sys.stdin is None:
        raise InputError("There is no standard input to read.")
    if sys.stdin.isatty():
        keys = "Ctrl+Z and Enter" if sys.platform == "win32" else "Ctrl+D"
        say(f"Paste the log, then press {keys} on a new line.", err=True)
    return explain_stream(sys.stdin.buffer, name="Standard input")


def _show(report: Report) -> None:
    print_report(report)
    if not report.findings:
        say("No known cause was recognised in this text.")
    elif report.ok:
        say("\nNothing else in this text was recognised.")
    if report.ok:
        say("If something fails, `ortdoctor check` examines the computer, an environment or an app's folder.")
    versions = [f"{name} {version}" for name, version in report.details["versions"].items()]
    named = {"Versions": versions, "Libraries": report.details["libraries"]}
    if lines := [f"{label} in the log: {', '.join(names)}" for label, names in named.items() if names]:
        say("\n" + "\n".join(lines))
