"""`apps scan` and `apps add`: finds apps, reads their files, and remembers them. None of their code is run."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from ortdoctor import folders, words
from ortdoctor.actions import Action, Command
from ortdoctor.apps.describing import condition_by_files, entry_for, merged
from ortdoctor.apps.freshness import is_fresh, stamped
from ortdoctor.apps.identifying import Identifier, at_home, readable_target, runtime_at
from ortdoctor.apps.register import Register, changing_register, runtime_of
from ortdoctor.apps.roots import loaded_runtimes, usual_places
from ortdoctor.apps.sweep import DEPTH, Swept, sweep
from ortdoctor.diagnosis.static import static_findings
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.apps import AppCondition, AppState, KnownApp
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import Target
from ortdoctor.findings import Cause, Finding, info, warning
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.inspection.locate import absolute_target
from ortdoctor.machine.survey import survey as survey_machine
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import require_timeout
from ortdoctor.workflows.app_start import note_launcher
from ortdoctor.workflows.apps import AppsResult
from ortdoctor.workflows.check_offers import with_true_offers
from ortdoctor.workflows.check_result import CheckResult

_MOST_NAMED = 10


def scan(given: Sequence[str], timeout: float, progress: Progress | None = None) -> AppsResult:
    """The search may take `timeout` seconds, and so may reading what it finds. Raises InputError for what is no folder.

    If the apps cannot be remembered, a finding says so, and they are returned all the same.
    """
    require_timeout(timeout)
    progress = progress or Progress()
    roots = list(map(_folder, given)) or usual_places()
    known = Register().apps  # A newer release's list is refused before any time is spent.
    progress.step("search", "Searching for apps")
    swept = sweep(roots, timeout, progress)
    signs = [*swept.signs, *(() if given else loaded_runtimes())]
    signs = [sign for sign in signs if not (folders.is_ours(sign) or folders.is_in_a_pack(sign))]
    survey = survey_machine(progress)
    progress.step("inspect", "Reading their files")
    identifier, found = Identifier(signs, swept.projects), list[KnownApp]()
    deadline, unread = time.monotonic() + timeout, list[Path]()
    for clue in identifier.clues:
        progress.check()
        if time.monotonic() > deadline:
            unread.append(next((root for root in roots if clue.is_relative_to(root)), clue.parent))
        elif target := identifier.identify(clue):
            found.append(_entry(target, survey))
    inside = (app for app in known if any(map(app.path.is_relative_to, roots)))
    emptied = [_emptied(app) for app in inside if _has_lost_its_runtime(app)]
    findings = _shortfalls(swept._replace(unfinished=[*swept.unfinished, *unread]), timeout, asked=bool(given))
    return _remembered(found, emptied, *findings)


def add_app(given: str, progress: Progress | None = None) -> AppsResult:
    """Raises InputError for a path that is no target, or has no ONNX Runtime."""
    target = inspect_target(given, gpu_code=False)
    if runtime_of(target) is None:
        raise InputError(f"{target.path} has no ONNX Runtime, so it is no app that ortdoctor can help.")
    added = _remembered([_entry(at_home(target), survey_machine(progress))], [])
    note_launcher(added.apps[0].path, target.path)
    return added


def read_again(apps: Sequence[KnownApp], survey: Survey, timeout: float, progress: Progress) -> AppsResult:
    """As many as there is time for. One that has been forgotten meanwhile stays so."""
    deadline, found, emptied = time.monotonic() + timeout, list[KnownApp](), list[KnownApp]()
    for app in takewhile(lambda _: time.monotonic() < deadline, apps):
        progress.check()
        target = readable_target(app.path)
        if target and runtime_of(target):
            found.append(_entry(target, survey))
        else:
            emptied.append(_emptied(app))
    kept = {app.path for app in Register().apps}
    return _remembered([app for app in found if app.path in kept], [app for app in emptied if app.path in kept])


def _folder(given: str) -> Path:
    if not given or "\0" in given:
        raise InputError("The folder to scan is not a path.")
    if not os.path.isdir(path := absolute_target(given)):
        raise InputError(f"{given} is not a folder. To remember one app by a file of its, use `ortdoctor apps add`.")
    return path


def _entry(target: Target, survey: Survey) -> KnownApp:
    runtime = runtime_of(target)
    assert runtime is not None
    findings = with_true_offers(CheckResult(survey, static_findings(target, survey), target)).findings
    return entry_for(target, runtime, condition_by_files(target, findings, survey), survey)


def _has_lost_its_runtime(app: KnownApp) -> bool:
    return os.path.lexists(app.path) and not is_fresh(app) and runtime_at(app.path) is None


def _emptied(app: KnownApp) -> KnownApp:
    step = Action(Command.APPS_REMOVE, str(app.path))
    condition = AppCondition(AppState.MISSING, "It no longer has ONNX Runtime.", step, time=time.time())
    return stamped(app._replace(condition=condition))


def _remembered(found: Sequence[KnownApp], emptied: Sequence[KnownApp], *findings: Finding) -> AppsResult:
    stored = []
    try:
        with changing_register() as register:
            for app in emptied:
                register.put(app)
            for app in found:
                old = register.with_runtime(app.runtime)
                stored.append(merged(old, app) if old else app)
                register.put(stored[-1])
    except FindingError as failure:
        return AppsResult.of(found, failure.finding.with_evidence("so nothing was remembered"), *findings)
    return AppsResult.of(stored, register.damage, *findings)


def _shortfalls(swept: Swept, timeout: float, *, asked: bool) -> Iterator[Finding]:
    if swept.unfinished:
        summary = f"The scan stopped short after {timeout:g} s, so there may be more apps in these folders."
        remedy, flag = "Scan one of them by itself.", "Or allow more time with --timeout."
        yield warning(Cause.NOT_CHECKED, summary, *_named(swept.unfinished), remedy=remedy, at_terminal=flag)
    if swept.too_deep:
        summary = f"The scan stopped short at a depth of {DEPTH} folders, so there may be more apps in these."
        action = Action(Command.APPS_SCAN, str(swept.too_deep[0]), purpose="To go on from there")
        yield warning(Cause.NOT_CHECKED, summary, *_named(swept.too_deep), action=action)
    if swept.unreadable:  # The usual places always hold a few.
        summary = "These folders cannot be read, so no app in them was found."
        remedy = "If one holds an app, scan it as a user who may read it."
        yield (warning if asked else info)(Cause.FILE_ACCESS, summary, *_named(swept.unreadable), remedy=remedy)


def _named(places: Sequence[Path]) -> list[str]:
    return words.first_few(sorted(set(map(str, places))), _MOST_NAMED)
