"""Keeping the list of apps. None of their code is run."""

from __future__ import annotations

from collections.abc import Sequence

from ortdoctor.findings import Cause, Finding
from ortdoctor.gui.app_values import AppNews
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.worker.app_rows import listing
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.plainly import PlainProgress, grave
from ortdoctor.workflows.apps import AppsResult, remove_app

_SCAN_SECONDS = 60


def find_apps(line: Line, folders: Sequence[str]) -> AppNews:
    """With no folders, in the usual places."""
    from ortdoctor.workflows.apps_scan import scan  # Forgetting has no time for these imports.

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
    from ortdoctor.workflows.apps_given import add_given

    return _added(line, *(add_given(path, _SCAN_SECONDS, PlainProgress(line)) for path in given))


def relocate(line: Line, old: str, new: str) -> AppNews:
    from ortdoctor.workflows.apps_given import relocate_app

    return _added(line, relocate_app(old, new, _SCAN_SECONDS, PlainProgress(line)))


def _added(line: Line, *results: AppsResult) -> AppNews:
    paths = tuple(dict.fromkeys(str(app.path) for result in results for app in result.apps))
    return AppNews(listing(line), "", tuple(finding for result in results for finding in _trouble(result)), paths)


def _trouble(result: AppsResult) -> tuple[Finding, ...]:
    """How far a search went is told in a sentence instead, since that finding's remedy is a flag."""
    return grave(finding for finding in result.findings if finding.cause is not Cause.NOT_CHECKED)


def forget(line: Line, path: str) -> AppNews:
    removed = remove_app(path)
    told = [say("{app} is off the list. Its files are as they were.", app=app.name) for app in removed.apps]
    return AppNews(listing(line), joined(*told), _trouble(removed))
