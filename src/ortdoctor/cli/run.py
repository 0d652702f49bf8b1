"""`ortdoctor run` and `ortdoctor env`."""

from __future__ import annotations

import click

from ortdoctor.cli.output import can_ask, print_finding, print_report
from ortdoctor.cli.shells import SHELLS
from ortdoctor.errors import InputError
from ortdoctor.standalone.platforms import desktop
from ortdoctor.workflows.run import NeedsSetup, prepare, settings

_pack = click.option("--pack", metavar="ID", help="Use this pack, not the active one.")
_native = click.option("--native", is_flag=True, help="Put the pack's libraries on the loader's path, for any program.")


@click.command(context_settings={"allow_interspersed_args": False})
@_pack
@_native
@click.option("--yes", "-y", is_flag=True, help="If the program's Python has no pack yet, set one up without asking.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
def run(pack: str | None, native: bool, yes: bool, command: tuple[str, ...]) -> None:
    """Run a program on the active pack.

    For example: ortdoctor run -- python app.py
    """
    try:
        ready = prepare(command, pack, native=native)
    except NeedsSetup as need:
        _set_up_for(need, pack, yes)
        ready = prepare(command, pack, native=native)
    if ready.note:
        click.echo(f"ortdoctor: {ready.note}", err=True)
    ready.hand_over()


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
