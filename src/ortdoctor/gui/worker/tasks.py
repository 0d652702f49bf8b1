"""Everything that the window can ask of the engine. Each imports what it needs once it runs in the worker."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ortdoctor.gui.values import Advice, Offer, Outcome, Settings
    from ortdoctor.gui.worker.line import Line


def advise(line: Line, settings: Settings) -> Advice:
    from ortdoctor.gui.worker.offers import advise

    return advise(line, settings)


def set_up(line: Line, settings: Settings, agreed: Offer | None) -> Outcome:
    from ortdoctor.gui.worker.outcomes import set_up

    return set_up(line, settings, agreed)


def prove_again(line: Line, settings: Settings) -> Outcome:
    from ortdoctor.gui.worker.outcomes import prove_again

    return prove_again(line, settings)


def import_files(line: Line, settings: Settings, paths: list[str]) -> Outcome:
    from ortdoctor.gui.worker.outcomes import import_files

    return import_files(line, settings, paths)
