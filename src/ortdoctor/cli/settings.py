"""`ortdoctor settings`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import click

from ortdoctor import words
from ortdoctor.cli import options
from ortdoctor.cli.display import showing_progress
from ortdoctor.cli.output import confirm, finish, json_option, print_lines_and_report, say
from ortdoctor.errors import InputError
from ortdoctor.findings import Cause, Finding, Report, info
from ortdoctor.present.settings import settings_lines, settings_report
from ortdoctor.settings import change_settings
from ortdoctor.workflows import relocation
from ortdoctor.workflows.context import AUTOMATIC, Options
from ortdoctor.workflows.gpu_choice import choose_gpu
from ortdoctor.workflows.settings import AllSettings, after_change, all_settings

_GPU, _FOLDER, _NETWORK = "gpu", "packs-folder", ("index-url", "proxy")
_NAMES = click.Choice((_GPU, _FOLDER, *_NETWORK))
_yes = click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)  # Naming the value is consent enough.


@click.group(invoke_without_command=True)
@options.python
@json_option
@click.pass_context
def settings(ctx: click.Context, python: str | None) -> None:
    """Show or change the GPU, the packs' folder, the index and the proxy."""
    if ctx.invoked_subcommand is None:
        _finish(all_settings(Options(python=python)))


@settings.command()
@options.python
@json_option
def show(python: str | None) -> None:
    """Show every setting. Passwords are hidden."""
    _finish(all_settings(Options(python=python)))


@settings.command("set")
@click.argument("name", type=_NAMES)
@click.argument("value")
@_yes
@options.python
@json_option
def set_(name: str, value: str, python: str | None) -> None:
    """Change one. A GPU is tested first, and the packs are moved to a folder.

    With - for VALUE, an address is read from standard input, which keeps its password out of the shell's history.
    """
    if name in _NETWORK and value == "-":
        value = sys.stdin.readline() if sys.stdin else ""
    if not value.strip():
        raise InputError(f"Give a value. To take the setting back, run: ortdoctor settings reset {name}")
    _change([name], value, python)


@settings.command()
@click.argument("names", type=_NAMES, nargs=-1, required=True)
@click.option("--discard", is_flag=True, help="Delete or forget packs that were moved, and do not bring them back.")
@click.option("--yes", "-y", is_flag=True, help="Discard without asking.")
@options.python
@json_option
def reset(names: tuple[str, ...], discard: bool, yes: bool, python: str | None) -> None:
    """Put settings back as they were at first."""
    if discard:
        if _FOLDER not in names:
            raise InputError(f"--discard goes with {_FOLDER}.")
        confirm("The packs will have to be downloaded again. Go on?", yes=yes)
        with showing_progress() as progress:
            relocation.discard_moved_packs(progress)
    _change(names, "", python)


@settings.command()
@json_option
def test() -> None:
    """Try the index and the proxy as a download would."""
    from ortdoctor.workflows.connection import try_connection

    trial = try_connection()
    report = Report(trial.findings, {"server": trial.server or None, "proxy": trial.proxy})
    way = f"through the proxy {trial.proxy}" if trial.proxy else "with no proxy"
    finish(report, (lambda: say(f"It works. Downloads come from {trial.server}, {way}.")) if report.ok else None)


def _change(names: Sequence[str], value: str, python: str | None) -> NoReturn:
    """An empty `value` is the default."""
    gpu, notes = None, list[Finding]()
    typed = {name.replace("-", "_"): value for name in names if name in _NETWORK}
    if typed and (aside := change_settings(**typed)):
        notes.append(info(Cause.HARMLESS, f"The settings file that could not be read is kept as {aside}."))
    with showing_progress() as progress:
        if _FOLDER in names:
            relocation.move_packs(Path(value) if value else None, _announce, progress)
        if _GPU in names:
            gpu = choose_gpu(Options(python=python, gpu=value or AUTOMATIC), progress)
    _finish(after_change(Options(python=python), gpu, notes))


def _announce(plan: relocation.RelocationPlan) -> bool:
    say(f"The packs take {words.size(plan.needed_bytes)} there, and {words.size(plan.free_bytes)} is free.", err=True)
    if plan.staying_bytes:
        say(f"Mended apps keep their own {words.size(plan.staying_bytes)} on the old disk.", err=True)
    return True


def _finish(now: AllSettings) -> NoReturn:
    report = settings_report(now)
    finish(report, lambda: print_lines_and_report(settings_lines(now), report, width=14))
