"""A survey, a plan and an outcome as text."""

from __future__ import annotations

from collections.abc import Sequence

import click

from ortdoctor import words
from ortdoctor.cli.output import plain, print_report, say
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import Licence
from ortdoctor.findings import Report
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.workflows.plan import SetupPlan


def _row(label: str, text: str, err: bool) -> None:
    click.echo(f"{click.style(f'{label:<10}', bold=True)}{plain(text)}", err=err)


def print_survey(survey: Survey, *, err: bool = False) -> None:
    for number, gpu in enumerate(survey.real_gpus):
        facts = [gpu.name, gpu.memory and f"{gpu.memory / 2**30:.0f} GB" if (gpu.memory or 0) >= 2**30 else None]
        facts.append(gpu.capability and f"compute capability {words.dotted(gpu.capability)}")
        _row(f"GPU {number}", ", ".join(str(fact) for fact in facts if fact), err)
    if not survey.real_gpus:
        _row("GPU", "none found", err)
    if survey.driver.version:
        cuda = f", for CUDA up to {words.dotted(survey.driver.cuda)}" if survey.driver.cuda else ""
        _row("Driver", f"NVIDIA {survey.driver.version}{cuda}", err)


def print_plan(plan: SetupPlan, *, err: bool = False) -> None:
    _row("Pack", f"{plan.pack.id}: ONNX Runtime {plan.pack.ort_version} with {plan.pack.provider}", err)
    for loan in plan.recipe.loans:
        _row("Borrows", f"{loan.part.label} from {loan.folder}", err)
    if not plan.archives:
        _row("Download", "nothing: it is all here", err)
        return
    arrived = f", of which {words.size(plan.arrived)} has arrived" if plan.arrived else ""
    _row("Download", f"{words.size(plan.download_bytes)}{arrived}; {words.size(plan.disk_bytes)} on disk", err)
    for licence in plan.licences:
        _row("Licence", licence.name, err)
        _row("", licence.url, err)


def print_accepted(licences: Sequence[Licence]) -> None:
    if licences:
        say(f"With --yes you have accepted: {words.listing(licence.name for licence in licences)}.", err=True)


def print_outcome(report: Report) -> None:
    """The findings, then one line that says where inference runs now."""
    details = report.details
    print_report(report)
    if report.findings:
        say()
    if details["pack"] is None:
        say("No pack is active.", bold=True)
        return
    if details["proof"] is None:
        say(f"Active: the {details['pack']} pack, not proven on this computer as it is now.", bold=True)
        say("Run: ortdoctor validate")
        return
    what = f"the {details['pack']} pack, ONNX Runtime {details['proof']['ort_version']}"
    if not report.ok:
        say(f"Active: {what}.", bold=True)
    elif details["provider"] == CPU_PROVIDER or details["proof"]["software"]:
        say(f"Ready on the CPU: {what}, ran the probe with the right numbers.", bold=True)
    else:
        say(
            f"GPU ready: {what}, ran the probe on {details['gpu'] or 'the GPU'} with the right numbers.",
            fg="green",
            bold=True,
        )
