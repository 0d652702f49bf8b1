"""Adding to the list what the user hands over: apps, folders that hold some, or an app's new place."""

from __future__ import annotations

import os
from pathlib import Path

from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError, InputError
from ortdoctor.findings import Cause, Finding, warning
from ortdoctor.progress import Progress
from ortdoctor.workflows.apps import AppsResult, list_apps, remove_app
from ortdoctor.workflows.apps_scan import add_app, scan
from ortdoctor.workflows.my_apps import is_a_target


def add_given(path: str, timeout: float, progress: Progress) -> AppsResult:
    """A folder that is no app is searched for `timeout` seconds. What cannot be added comes back as a finding."""
    try:
        return add_app(path, progress)
    except FindingError as failure:
        return AppsResult.of((), failure.finding)
    except InputError as refused:
        if os.path.isdir(path) and (inside := scan([path], timeout, progress)).apps:
            return inside
        return AppsResult.of((), _no_app(path, str(refused)))


def _no_app(path: str, reason: str) -> Finding:
    if not os.path.lexists(path):
        return warning(Cause.FILE_ACCESS, f"There is nothing at {path}.", reason)
    summary = f"No app that we can help was found at {path}."
    remedy = "Give the app's whole folder, or the file that starts it. It has to run its models with ONNX Runtime."
    look_closer = Action(Command.CHECK, path, purpose="To see what is there") if is_a_target(path) else None
    return warning(Cause.NOT_SET_UP, summary, reason, remedy=remedy, action=look_closer)


def relocate_app(old: str, new: str, timeout: float, progress: Progress) -> AppsResult:
    """The old entry goes only once an app is found at the new place."""
    from ortdoctor.workflows.app_start import follow_move  # Mere adding has no time for it.

    added = add_given(new, timeout, progress)
    places = [app.path for app in added.apps]
    if places and Path(old) not in places and any(app.path == Path(old) for app in list_apps().apps):
        follow_move(Path(old), places[0])
        remove_app(old)
    return added
