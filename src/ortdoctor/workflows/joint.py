"""Carries out a joint plan: one download, the GPU's proof, and only then the fix of each app."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto

from ortdoctor.download.partial import partial_path
from ortdoctor.errors import Cancelled, FindingError, InputError
from ortdoctor.facts.pack import Archive
from ortdoctor.findings import Cause, Finding, errors_among
from ortdoctor.packs.fetcher import Fetcher
from ortdoctor.packs.store import Store
from ortdoctor.progress import APP_STEP, Progress, Transfer
from ortdoctor.workflows import fix
from ortdoctor.workflows.app_notes import may_pass
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.joint_plan import AppPlan, refusal_of
from ortdoctor.workflows.my_apps import require_closed
from ortdoctor.workflows.outcome import SetupResult
from ortdoctor.workflows.setup import Alongside, Consent, setup

# Asked where an app turns out to need other changes, or more downloads, than its plan said.
AppConsent = Callable[[AppPlan, fix.FixPlan], bool]
_CURABLE = (Cause.IN_USE, Cause.DISK_FULL, Cause.FILE_ACCESS, Cause.HANG)


class AppEnding(Enum):
    READY = auto()  # A proof passed on the GPU in the app itself, and nothing is known to hold it back.
    UNTESTED = auto()  # No fault was found, and only a run of the app can tell more.
    NOT_READY = auto()
    LEFT_ALONE = auto()  # The GPU did not pass, or the user declined or cancelled.


@dataclass(frozen=True)
class AppResult:
    plan: AppPlan
    ending: AppEnding
    changed: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def is_worth_another_try(self) -> bool:
        """Whether what stopped it can pass, or be put right without a change to the app."""
        curable = any(finding.cause in _CURABLE for finding in self.findings)
        return self.ending is AppEnding.LEFT_ALONE or curable or may_pass(self.findings)


@dataclass(frozen=True)
class JointResult:
    setup: SetupResult
    apps: tuple[AppResult, ...]


def set_up_jointly(
    options: Options, apps: Sequence[AppPlan], consent: Consent, app_consent: AppConsent, progress: Progress
) -> JointResult:
    """`apps` are plans that the user has agreed to. Raises as `setup` does, and then no app has been touched."""
    plans = list(apps)

    def fetch_more(fetcher: Fetcher) -> None:
        plans[:] = [_with_its_downloads(app, replace(fetcher, prefix=app.prefix)) for app in plans]

    alongside = Alongside(fetch_more, _wheels_of(apps))
    result = setup(options, consent, progress, afresh=True, alongside=alongside)
    return move_apps(result, options, plans, app_consent, progress)


def _wheels_of(apps: Sequence[AppPlan]) -> set[Archive]:
    return {wheel for app in apps for wheel in app.wheels}


def _with_its_downloads(app: AppPlan, fetcher: Fetcher) -> AppPlan:
    """A download that fails is that app's obstacle, and stops nothing else."""
    missing = fetcher.store.archives.lacking(app.for_store)
    for archive in set(app.for_store).difference(missing):  # An earlier try may have brought it.
        fetcher.progress.emit(Transfer(archive.filename, archive.size, archive.size, finished=True))
    if app.obstacle or not (missing or app.wheels):
        return app
    try:
        fetcher.into_store(missing)
        with fetcher.whole(app.wheels):
            return app
    except (FindingError, InputError) as failure:  # Its own pip configuration may be at fault.
        return replace(app, obstacle=refusal_of(failure))


def move_apps(
    proven: SetupResult, options: Options, apps: Sequence[AppPlan], consent: AppConsent, progress: Progress
) -> JointResult:
    """No app is changed unless a GPU has passed. Cancelling puts the app in hand back, and leaves the rest alone."""
    results: list[AppResult] = []
    if proven.ok and proven.on_gpu:
        wheels = _wheels_of(apps)
        with suppress(Cancelled):
            for app in apps:
                results.append(_move(app, options, consent, progress, wheels))
        if all(result.changed for result in results if result.plan.wheels) and len(results) == len(apps):
            _delete(wheels)
    return JointResult(proven, (*results, *(AppResult(app, AppEnding.LEFT_ALONE) for app in apps[len(results) :])))


def _delete(downloads: set[Archive]) -> None:
    for archive in downloads:
        with suppress(OSError):
            partial_path(Store().downloads, archive).unlink(missing_ok=True)


def _move(app: AppPlan, options: Options, consent: AppConsent, progress: Progress, keep: set[Archive]) -> AppResult:
    if app.obstacle:
        return AppResult(app, AppEnding.NOT_READY, findings=(app.obstacle,))

    def is_agreed(planned: fix.FixPlan) -> bool:
        require_closed(app.path, app.name)
        covered = set(planned.archives) <= set(app.archives) and set(planned.steps) <= set(app.steps)
        return covered or consent(app, planned)

    progress.step(APP_STEP, app.name)
    try:
        fixed = fix.fix(
            app.path,
            is_agreed,
            progress,
            index_url=options.index_url,
            timeout=options.timeout,
            catalogues=options.catalogues,
            aim=app.aim,
            keep=keep,
        )
    except (FindingError, InputError) as failure:
        return AppResult(app, AppEnding.NOT_READY, findings=(refusal_of(failure),))
    except Cancelled:
        progress.check()  # Otherwise only this app's plan was declined.
        return AppResult(app, AppEnding.LEFT_ALONE)
    return AppResult(app, _ending(fixed), fixed.changed, fixed.findings)


def _ending(fixed: fix.FixResult) -> AppEnding:
    if fixed.check.ready:
        return AppEnding.READY
    faultless = not errors_among(fixed.findings)
    return AppEnding.UNTESTED if faultless and fixed.check.proof is None else AppEnding.NOT_READY
