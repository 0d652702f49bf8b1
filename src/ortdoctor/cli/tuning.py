"""`ortdoctor model tune`."""

from __future__ import annotations

import time
from pathlib import Path

import click

from ortdoctor.cli.display import showing_progress
from ortdoctor.cli.options import USER_PATH
from ortdoctor.cli.output import finish, json_option, print_report, say
from ortdoctor.facts.models import shape_text
from ortdoctor.facts.tuning import TUNING_BUDGET, Tuning
from ortdoctor.findings import Report
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.words import time_taken

_INPUTS_HELP = "Inputs of the sizes that you use, saved by numpy.savez. Without them, inputs are made up."
_BUDGET_HELP = f"Seconds until the race stops. Starting up counts, but is not cut short. [default: {TUNING_BUDGET:g}]"


@click.command()
@click.argument("file", type=USER_PATH)
@click.option("--inputs", type=USER_PATH, metavar="X.npz", help=_INPUTS_HELP)
@click.option("--pack", "packs", multiple=True, metavar="ID", help="Race only this pack. May be repeated.")
@click.option("--python", metavar="PATH", help="The Python whose packs are to be raced, if not ortdoctor's own.")
@click.option("--budget", type=float, default=TUNING_BUDGET, metavar="S", help=_BUDGET_HELP)
@json_option
def tune(file: Path, inputs: Path | None, packs: tuple[str, ...], python: str | None, budget: float) -> None:
    """Find the fastest set-up that gives the right numbers.

    Races every installed pack, with the options that matter for this model. The result is stored for
    `ortdoctor run --tuned` and `Session(tuned=True)`.
    """
    began = time.monotonic()  # These imports take a part of the budget too.
    from ortdoctor.present.tuning import tuning_report
    from ortdoctor.workflows.model_tune import tune_model

    with showing_progress() as progress:
        tuning = tune_model(
            file, inputs=inputs, packs=packs, python=python, budget=budget, began=began, progress=progress
        )
    finish(tuning_report(tuning), lambda: _show(tuning))


def _show(tuning: Tuning) -> None:
    from ortdoctor.present import tuning as present

    if tuning.trials:
        say()
        say("Inputs: " + (", ".join(f"{port.name} {shape_text(port.shape)}" for port in tuning.inputs) or "none"))
        width = max(len(present.label(trial.set_up)) for trial in tuning.trials)
        say(f"{'Set-up':{width}}  {'One run':>10}  {'To start':>8}  Turns", bold=True)
        for trial in tuning.trials:
            run = "" if trial.seconds is None else time_taken(trial.seconds)
            first = "" if trial.first_seconds is None else f"{trial.first_seconds:.2f} s"
            figures = f"{run:>10}  {first:>8}  {len(trial.times) or '':>5}  {present.remark(trial, tuning)}"
            say(f"{present.label(trial.set_up):{width}}  {figures}".rstrip(), dim=not trial.right)
        say()
    if tuning.findings:
        print_report(Report(tuning.findings))
    if tuning.best:
        if tuning.findings:
            say()
        say(f"{present.headline(tuning)}.", fg="green", bold=True)
        say(present.explanation(tuning))
        pack = tuning.best.set_up.pack
        say(f"\nIn your own code, on ONNX Runtime {pack.ort_version}:", bold=True)
        say(present.lines_to_write(tuning.best.set_up).text())
        if pack.plugin:
            say(f"`devices` holds the device of {pack.provider}, a plugin that you register first.", dim=True)
    if tuning.best and tuning.stored:
        say("\nIt is stored for this model and computer. To use it:", bold=True)
        say("  ortdoctor.Session(model, tuned=True)")
        is_in_reach = pack.provider == CPU_PROVIDER or (tuning.usual and tuning.usual.set_up.pack is pack)
        say(f"  ortdoctor run --tuned {'' if is_in_reach else f'--pack {pack.id} '}-- python app.py")
