"""`ortdoctor check`."""

from __future__ import annotations

import click

from ortdoctor.cli import options
from ortdoctor.cli.display import showing_progress
from ortdoctor.cli.output import finish, json_option, print_findings, say
from ortdoctor.present.checks import check_report, describe, verdict
from ortdoctor.present.library_tree import library_lines
from ortdoctor.workflows import check as workflow
from ortdoctor.workflows.check_result import CheckResult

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
        result = workflow.check(target, static=static, timeout=timeout, progress=None if static else progress)
    finish(check_report(result), lambda: _show(result, verbose))


def _show(result: CheckResult, verbose: bool) -> None:
    for label, text in describe(result):
        say(f"{label:15}{text}")
    say()
    if lines := list(library_lines(result.target, everything=verbose)):
        say("\n".join(lines) + "\n")
    if result.findings:
        print_findings(result.findings)
        say()
    print_verdict(result)


def print_verdict(result: CheckResult) -> None:
    say(verdict(result), bold=True, fg="green" if result.on_gpu and not result.faults else None)
    if result.target and result.on_gpu and not result.faults:
        say(
            f"So an app there can use the {result.device_kind}. To see whether it does, run: ortdoctor watch -- COMMAND"
        )
