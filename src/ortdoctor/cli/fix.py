"""`ortdoctor fix`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import click

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.cli import options
from ortdoctor.cli.check import print_verdict
from ortdoctor.cli.display import showing_progress
from ortdoctor.cli.output import confirm, finish, json_option, print_findings, print_report, say
from ortdoctor.errors import FindingError
from ortdoctor.findings import Report, Severity
from ortdoctor.present.checklist import without_asides
from ortdoctor.present.fixes import dry_run_report, fix_report, undo_report
from ortdoctor.workflows import fix as workflow
from ortdoctor.workflows.my_apps import require_closed


@click.command(short_help="Mend what `check` finds, in a way that can be undone.")
@click.argument("target")
@click.option("--gpu", is_flag=True, help="Also move an app that has only the CPU build to the GPU.")
@click.option("--prefer-gpu", is_flag=True, help="As --gpu, and give the GPU to sessions that ask for none.")
@click.option("--yes", "-y", is_flag=True, help="Make the changes without asking, and accept the licences shown.")
@click.option("--dry-run", is_flag=True, help="Show the plan and its sizes, and change nothing.")
@click.option("--undo", is_flag=True, help="Take back the latest fix, finished or interrupted.")
@options.timeout
@options.index_url
@options.catalogues
@json_option
def fix(
    target: str,
    gpu: bool,
    prefer_gpu: bool,
    yes: bool,
    dry_run: bool,
    undo: bool,
    timeout: float,
    index_url: str | None,
    catalogues: tuple[Path, ...],
) -> None:
    """Show the cheapest plan that mends TARGET, ask, carry it out, and prove the result.

    TARGET is an app's folder, start script or shortcut, a Python environment or an interpreter. Afterwards it uses
    the GPU when it is started as usual. Drivers are explained, and never installed.
    """

    def consent(plan: workflow.FixPlan) -> bool:
        for finding in plan.findings:
            if finding.severity is not Severity.INFO:
                say(f"{finding.severity.value}: {finding.summary}", err=True)
        _print_plan(plan, err=True)
        for note in plan.notes:
            say(f"Note: {note.summary}", err=True)
        _warn_if_running(target)
        confirm("Accept the licences and go ahead?" if plan.licences else "Go ahead?", yes=yes)
        return True

    aim = workflow.Aim.PREFER_GPU if prefer_gpu else workflow.Aim.GPU if gpu else workflow.Aim.MEND
    if undo:
        if not dry_run and workflow.can_undo(target):
            _warn_if_running(target)
        with showing_progress() as progress:
            undone = workflow.undo(target, progress, dry=dry_run)
        finish(undo_report(undone), lambda: _show_undo(undone))
    if dry_run:
        planned = workflow.plan(target, index_url=index_url, catalogues=catalogues, aim=aim)
        report = dry_run_report(planned, can_undo=workflow.can_undo(planned.target))
        finish(report, lambda: _show_dry_run(report, planned))
    with showing_progress() as progress:
        result = workflow.fix(
            target, consent, progress, index_url=index_url, timeout=timeout, catalogues=catalogues, aim=aim
        )
    finish(fix_report(result), lambda: _show_outcome(result, target))


def _warn_if_running(target: str) -> None:
    """Only a warning, since a script may well mend an app first and restart it afterwards."""
    try:
        require_closed(target, "The app")
    except FindingError as running:
        say(f"warning: The app is running: {words.listing(running.finding.evidence)}.", err=True)
        say("Until it is started again, it may load a mix of old and new files.", err=True)


def _print_steps(title: str, steps: Iterable[str], *, err: bool = False) -> None:
    say(title, bold=True, err=err)
    for number, step in enumerate(steps, 1):
        say(f"  {number}. {step}", err=err)


def _print_plan(plan: workflow.FixPlan, *, err: bool = False) -> None:
    say(err=err)
    _print_steps("The plan:", plan.steps, err=err)
    disk = f"; about {words.size(plan.disk_bytes)} on disk" if plan.disk_bytes else ""
    say(f"Download: {words.size(plan.download_bytes) if plan.archives else 'nothing'}{disk}", err=err)
    for licence in plan.licences:
        say(f"Licence: {licence.name}, {licence.url}", err=err)


def _show_dry_run(report: Report, plan: workflow.FixPlan) -> None:
    print_report(report)
    if plan.steps:
        _print_plan(plan)
    say(f"\n{'Nothing was changed.' if plan.steps else 'A fix would change nothing.'}", bold=True)


def _show_outcome(result: workflow.FixResult, target: str) -> None:
    if findings := without_asides(result.findings):
        say()
        print_findings(findings)
    say()
    if result.changed:
        say(f"The changes are made. To take them back: {Action(Command.UNDO, target).command_line}")
    elif result.plan.steps:
        say("Nothing has been changed.")
    else:
        say("There is nothing here that a fix can mend." if result.check.faults else "There is nothing to mend.")
    print_verdict(result.check)


def _show_undo(result: workflow.UndoResult) -> None:
    if result.steps:
        _print_steps("Taken back:" if result.changed else "An undo would take back:", result.steps)
    print_findings(result.findings)
    if result.changed and result.can_undo:
        say("There is an earlier fix too. Undo again to take that back.")
