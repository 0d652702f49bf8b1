"""`fix`: plans the cheapest cure for what `check` finds, carries it out under an undo journal, and proves it."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ortdoctor import files, words
from ortdoctor.binaries.library import BadBinary
from ortdoctor.diagnosis.static.wording import run_fix
from ortdoctor.errors import Cancelled, FindingError, InputError
from ortdoctor.findings import Cause, Finding, Report, error, info, warning
from ortdoctor.host.facts import Survey
from ortdoctor.host.survey import survey as survey_machine
from ortdoctor.host.target.facts import Target
from ortdoctor.host.target.inspection import inspect_target
from ortdoctor.mending import journal, places
from ortdoctor.mending.apps import stage_app
from ortdoctor.mending.environments import stage_environment
from ortdoctor.mending.journal import Journal
from ortdoctor.mending.plan import Plan
from ortdoctor.mending.planning import make_plan
from ortdoctor.mending.shelf import Shelf
from ortdoctor.mending.staging import Stage, kept_libraries
from ortdoctor.mending.undoing import packages_to_keep
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.packs.store import Store
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import DEFAULT_TIMEOUT
from ortdoctor.workflows.check import check

__all__ = ["Consent", "Plan", "can_undo", "dry_run", "fix", "plan", "undo"]

# Asked before any change. After an interrupted fix it is asked twice: first about taking that one back.
Consent = Callable[[Plan], bool]
TargetPath = str | os.PathLike[str]


def plan(
    target: TargetPath,
    progress: Progress | None = None,
    *,
    index_url: str | None = None,
    catalogues: Iterable[Path] = (),
) -> Plan:
    """What `fix` would do. Changes nothing, and runs none of the target's code. Raises InputError or FindingError."""
    with closing(_Mender(target, progress or Progress(), index_url, catalogues)) as mender:
        return mender.plan()


def dry_run(planned: Plan) -> Report:
    """A plan as a report, with the faults as they stand."""
    return Report((*planned.findings, *planned.notes), _details(planned, changed=False))


def fix(
    target: TargetPath,
    consent: Consent,
    progress: Progress | None = None,
    *,
    index_url: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    catalogues: Iterable[Path] = (),
) -> Report:
    """The report is that of `check` afterwards, with the plan's keys, `changed` and `can_undo` added.

    If the work fails or is cancelled, the target is left as it was. Raises Cancelled, also where `consent` declines,
    InputError for a path that is no target or must not be changed, and FindingError if the work fails.
    """
    if not (math.isfinite(timeout) and timeout > 0):
        raise InputError(f"The timeout must be a positive number of seconds, not {timeout}.")
    progress = progress or Progress()
    with closing(_Mender(target, progress, index_url, catalogues)) as mender:
        advice, planned = None, mender.plan()
        while planned.steps and advice is None:
            mender.require_room(planned)
            if not consent(planned):
                raise Cancelled("Nothing more was changed." if mender.took_back else "Nothing was changed.")
            if (advice := mender.carry_out(planned)) is None:
                planned = mender.plan()
    after = check(target, timeout=timeout, progress=progress)
    left = [_without_fix(finding, mender.target) for finding in after.findings]
    details = {**after.details, **_details(planned, changed=advice is not None or mender.took_back)}
    return Report((*left, *planned.notes, *(advice or ())), details)


def can_undo(target: TargetPath) -> bool:
    """Whether the target has a fix, finished or interrupted, that `undo` would take back."""
    try:
        return _latest(inspect_target(target, gpu_code=False)) is not None
    except (InputError, FindingError):
        return False


def undo(target: TargetPath, progress: Progress | None = None, *, dry: bool = False) -> Report:
    """Take back the latest fix. The report's `steps` are that fix's. With `dry`, only say whether it can be done.

    Raises FindingError, with nothing changed, if that would destroy or break something that was installed since.
    """
    progress = progress or Progress()
    facts = inspect_target(target, gpu_code=False)
    roots = [root for root in places.possible_roots(facts) if os.path.lexists(root / journal.FOLDER)]
    if dry or not roots:
        return _undo(facts, progress, dry=True)
    with Store().locked(progress), files.naming_file_errors(roots[0]):
        try:
            report = _undo(inspect_target(target, gpu_code=False), progress, dry=False)
        finally:
            for root in roots:
                journal.sweep(root)
    return report


