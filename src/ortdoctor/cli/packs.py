"""`ortdoctor packs`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ortdoctor import words
from ortdoctor.cli import options
from ortdoctor.cli.display import showing_progress
from ortdoctor.cli.output import confirm, finish, json_option, print_report, say
from ortdoctor.cli.summaries import finish_with_outcome, print_accepted
from ortdoctor.facts.python import describe_abi
from ortdoctor.platforms import System
from ortdoctor.present.packs import (
    export_report,
    export_terms,
    freed_report,
    freed_words,
    list_report,
    removal_report,
    usage_lines,
    verify_report,
)
from ortdoctor.workflows import offline, validate
from ortdoctor.workflows import packs as store
from ortdoctor.workflows.context import Options


@click.group()
def packs() -> None:
    """List, switch, verify, remove, prune, export and import packs."""


@packs.command("list")
@options.python
@options.catalogues
@json_option
def list_(**settings: Any) -> None:
    """Show every pack and its state."""
    listed = store.list_packs(Options(**settings))
    report = list_report(listed)

    def show() -> None:
        rows = [("PACK", "ORT", "STATE", "SIZE", "LAST PROOF", "PYTHON"), *map(_cells, listed.packs)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for number, row in enumerate(rows):
            line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
            say(line, bold=number == 0, fg="green" if row[2] == "active" else None)
        if listed.usage.total:
            say("\n" + "\n".join(usage_lines(listed)))
        print_report(report)

    finish(report, show)


def _cells(entry: store.PackEntry) -> tuple[str, ...]:
    if entry.pythons:
        state, size = "active" if entry.active else "installed", words.size(entry.disk_bytes)
    elif entry.download_bytes:
        state, size = "not installed", f"{words.size(entry.download_bytes)} download"
    else:
        state, size = "not for this system", ""
    last = ""
    if proof := entry.last_proof:
        last = f"{'passed' if proof.passed else 'failed'} {words.moment(proof.time)}"
    pythons = ", ".join(describe_abi(abi).removeprefix("Python ") for abi in entry.pythons)
    return entry.spec.id, entry.ort_version, state, size, last, pythons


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
        result = validate.use(Options(**settings), progress)
    finish_with_outcome(result)


@packs.command()
@options.python
@options.timeout
@json_option
def rollback(**settings: Any) -> None:
    """Go back to the pack that was active before."""
    with showing_progress() as progress:
        result = validate.rollback(Options(**settings), progress)
    finish_with_outcome(result)


@packs.command()
@click.argument("pack_id", metavar="ID")
@click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)  # Naming the pack is consent enough.
@options.catalogues
@json_option
def remove(pack_id: str, **settings: Any) -> None:
    """Remove a pack, and free what no other pack shares."""
    with showing_progress() as progress:
        removed = store.remove(pack_id, Options(**settings), progress)
    active = f"The {removed.active_id} pack is active." if removed.active_id else "No pack is active."
    text = f"Removed {pack_id}, and {freed_words(removed)}. {active}"
    finish(removal_report(removed), lambda: say(text))


@packs.command()
@json_option
def prune() -> None:
    """Remove the downloads that no installed pack uses. Mended apps go on working."""
    with showing_progress() as progress:
        freed = store.prune(progress)
    finish(freed_report(freed), lambda: say(f"Removed what no pack uses, and {freed_words(freed)}."))


@packs.command()
@click.argument("pack", metavar="[ID]", required=False)
@options.python
@json_option
def verify(**settings: Any) -> None:
    """Read every installed file, and report any that has changed."""
    with showing_progress() as progress:
        verified = store.verify(Options(**settings), progress)
    report = verify_report(verified)
    verdict = "Every file is as it was installed." if verified.folders else "No pack is installed."

    def show() -> None:
        print_report(report)
        if report.ok:
            say(verdict)

    finish(report, show)


@packs.command()
@click.argument("pack", metavar="ID")
@click.argument("file", type=Path)
@click.option("--os", "system", type=click.Choice([system.value for system in System]), help="Export for this system.")
@options.architecture
@click.option("--python-version", metavar="3.12", help="Export for this Python version.")
@options.python
@options.yes
@options.index_url
@options.catalogues
@json_option
def export(
    file: Path, system: str | None, architecture: str | None, python_version: str | None, yes: bool, **settings: Any
) -> None:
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
        request = Options(**settings)
        exported = offline.export_pack(request, file, consent, progress, target, python_version, architecture)
    finish(export_report(exported), lambda: say(f"Wrote {file} ({words.size(exported.size)}).{export_terms(exported)}"))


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
        result = offline.import_files(paths, Options(**settings), progress)
    finish_with_outcome(result)
