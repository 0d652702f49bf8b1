"""`ortdoctor model check`, `repair` and `run`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from ortdoctor.cli.display import showing_activity
from ortdoctor.cli.options import USER_PATH
from ortdoctor.cli.output import finish, json_option, print_report, say
from ortdoctor.cli.tuning import tune
from ortdoctor.facts.models import MODEL_RUN_TIMEOUT, ModelCheck, ModelRun, Port, shape_text
from ortdoctor.findings import Report, Severity
from ortdoctor.present import models as present
from ortdoctor.present.engines import ONLY_THE_HEADER, compilation_text, engine_lines
from ortdoctor.present.speed import TimeRow, time_rows
from ortdoctor.words import time_taken

_MOST_OUTPUTS = 20  # Each item of a sequence or a map counts as one, and a classifier has thousands.
_WIDEST_COLUMN = 40
_INPUTS_HELP = "Inputs saved by numpy.savez, one array for each input's name."
_TIMEOUT_HELP = f"Seconds allowed for each run, and for the search for a faulty node. [default: {MODEL_RUN_TIMEOUT:g}]"


@click.group()
def model() -> None:
    """Check, repair, try or tune an ONNX model."""


model.add_command(tune)


@model.command()
@click.argument("file", type=USER_PATH)
@click.option(
    "--expect",
    multiple=True,
    metavar="NAME=1x84x8400",
    help="The shape that your program assumes for an input or an output. May be repeated.",
)
@click.option("--pack", metavar="ID", help="An installed pack to judge against, in place of the active one.")
@json_option
def check(file: Path, expect: tuple[str, ...], pack: str | None) -> None:
    """Show a model's contract, and find what will make it fail.

    Finds broken files, whatever the active pack refuses to load, and tensors that can be empty and reach an operator
    that fails on them. The model is not run. FILE may also be a TensorRT engine.
    """
    from ortdoctor.workflows.model_check import check_model

    checked = check_model(file, expect=expect, pack=pack)
    finish(present.model_check_report(checked), lambda: _show_check(checked))


@model.command()
@click.argument("file", type=USER_PATH)
@click.option("-o", "--output", type=USER_PATH, required=True, metavar="OUT", help="Where to write the copy.")
@click.option("--inputs", type=USER_PATH, metavar="X.npz", help=f"{_INPUTS_HELP} They are tried besides made-up ones.")
@json_option
def repair(file: Path, output: Path, inputs: Path | None) -> None:
    """Write a copy without a float16 overflow or an empty tensor.

    What overflows float16 on these inputs, or is a divisor too small for it, is kept in float32. A model that fails
    when it has no detections gets a dummy row. The copy is verified on the CPU pack. The original is never changed.
    """
    from ortdoctor.workflows.model_repair import repair_model

    with showing_activity() as progress:
        repaired = repair_model(file, output, inputs=inputs, progress=progress)
    finish(present.model_repair_report(repaired))


@model.command()
@click.argument("file", type=USER_PATH)
@click.option("--inputs", type=USER_PATH, metavar="X.npz", help=f"{_INPUTS_HELP} Without them, inputs are made up.")
@click.option("--pack", metavar="ID", help="A proven pack to use in place of the active one.")
@click.option("--python", metavar="PATH", help="The Python whose pack is to be used, if not ortdoctor's own.")
@click.option("--timeout", type=float, default=MODEL_RUN_TIMEOUT, metavar="S", help=_TIMEOUT_HELP)
@json_option
def run(file: Path, inputs: Path | None, pack: str | None, python: str | None, timeout: float) -> None:
    """Run a model on the active pack and on the CPU.

    Compares the numbers and the speed, says where the time goes, and lists the nodes that fell back to the CPU. Names
    the node at which the results part or the pack fails, and the first tensor that leaves float16's range.
    """
    from ortdoctor.workflows.model_run import run_model

    with showing_activity() as progress:
        tried = run_model(file, inputs=inputs, pack=pack, python=python, timeout=timeout, progress=progress)
    finish(present.model_run_report(tried), lambda: _show_run(tried))


def _show_ports(title: str, ports: Sequence[Port], differences: Mapping[str, float | None] | None = None) -> None:
    if not ports:
        return
    say(title, bold=True)
    name_width = min(max(len(port.name) for port in ports), _WIDEST_COLUMN)
    type_width = min(max(len(port.dtype) for port in ports), _WIDEST_COLUMN)
    for port in ports:
        gap = (differences or {}).get(port.name)
        note = "" if gap is None else f"  (largest difference from the CPU: {gap:.3g})"
        say(f"  {port.name:{name_width}}  {port.dtype:{type_width}}  {shape_text(port.shape)}{note}")


def _show_check(checked: ModelCheck) -> None:
    answer = checked.answer
    if checked.engine:
        for label, text in engine_lines(checked.engine, checked.runtimes):
            say(f"{label:12}{text}")
        say()
    if checked.ir_version is not None:
        _show_ports("Inputs", checked.inputs)
        _show_ports("Outputs", checked.outputs)
        say(present.format_text(checked))
        if answer.pack and answer.max_opset:
            say(f"The pack {answer.pack.id} ({answer.pack.provider}) {present.limits_text(checked)}.")
        if checked.compilation:
            say(compilation_text(checked.compilation))
        say()
    print_report(Report(checked.findings))
    if all(finding.severity is Severity.INFO for finding in checked.findings):
        if checked.findings:
            say()
        if checked.engine:
            say(f"No fault was found in the header. {ONLY_THE_HEADER}")
        elif answer.loads:
            say("No fault was found in the model.", fg="green")
        else:
            say("No fault was found by reading the file, but ONNX Runtime was not asked to load it.")


def _show_times(rows: Sequence[TimeRow]) -> None:
    if not rows:
        return
    say("Where the time goes", bold=True)
    titles = [f"  {row.title}" if row.within_run else row.title for row in rows]
    for title, row, above in zip(titles, rows, [None, *rows], strict=False):
        share = "" if row.share is None else f"{row.share:4.0%}"
        whole = "" if above and above.whole == row.whole else row.whole
        say(f"  {title:{max(map(len, titles))}}  {row.time:>9}  {share} {whole}".rstrip())


def _show_run(tried: ModelRun) -> None:
    _show_ports("Inputs (made up)" if tried.made_up_inputs else "Inputs", tried.inputs)
    _show_ports("Outputs", tried.outputs[:_MOST_OUTPUTS], tried.differences)
    if more := tried.outputs[_MOST_OUTPUTS:]:
        say(f"  and {len(more)} more")
    if tried.pack and tried.seconds is not None:
        line = f"One run takes {time_taken(tried.seconds)} on {tried.pack.id} ({tried.pack.provider})"
        if tried.cpu_seconds and (speedup := tried.speedup):
            line += f" and {time_taken(tried.cpu_seconds)} on the CPU: a speed-up of {speedup:.3g}×"
            line += ", so the CPU is faster" if speedup < 1 else ""
        say(line + ".")
        if tried.nodes and not tried.cpu_nodes:
            say(f"No node fell back to the CPU: {tried.pack.provider} ran all {len(tried.nodes)}.")
    _show_times(time_rows(tried))
    if tried.inputs and tried.findings:
        say()
    print_report(Report(tried.findings))
