"""`ortdoctor run` and `ortdoctor env`."""

from __future__ import annotations

from pathlib import Path

import click

from ortdoctor.cli.output import can_ask, print_finding, print_report
from ortdoctor.cli.shells import SHELLS
from ortdoctor.cli.watch import capture_option, program_argument, report_option, run_to_the_end
from ortdoctor.errors import InputError
from ortdoctor.facts.observation import Arrangement
from ortdoctor.standalone.platforms import desktop
from ortdoctor.workflows.run import NeedsSetup, prepare, settings

_pack = click.option("--pack", metavar="ID", help="Use this pack, not the active one.")
_native = click.option("--native", is_flag=True, help="Put the pack's libraries on the loader's path, for any program.")


@click.command(context_settings={"allow_interspersed_args": False})
@_pack
@_native
@click.option("--yes", "-y", is_flag=True, help="If the program's Python has no pack yet, set one up without asking.")
@click.option("--prefer-gpu", is_flag=True, help="Give the GPU to Python sessions that ask for none.")
@click.option("--fallback", is_flag=True, help="Have a Python program finish on the CPU when the GPU fails or crashes.")
@click.option("--quiet", "-q", is_flag=True, help="Print no summary at the end.")
@report_option
@capture_option
@program_argument
def run(
    pack: str | None,
    native: bool,
    yes: bool,
    prefer_gpu: bool,
    fallback: bool,
    quiet: bool,
    report: Path | None,
    capture: Path | None,
    command: tuple[str, ...],
) -> None:
    """Run a program on the active pack, and say what ran where.

    For example: ortdoctor run -- python app.py
    """
    wanted = Arrangement(None, pack, native, prefer_gpu, fallback, capture)
    try:
        ready = prepare(command, wanted)
    except NeedsSetup as need:
        _set_up_for(need, pack, yes)
        ready = prepare(command, wanted)
    if ready.note and not quiet:
        click.echo(f"ortdoctor: {ready.note}", err=True)
    run_to_the_end(ready, report, quiet=quiet)


def _set_up_for(need: NeedsSetup, pack: str | None, yes: bool) -> None:
    from ortdoctor.cli.setup import run_setup
    from ortdoctor.workflows.context import Options

    if not (yes or can_ask()):
        raise InputError(f"{need} (or add --yes).")
    print_finding(need.finding, err=True)
    if not (yes or click.confirm("Set it up now?", default=True, err=True)):
        raise click.exceptions.Exit(1)
    report = run_setup(Options(pack=pack, python=need.python.executable), yes)
    print_report(report, err=True)
    if not report.ok:
        raise click.exceptions.Exit(1)


@click.command()
@_pack
@_native
@click.option("--shell", type=click.Choice(list(SHELLS)), help="Default: powershell on Windows, and sh elsewhere.")
def env(pack: str | None, native: bool, shell: str | None) -> None:
    """Print the settings that put a shell's programs on the pack.

    \b
    sh:          eval "$(ortdoctor env)"
    PowerShell:  ortdoctor env | Invoke-Expression
    cmd:         ortdoctor env --shell cmd > pack.bat && call pack.bat
    """
    assign = SHELLS[shell or desktop.SHELL]
    for name, value in settings(pack, native=native).items():
        click.echo(desktop.for_the_shell(assign(name, value)))
