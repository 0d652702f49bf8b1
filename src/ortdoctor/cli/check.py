"""`ortdoctor check`."""

from __future__ import annotations

import click

from ortdoctor.cli import options
from ortdoctor.cli.display import showing_progress
from ortdoctor.cli.output import finish, json_option, print_report, say
from ortdoctor.findings import Report
from ortdoctor.present.checks import describe, describe_libraries, verdict
from ortdoctor.workflows import check as workflow

static_option = click.option("--static", is_flag=True, help="Read files only, and run none of the target's code.")


@click.command()
@click.argument("target", required=False)
@static_option
@click.option("--verbose", "-v", is_flag=True, help="List every library, the system's and TensorRT's too.")
@options.timeout
@json_option
def check(target: str | None, static: bool, verbose: bool, timeout: float) -> None:
    """Name every reason why ONNX Runtime cannot use the GPU.

    TARGET is a virtual environment, a conda environment, a Python interpreter or an app's folder. Without it, this
    computer and the active pack are checked. Nothing is changed.
    """
    with showing_progress() as progress:
        report = workflow.check(target, static=static, timeout=timeout, progress=None if static else progress)
    finish(report, lambda: _show(report, verbose))


def _show(report: Report, verbose: bool) -> None:
    for label, text in describe(report.details):
        say(f"{label:15}{text}")
    say()
    if lines := list(describe_libraries(report.details["libraries"], everything=verbose)):
        say("\n".join(lines) + "\n")
    if report.findings:
        print_report(report)
        say()
    proven = report.ok and (report.details["proof"] or {}).get("on_gpu")
    say(verdict(report), bold=True, fg="green" if proven else None)
