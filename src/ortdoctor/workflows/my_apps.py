"""The list of apps as the window keeps it: read anew where it is out of date, and with what can be done for each."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ortdoctor import folders
from ortdoctor.apps.freshness import as_it_stands, is_fresh, machine_digest
from ortdoctor.apps.register import Register
from ortdoctor.errors import FindingError
from ortdoctor.facts.apps import KnownApp
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.progress import Progress
from ortdoctor.workflows.apps import app_named, list_apps

if TYPE_CHECKING:
    from ortdoctor.facts.pack import Archive

_READING_SECONDS = 5.0


@dataclass(frozen=True)
class KeptApps:
    apps: tuple[KnownApp, ...]  # By name.
    undoable: frozenset[Path]
    findings: tuple[Finding, ...]
    never_filled: bool


def kept_apps(progress: Progress) -> KeptApps:
    """Runs no app's code. Raises FindingError as `list_apps` does."""
    register = Register()
    if not register.damage:
        _bring_up_to_date([app for app in register.apps if os.path.exists(app.path)], progress)
    listed = list_apps()
    undoable = frozenset(app.path for app in listed.apps if _has_a_fix(app))
    return KeptApps(listed.apps, undoable, listed.findings, never_filled=not register.was_ever_written)


def _bring_up_to_date(apps: list[KnownApp], progress: Progress) -> None:
    """An app that could not be helped may be, once there is another GPU or driver."""
    changed = [app for app in apps if not is_fresh(app)]
    stuck = [app for app in apps if app.prospects.refusal or app.prospects.obstacle or not app.prospects.has_gpu]
    if changed or stuck:
        from ortdoctor.machine.survey import survey as survey_machine  # Most looks at the list need none of these.

        survey = survey_machine(progress)
        changed += (app for app in stuck if app.prospects.machine != machine_digest(survey) and app not in changed)
        if changed:
            from ortdoctor.workflows.apps_scan import read_again

            read_again(changed, survey, _READING_SECONDS, progress)


def _has_a_fix(app: KnownApp) -> bool:
    """Reading an app takes time, so it is done only where a journal lies near its ONNX Runtime."""
    from ortdoctor.fix.journal import FOLDER

    places = (app.path, *map(Path, app.depends_on[:2]))
    near = {folder for place in places for folder in (place, *place.parents)}
    if not any(os.path.lexists(folder / FOLDER) for folder in near):
        return False
    from ortdoctor.workflows.fix import can_undo

    return can_undo(app.path)


def known_as(given: str) -> KnownApp | None:
    """The entry for anything that `check` takes for that app. Raises FindingError as `list_apps` does."""
    app = app_named(given, Register())
    return as_it_stands(app) if app else None


def require_closed(path: str, name: str) -> None:
    """Raises FindingError while a program has that app's ONNX Runtime loaded, whoever has started it."""
    from ortdoctor.apps.identifying import runtime_at
    from ortdoctor.apps.roots import loaded_runtimes

    own = runtime_at(path)
    if own and (held := next((file for file in loaded_runtimes() if folders.is_within(file, str(own))), None)):
        summary = f"{name} is running, and its files cannot be changed while it runs."
        raise FindingError(error(Cause.IN_USE, summary, f"{held} is in use", remedy="Close it, and try again."))


def partial_files(archives: Iterable[Archive]) -> list[Path]:
    """Where they lie while they are on their way."""
    from ortdoctor.download.partial import partial_path
    from ortdoctor.packs.store import Store

    return [partial_path(Store().downloads, archive) for archive in archives]


def is_a_target(given: str) -> bool:
    from ortdoctor.apps.identifying import readable_target

    return readable_target(given) is not None
