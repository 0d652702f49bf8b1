"""`ortdoctor status`."""

from __future__ import annotations

import click

from ortdoctor.cli.apps import NONE_REMEMBERED, print_apps
from ortdoctor.cli.output import finish, json_option, print_lines_and_report, say
from ortdoctor.present.status import status_lines, status_report
from ortdoctor.workflows import status as workflow


@click.command()
@json_option
def status() -> None:
    """Show the active pack, recorded faults and your apps.

    It runs no proof, and changes nothing.
    """
    now = workflow.status()
    report = status_report(now)

    def show() -> None:
        print_lines_and_report(status_lines(now), report, width=13)
        say()
        print_apps(now.apps, NONE_REMEMBERED)

    finish(report, show)
