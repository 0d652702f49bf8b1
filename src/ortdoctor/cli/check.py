"""`ortdoctor check`."""

from __future__ import annotations

import click

from ortdoctor.cli.output import finish, json_option, print_report, say
from ortdoctor.findings import Report
from ortdoctor.workflows import check as workflow
from ortdoctor.workflows.check_details import describe_libraries, describe_machine, describe_target


@click.command()
@click.argument("target", required=False)
@click.option("--static", is_flag=True, help="Read files only, and run none of the target's code.")
@click.option("-v", "--verbose", is_flag=True, help="List every library, the system's and TensorRT's too.")
@json_option
def check(target: str | None, static: bool, verbose: bool) -> None:
    """Name every reason why ONNX Runtime cannot use the GPU."""
    report = workflow.check(target, static=static)
    finish(report, lambda: _show(report, verbose))


def _show(report: Report, verbose: bool) -> None:
    details = report.details
    for label, text in (*describe_target(details["target"]), *describe_machine(details["machine"])):
        say(f"{label + ':':15}{text}")
    say()
    for line in describe_libraries(details["libraries"], everything=verbose):
        say(line)
    say()
    print_report(report)
