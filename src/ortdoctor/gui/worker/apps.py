"""Keeping the list of apps. None of their code is run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError, InputError
from ortdoctor.findings import Cause, Finding, Severity, warning
from ortdoctor.gui.app_values import AppNews
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.worker.app_rows import listing
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.plainly import PlainProgress
from ortdoctor.workflows.apps import AppsResult, remove_app

_SCAN_SECONDS = 60


def find_apps(line: Line, folders: Sequence[str]) -> AppNews:
    """With no folders, in the usual places."""
    from ortdoctor.workflows.apps_scan import scan  # A look at the list has no time for it.

    before = {row.path for row in listing(line).rows}
    found = scan(folders, _SCAN_SECONDS, PlainProgress(line))
    count = sum(str(app.path) not in before for app in found.apps)
    counts = {0: say("No new app was found."), 1: say("One new app was found.")}
    message = counts.get(count) or say("{count} new apps were found.", count=count)
    if any(finding.cause is Cause.NOT_CHECKED for finding in found.findings):
        message = joined(message, say("The search did not reach every folder."))
    message = joined(message, say("If one is missing, drop its folder on this window."))
    return AppNews(listing(line), message, _trouble(found))


def add_apps(line: Line, given: Sequence[str]) -> AppNews:
    results = [_add(line, path) for path in given]
    paths = tuple(dict.fromkeys(str(app.path) for result in results for app in result.apps))
    return AppNews(listing(line), "", tuple(finding for result in results for finding in _trouble(result)), paths)


def _add(line: Line, path: str) -> AppsResult:
    """A folder that is no app may hold some."""
    from ortdoctor.workflows.apps_scan import add_app, scan

    progress = PlainProgress(line)
    try:
        return add_app(path, progress)
    except FindingError as failure:
        return AppsResult.of((), failure.finding)
    except InputError as refused:
        if os.path.isdir(path) and (inside := scan([path], _SCAN_SECONDS, progress)).apps:
            return inside
        return AppsResult.of((), _no_app(path, str(refused)))


def _no_app(path: str, reason: str) -> Finding:
    if not os.path.lexists(path):
        return warning(Cause.FILE_ACCESS, f"There is nothing at {path}.", reason)
    summary = f"No app that we can help was found at {path}."
    remedy = "Give the app's whole folder, or the file that starts it. It has to run its models with ONNX Runtime."
    return warning(Cause.NOT_SET_UP, summary, reason, remedy=remedy, action=_look_closer(path))


def _look_closer(path: str) -> Action | None:
    from ortdoctor.workflows.my_apps import is_a_target

    return Action(Command.CHECK, path, purpose="To see what is there") if is_a_target(path) else None


def _trouble(result: AppsResult) -> tuple[Finding, ...]:
    """How far a search went is told in a sentence instead, since that finding's remedy is a flag."""
    grave = (finding for finding in result.findings if finding.severity is not Severity.INFO)
    return tuple(finding for finding in grave if finding.cause is not Cause.NOT_CHECKED)


def forget(line: Line, path: str) -> AppNews:
    removed = remove_app(path)
    told = [say("{app} is off the list. Its files are as they were.", app=app.name) for app in removed.apps]
    return AppNews(listing(line), joined(*told), _trouble(removed))


def relocate(line: Line, old: str, new: str) -> AppNews:
    """The old entry goes only once an app is found at the new place."""
    added = add_apps(line, [new])
    if added.paths and old not in added.paths and any(row.path == old for row in added.listing.rows):
        from ortdoctor.workflows.app_start import follow_move

        follow_move(Path(old), Path(added.paths[0]))
        remove_app(old)
        return added._replace(listing=listing(line))
    return added
