"""Brings the proofs up to date after a change of driver, GPU or library."""

from __future__ import annotations

from ortdoctor.progress import Progress
from ortdoctor.workflows import proving
from ortdoctor.workflows.situation import Options, Situation
from ortdoctor.workflows.validate import validate


def prove_chosen_and_active(options: Options, progress: Progress | None = None) -> None:
    """`validate` proves the chosen pack. Where another stands in for it, that one's proof may be out of date too."""
    validate(options, progress)
    situation = Situation(options, progress)
    if situation.mine.current and situation.mine.active != situation.mine.chosen:
        with situation.changing():
            current = situation.mine.current
            if install := situation.store.read_install(current.folder) if current else None:
                proving.ensure_proof(situation, install)