def _undo(target: Target, progress: Progress, *, dry: bool) -> Report:
    latest = _latest(target)
    if latest is None:
        nothing = info(Cause.HARMLESS, f"There is no fix to undo in {target.path}.")
        return Report((nothing,), {"steps": [], "changed": False, "can_undo": False})
    keep = packages_to_keep(target, latest)
    if not dry:
        progress.step("undo", "Putting the earlier files back")
        latest.take_back(keep)
    kept = [
        warning(Cause.PACKAGE_CONFLICT, f"{name} stays, because a package installed after the fix needs it.", reason)
        for name, reason in keep.items()
    ]
    details = {"steps": latest.record.steps, "changed": not dry, "can_undo": _latest(target) is not None}
    return Report(tuple(kept), details)


def _latest(target: Target) -> Journal | None:
    for root in places.possible_roots(target):
        with files.naming_file_errors(root):
            if found := journal.journals(root):
                return found[-1]
    return None


def _details(planned: Plan, *, changed: bool) -> dict[str, Any]:
    return {**planned.to_json(), "changed": changed, "can_undo": can_undo(planned.target)}


def _without_fix(finding: Finding, target: Target) -> Finding:
    """What a fix has just left as it is must not be sent back to it."""
    command = run_fix(target)
    remedy = finding.remedy.replace(f"{command}\nOr, by hand:", "By hand:").replace(command, "")
    return replace(finding, remedy=remedy.strip())


class _Mender:
    def __init__(self, path: TargetPath, progress: Progress, index_url: str | None, catalogues: Iterable[Path]) -> None:
        self._path, self._progress, self._index_url, self._store = path, progress, index_url, Store()
        self.took_back = False
        progress.step("inspect", "Reading the target's files")
        self.target = inspect_target(path)
        places.refuse_managed(self.target)
        progress.step("survey", "Looking at this computer")
        self._survey: Survey = survey_machine(progress)
        self._shelf = Shelf(Catalogue(list(catalogues)), self.target, self._survey, index_url)

    def close(self) -> None:
        self._shelf.close()

    def _interrupted(self) -> Journal | None:
        latest = _latest(self.target)
        return latest if latest and not latest.record.finished else None

    def plan(self) -> Plan:
        if self._interrupted():
            summary = "An earlier fix or undo was interrupted, and has left its changes half made."
            step = "Take back what the interrupted fix changed, and then plan anew."
            return Plan(self.target.path, (step,), findings=(error(Cause.PACKAGE_CONFLICT, summary),))
        with files.naming_file_errors(places.root_of(self.target)):
            return make_plan(self.target, self._survey, self._shelf, kept_libraries(self._store).has)

    def require_room(self, planned: Plan) -> None:
        root = places.root_of(self.target)
        site = self.target.python and places.site_of(self.target, self.target.python)
        for folder in filter(os.path.exists, filter(None, (root, site))):
            if not os.access(folder, os.W_OK):
                remedy = "Run the fix as the user who owns it, or use `ortdoctor setup` and `ortdoctor run`."
                raise FindingError(error(Cause.FILE_ACCESS, f"{folder} is not yours to change.", remedy=remedy))
        unpacked = sum(archive.disk_size for archive in planned.work.unpacked if archive in planned.archives)
        files.require_space(self._store.home, planned.download_bytes + unpacked)
        # The installer is given copies of the wheels, while the downloads are still there and perhaps on this disk.
        files.require_space(root, planned.disk_bytes + 2 * sum(archive.size for archive in planned.work.wheels))

    def carry_out(self, planned: Plan) -> list[Finding] | None:
        """Advice for the user; or None, if the target is no longer as planned and has to be planned for again."""
        root = places.root_of(self.target)
        with self._store.locked(self._progress), files.naming_file_errors(root):
            try:
                self.target = inspect_target(self._path)
                if self.plan().steps != planned.steps:  # Another fix may have held the lock.
                    return None
                if self._interrupted():
                    _undo(self.target, self._progress, dry=False)
                    self.target, self.took_back = inspect_target(self._path), True
                    return None
                journal.sweep(root)
                return self._change(planned, root)
            except BadBinary as failure:
                remedy = "Install or copy that file again."
                raise FindingError(error(Cause.LIBRARY_MISSING, f"{failure}.", remedy=remedy)) from failure
            finally:
                journal.sweep(root)

    def _change(self, planned: Plan, root: Path) -> list[Finding]:
        target, stage = self.target, Stage(journal.staging_folder(root), self._store, self._index_url, self._progress)
        with stage.downloads:
            if target.python:
                advice = stage_environment(target, target.python, planned.work, self._shelf, stage)
            else:
                advice = stage_app(target, planned.work, stage)
            self._progress.step("change", f"Changing {words.command(root)}")
            packages = {one.name: one.version for one in target.distributions}
            Journal.carry_out(root, stage.changes, planned.steps, packages, self._progress)
        return advice
