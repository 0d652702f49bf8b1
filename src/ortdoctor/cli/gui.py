"""`ortdoctor gui`."""

from __future__ import annotations

import click


@click.command()
@click.option("--wizard", is_flag=True, help="Open the set-up wizard, even if set-up has been done.")
def gui(wizard: bool) -> None:
    """Open the window, or the set-up wizard on first run."""
    from ortdoctor.gui.start import start

    click.get_current_context().exit(start(wizard=wizard))
