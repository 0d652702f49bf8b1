"""`ortdoctor packs`."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import click

from ortdoctor import words
from ortdoctor.cli import options
from ortdoctor.cli.display import showing_progress
from ortdoctor.cli.output import confirm, finish, json_option, print_report, say
from ortdoctor.cli.summaries import print_accepted, print_outcome
from ortdoctor.machine.pythons import describe_abi
from ortdoctor.platforms import System
from ortdoctor.workflows import offline, validate
from ortdoctor.workflows import packs as store
from ortdoctor.workflows.context import Options


@click.group()
def packs() -> None:
    """List, switch, verify, remove, export and import packs."""


@packs.command("list")
@options.python
@options.catalogues
@json_option
def list_(**settings: Any) -> None:
    """Show every pack and its state."""
    report = store.list_packs(Options(**settings))

    def show() -> None:
        rows = [("PACK", "ORT", "STATE", "SIZE", "LAST PROOF", "PYTHON"), *map(_cells, report.details["packs"])]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for number, row in enumerate(rows):
            line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
            say(line, bold=number == 0, fg="green" if row[2] == "active" else None)
        print_report(report)

    finish(report, show)


def _cells(pack: dict[str, Any]) -> tuple[str, ...]:
    if pack["installed"]:
        state, size = "active" if pack["active"] else "installed", words.size(pack["disk_bytes"])
    elif pack["download_bytes"]:
        state, size = "not installed", f"{words.size(pack['download_bytes'])} download"
    else:
        state, size = "not for this system", ""
    proof = pack["last_proof"]
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(proof["time"])) if proof else ""
    last = f"{'passed' if proof['passed'] else 'failed'} {when}" if proof else ""
    pythons = ", ".join(describe_abi(abi).removeprefix("Python ") for abi in pack["pythons"])
    return pack["id"], pack["ort_version"], state, size, last, pythons


@packs.command()
@click.argument("pack", metavar="ID")
@options.gpu
@options.python
@options.timeout
@options.catalogues
@json_option
def use(**settings: Any) -> None:
    """Make an installed pack the active one."""
    with showing_progress() as progress:
        report = validate.use(Options(**settings), progress)
    finish(report, lambda: print_outcome(report))


@packs.command()
@options.python
@options.timeout
@json_option
def rollback(**settings: Any) -> None:
    """Go back to the pack that was active before."""
    with showing_progress() as progress:
        report = validate.rollback(Options(**settings), progress)
    finish(report, lambda: print_outcome(report))


@packs.command()
@click.argument("pack_id", metavar="ID")
@click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)  # Naming the pack is consent enough.
@options.catalogues
@json_option
def remove(pack_id: str, **settings: Any) -> None:
    """Remove a pack, and free what no other pack shares."""
    with showing_progress() as progress:
        report = store.remove(pack_id, Options(**settings), progress)
    active = f"The {report.details['pack']} pack is active." if report.details["pack"] else "No pack is active."
    finish(report, lambda: say(f"Removed {pack_id}, and freed {words.size(report.details['freed_bytes'])}. {active}"))


@packs.command()
@click.argument("pack", metavar="[ID]", required=False)
@options.python
@json_option
def verify(**settings: Any) -> None:
    """Read every installed file, and report any that has changed."""
    with showing_progress() as progress:
        report = store.verify(Options(**settings), progress)
    verdict = "Every file is as it was installed." if report.details["verified"] else "No pack is installed."

    def show() -> None:
        print_report(report)
        if report.ok:
            say(verdict)

    finish(report, show)


@packs.command()
@click.argument("pack", metavar="ID")
@click.argument("file", type=Path)
@click.option("--os", "system", type=click.Choice([system.value for system in System]), help="Export for this system.")
@click.option("--python-version", metavar="3.12", help="Export for this Python version.")
@options.python
@options.yes
@options.index_url
@options.catalogues
@json_option
def export(file: Path, system: str | None, python_version: str | None, yes: bool, **settings: Any) -> None:
    """Write a pack and the CPU pack to one file, for use offline."""

    def consent(export: offline.Export) -> bool:
        say(f"This downloads {words.size(export.download_bytes)}.", err=True)
        for licence in export.licences:
            say(f"Licence: {licence.name}, {licence.url}", err=True)
        if export.licences:
            confirm("Accept the licences and download?", yes=yes)
            print_accepted(export.licences if yes else ())
        return True

    with showing_progress() as progress:
        target = System(system) if system else None
        report = offline.export_pack(Options(**settings), file, consent, progress, target, python_version)
    note = " It is for your own organisation, and not for passing on." if report.details["licences"] else ""
    finish(report, lambda: say(f"Wrote {file} ({words.size(report.details['size'])}).{note}"))


@packs.command("import")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=Path)
@click.option("--pack", metavar="ID", help="The pack that loose wheels are for, where they would complete several.")
@click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)  # Nothing is downloaded.
@options.isolated
@options.python
@options.timeout
@options.catalogues
@json_option
def import_(paths: tuple[Path, ...], **settings: Any) -> None:
    """Install from an exported file, wheels or a cuDNN archive.

    The files are verified, and the pack is proven and activated, with no network. FILE may be a folder of wheels.
    """
    with showing_progress() as progress:
        report = offline.import_files(paths, Options(**settings), progress)
    finish(report, lambda: print_outcome(report))
