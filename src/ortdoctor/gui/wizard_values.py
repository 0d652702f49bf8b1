"""What the worker tells the wizard of the user's apps."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ortdoctor.gui.values import Offer

if TYPE_CHECKING:
    from ortdoctor.findings import Finding
    from ortdoctor.gui.app_values import AppRow


class FoundApps(NamedTuple):
    apps: tuple[AppRow, ...]
    note: str = ""  # Why there may be more.


class AppMove(NamedTuple):
    """What ticking an app comes to. With an `obstacle` it is left alone."""

    path: str
    name: str
    steps: tuple[str, ...]
    obstacle: Finding | None
    prefers_gpu: bool
    sealed: bytes  # The engine's own plan, which only the worker opens.


class Proposal(NamedTuple):
    """All that one click agrees to. The offer's downloads, sizes and licences include those of the apps."""

    offer: Offer
    moves: tuple[AppMove, ...] = ()
    for_apps: bool = False  # The apps need another pack than the recommended one.
    no_room: Finding | None = None

    @property
    def changed(self) -> list[str]:
        return [move.name for move in self.moves if move.steps]
