"""`ortdoctor report`."""

from __future__ import annotations

import click

from ortdoctor.cli import options
from ortdoctor.cli.check import static_option
from ortdoctor.cli.output import finish, json_option, say
from ortdoctor.present.bug_report import markdown, redacted_report
from ortdoctor.workflows import report as workflow


@click.command()
@click.argument("target", required=False)
@static_option
@options.timeout
@json_option
def report(target: str | None, static: bool, timeout: float) -> None:
    """Write a report to paste into a bug tracker.

    It is the result of `ortdoctor check TARGET` and the end of the debug log, as Markdown. It has no user names,
    home folders or credentials, and of an index or proxy only the scheme and host.
    """
    result = workflow.report(target, static=static, timeout=timeout)
    finish(redacted_report(result), lambda: say(markdown(result), nl=False))
