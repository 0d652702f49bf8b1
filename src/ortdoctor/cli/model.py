"""`ortdoctor model check`, `repair` and `run`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from ortdoctor.cli.options import USER_PATH
from ortdoctor.cli.output import finish, json_option, print_report, say
from ortdoctor.findings import Report, Severity

_INPUTS_HELP = "Inputs saved by numpy.savez, one array for each input's name."


@click.group()
def model() -> None:
    """Check, repair or try an ONNX model."""


@model.command()
@click.argument("file", type=USER_PATH)
@click.option(
    "--expect",
    multiple=True,
    metavar="NAME=1x84x8400",
    help="The shape that your program assumes for an input or an output. May be repeated.",
)
@json_option
def check(file: Path, expect: tuple[str, ...]) -> None:
    """Show a model's contract, and find what will make it fail.

    Finds broken files, whatever the active pack refuses to load, and tensors that can be empty and reach an operator
    that fails on them. The model is not run.
    """
    from ortdoctor.workflows.model_check import check_model

    report = check_model(file, expect=expect)
    finish(report, lambda: _show_check(report))


@model.command()
@click.argument("file", type=USER_PATH)
@click.option("-o", "--output", type=USER_PATH, required=True, metavar="OUT", help="Where to write the copy.")
@click.option("--inputs", type=USER_PATH, metavar="X.npz", help=f"{_INPUTS_HELP} They are tried besides made-up ones.")
@json_option
def repair(file: Path, output: Path, inputs: Path | None) -> None:
    """Write a copy that survives having no detections.

    The copy is verified on the CPU pack. The original is never changed.
    """
    from ortdoctor.workflows.model_repair import repair_model

    finish(repair_model(file, output, inputs=inputs))


@model.command()
@click.argument("file", type=USER_PATH)
@click.option("--inputs", type=USER_PATH, metavar="X.npz", help=f"{_INPUTS_HELP} Without them, inputs are made up.")
@click.option("--pack", metavar="ID", help="A proven pack to use in place of the active one.")
@click.option("--python", metavar="PATH", help="The Python whose pack is to be used, if not ortdoctor's own.")
@click.option("--timeout", type=float, metavar="S", help="Seconds allowed for each of the two runs. [default: 300]")
@json_option
def run(file: Path, inputs: Path | None, pack: str | None, python: str | None, timeout: float | None) -> None:
    """Run a model on the active pack and on the CPU.

    Compares the numbers and the speed, and lists the nodes that fell back to the CPU.
    """
    from ortdoctor.workflows.model_run import DEFAULT_TIMEOUT, run_model

    limit = DEFAULT_TIMEOUT if timeout is None else timeout
    report = run_model(file, inputs=inputs, pack=pack, python=python, timeout=limit)
    finish(report, lambda: _show_run(report))


def _show_ports(title: str, ports: list[Mapping[str, Any]]) -> None:
    from ortdoctor.models.contract import shape_text

    if ports:
        say(title, bold=True)
    widths = [min(max((len(port[key]) for port in ports), default=0), 40) for key in ("name", "dtype")]
    for port in ports:
        gap = port.get("largest_difference")
        note = "" if gap is None else f"  (largest difference from the CPU: {gap:.3g})"
        say(f"  {port['name']:{widths[0]}}  {port['dtype']:{widths[1]}}  {shape_text(port['shape'])}{note}")


def _show_check(report: Report) -> None:
    details = report.details
    if details["ir_version"] is not None:
        _show_ports("Inputs", details["inputs"])
        _show_ports("Outputs", details["outputs"])
        opsets = [f"{domain} opset {version}".removeprefix("ai.onnx ") for domain, version in details["opsets"].items()]
        say(", ".join([f"IR version {details['ir_version']}", *opsets]))
        if details["max_opset"]:
            limits = f"IR version {details['max_ir_version']} and opset {details['max_opset']}"
            say(f"The pack {details['pack']} ({details['provider']}) loads up to {limits}.")
        say()
    print_report(report)
    if all(finding.severity is Severity.INFO for finding in report.findings):
        if report.findings:
            say()
        if details["loads"]:
            say("No fault was found in the model.", fg="green")
        else:
            say("No fault was found by reading the file, but ONNX Runtime was not asked to load it.")


def _show_run(report: Report) -> None:
    details = report.details
    _show_ports("Inputs (made up)" if details["made_up_inputs"] else "Inputs", details["inputs"])
    _show_ports("Outputs", details["outputs"])
    if details["seconds"] is not None:
        line = f"One run takes {details['seconds'] * 1000:.3g} ms on {details['pack']} ({details['provider']})"
        if speedup := details["speedup"]:
            line += f" and {details['cpu_seconds'] * 1000:.3g} ms on the CPU: a speed-up of {speedup:.3g}×"
            line += ", so the CPU is faster" * (speedup < 1)
        say(line + ".")
    if details["nodes"] and not details["cpu_nodes"]:
        say(f"No node fell back to the CPU: {details['provider']} ran all {details['nodes']}.")
    if details["inputs"] and report.findings:
        say()
    print_report(report)
