"""`ortdoctor fix`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import click

from ortdoctor import words
from ortdoctor.cli import options
from ortdoctor.cli.display import showing_progress
from ortdoctor.cli.output import confirm, finish, json_option, print_report, say
from ortdoctor.findings import Report, Severity
from ortdoctor.present.checks import verdict
from ortdoctor.workflows import fix as workflow


@click.command(short_help="Mend what `check` finds, in a way that can be undone.")
@click.argument("target")
@click.option("--yes", "-y", is_flag=True, help="Make the changes without asking, and accept the licences shown.")
@click.option("--dry-run", is_flag=True, help="Show the plan and its sizes, and change nothing.")
@click.option("--undo", is_flag=True, help="Take back the latest fix, finished or interrupted.")
@options.timeout
@options.index_url
@options.catalogues
@json_option
def fix(
    target: str,
    yes: bool,
    dry_run: bool,
    undo: bool,
    timeout: float,
    index_url: str | None,
    catalogues: tuple[Path, ...],
) -> None:
    """Show the cheapest plan that mends TARGET, ask, carry it out, and prove the result.

    TARGET is a virtual environment, a conda environment, a Python interpreter or an app's folder. Afterwards it uses
    the GPU when it is started as usual. Drivers are explained, and never installed.
    """

    def consent(plan: workflow.FixPlan) -> bool:
        for finding in plan.findings:
            if finding.severity is not Severity.INFO:
                say(f"{finding.severity.value}: {finding.summary}", err=True)
        _print_plan(plan, err=True)
        for note in plan.notes:
            say(f"Note: {note.summary}", err=True)
        confirm("Accept the licences and go ahead?" if plan.licences else "Go ahead?", yes=yes)
        return True

    if undo:
        with showing_progress() as progress:
            report = workflow.undo(target, progress, dry=dry_run)
        finish(report, lambda: _show_undo(report))
    if dry_run:
        planned = workflow.plan(target, index_url=index_url, catalogues=catalogues)
        report = workflow.dry_run(planned)
        finish(report, lambda: _show_dry_run(report, planned))
    with showing_progress() as progress:
        report = workflow.fix(target, consent, progress, index_url=index_url, timeout=timeout, catalogues=catalogues)
    finish(report, lambda: _show_outcome(report, target))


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


def _show_outcome(report: Report, target: str) -> None:
    if report.findings:
        say()
        print_report(report)
    say()
    if report.details["changed"]:
        say(f"The changes are made. To take them back: {words.command('ortdoctor', 'fix', target, '--undo')}")
    else:
        say("There is nothing to mend." if report.ok else "There is nothing here that a fix can mend.")
    proven = report.ok and (report.details["proof"] or {}).get("on_gpu")
    say(verdict(report), bold=True, fg="green" if proven else None)


def _show_undo(report: Report) -> None:
    details = report.details
    if details["steps"]:
        _print_steps("Taken back:" if details["changed"] else "An undo would take back:", details["steps"])
    print_report(report)
    if details["changed"] and details["can_undo"]:
        say("There is an earlier fix too. Undo again to take that back.")
