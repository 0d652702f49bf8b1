"""Fixing one of the user's apps, and undoing that. The list remembers a download, and a fix that cannot help."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from ortdoctor.errors import Cancelled, FindingError
from ortdoctor.facts.apps import KnownApp
from ortdoctor.facts.next_move import NextMove, next_move
from ortdoctor.findings import Cause, Finding, Severity, warning
from ortdoctor.progress import Progress
from ortdoctor.workflows import fix
from ortdoctor.workflows.app_notes import may_pass, note_downloads, note_refusal
from ortdoctor.workflows.check_result import CheckResult
from ortdoctor.workflows.move_aim import aim_at
from ortdoctor.workflows.my_apps import known_as, partial_files, require_closed

_AIMS = {NextMove.FIX: fix.Aim.MEND, NextMove.PREFER_GPU: fix.Aim.PREFER_GPU}


def listed_app(path: str) -> KnownApp | None:
    with suppress(FindingError):  # An app can be helped though the list cannot be read.
        return known_as(path)
    return None


class AppToChange:
    """It need not be on the list. Its methods raise as those of `fix` do, and FindingError while it is running."""

    def __init__(self, path: str, progress: Progress) -> None:
        self._path, self._progress, self._known = path, progress, listed_app(path)
        self.name = self._known.name if self._known else os.path.basename(path)

    def make(self, move: NextMove, consent: Callable[[fix.FixPlan, fix.Aim], bool]) -> fix.FixResult:
        aim = aim_at(self._path, self._known) if move is NextMove.MOVE else _AIMS[move]

        def ask(plan: fix.FixPlan) -> bool:
            require_closed(self._path, self.name)
            agreed = consent(plan, aim)
            if agreed and self._known:
                note_downloads(self._known, partial_files(plan.archives))
            return agreed

        fixed = fix.fix(self._path, ask, self._progress, aim=aim)
        after = listed_app(self._path)
        if after and not fixed.changed and next_move(after) is move and not may_pass(fixed.findings):
            note_refusal(after, _why_not(fixed.check))
        return fixed

    def undo(self, consent: Callable[[Sequence[str]], bool]) -> fix.UndoResult:
        """`consent` is given the steps that would be taken back."""
        if steps := fix.undo(self._path, self._progress, dry=True).steps:
            require_closed(self._path, self.name)
            if not consent(steps):
                raise Cancelled("Nothing was changed.")
        return fix.undo(self._path, self._progress)


def _why_not(checked: CheckResult) -> Finding:
    remedy = "Look for a GPU, device or provider setting in the app."
    plain = warning(Cause.GPU_NOT_USED, "A fix has nothing more to change in this app.", remedy=remedy)
    return next((finding for finding in checked.findings if finding.severity is not Severity.INFO), plain)
