"""`fix`: plans the cheapest cure for what `check` finds, carries it out under an undo journal, and proves it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from ortdoctor import files, words
from ortdoctor.actions import Action, Command
from ortdoctor.binaries.library import BadBinary
from ortdoctor.diagnosis.static.platforms import other_processor
from ortdoctor.download.wheel_sources import WheelSources
from ortdoctor.errors import Cancelled, FindingError
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import Archive
from ortdoctor.facts.proof import DEFAULT_TIMEOUT
from ortdoctor.findings import Cause, Finding, error, errors_among, warning
from ortdoctor.fix import journal, locations
from ortdoctor.fix.apps import stage_app
from ortdoctor.fix.environments import stage_environment
from ortdoctor.fix.journal import Journal
from ortdoctor.fix.plan import FixPlan
from ortdoctor.fix.planning import make_plan
from ortdoctor.fix.platforms import target_finding
from ortdoctor.fix.staging import StagingArea
from ortdoctor.fix.turns import Turn
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.machine.survey import survey as survey_machine
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.packs.fetcher import Fetcher
from ortdoctor.packs.store import Store
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import require_timeout
from ortdoctor.providers.fix_rules import Aim
from ortdoctor.standalone.installed import InstalledPack, UnreadableStore, find_active, python_key
from ortdoctor.trace import log, recording
from ortdoctor.workflows.app_notes import note_fix
from ortdoctor.workflows.check import check
from ortdoctor.workflows.check_result import CheckResult
from ortdoctor.workflows.fix_undo import (
    TargetPath,
    UndoResult,
    can_undo,
    in_turn,
    latest_fix,
    require_writable,
    trace_outcome,
    undo,
    undo_and_sweep,
)

__all__ = ["Aim", "FixPlan", "FixResult", "Mender", "UndoResult", "can_undo", "fix", "plan", "undo"]

# Asked before any change. After an interrupted fix it is asked twice: first about taking that one back.
Consent = Callable[[FixPlan], bool]


@dataclass(frozen=True)
class FixResult:
    plan: FixPlan
    check: CheckResult  # Made afterwards. Its findings include what the fix itself has to say.
    changed: bool
    can_undo: bool

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.check.findings


def plan(
    target: TargetPath,
    progress: Progress | None = None,
    *,
    index_url: str | None = None,
    catalogues: Iterable[Path] = (),
    aim: Aim = Aim.MEND,
) -> FixPlan:
    """What `fix` would do. Changes nothing, and runs none of the target's code. Raises InputError or FindingError."""
    with closing(Mender(target, progress or Progress(), index_url, catalogues, aim)) as mender:
        if mender.interrupted():  # Or is it still at work?
            mender.take_turn()
        return mender.plan()


def fix(
    target: TargetPath,
    consent: Consent,
    progress: Progress | None = None,
    *,
    index_url: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    catalogues: Iterable[Path] = (),
    aim: Aim = Aim.MEND,
    keep: Collection[Archive] = (),
) -> FixResult:
    """If the work fails or is cancelled, the target is left as it was. The downloads in `keep` are not deleted.

    Raises Cancelled, also where `consent` declines, InputError for a path that is no target or must not be changed,
    and FindingError if the work fails.
    """
    require_timeout(timeout)
    progress = progress or Progress()
    with recording("fix"), closing(Mender(target, progress, index_url, catalogues, aim)) as mender:
        planned, advice = _change_with_consent(mender, consent, keep)
        try:
            after = check(target, timeout=timeout, progress=progress)
        except Cancelled:
            if planned.steps:  # No change stays untested.
                mender.turn.close()
                undo(target)
            raise
        log.debug("proof: %s", after.proof and replace(after.proof, output="", libraries=()))
        changed = bool(planned.steps) or mender.took_back
        if planned.steps and mender.has_spoilt(planned, after):
            after, advice, changed = mender.withdraw(after), [], mender.took_back
        left = _still_to_tell(after.findings, planned.notes, aim)
        after = replace(after, findings=(*left, *mender.notes, *planned.notes, *advice))
        result = FixResult(planned, after, changed, can_undo(planned.target))
        note_fix(after, changed=changed)
        trace_outcome(changed, result.findings)
        return result


def _change_with_consent(mender: Mender, consent: Consent, keep: Collection[Archive]) -> tuple[FixPlan, list[Finding]]:
    """The plan that was carried out, which has no steps if there was nothing to do, and advice for the user."""
    mender.take_turn()
    planned = mender.plan()
    while planned.steps:
        mender.require_room(planned)
        mender.turn.close()  # A question that nobody answers must not keep others waiting.
        if not consent(planned):
            log.debug("the plan was declined")
            raise Cancelled("Nothing more was changed." if mender.took_back else "Nothing was changed.")
        mender.take_turn()
        agreed, planned = planned, mender.plan()
        if planned.steps != agreed.steps:  # Another fix has had its turn meanwhile.
            continue
        if not mender.interrupted():
            return planned, mender.carry_out(planned, keep)
        mender.take_back()
        planned = mender.plan()
    return planned, []


def _still_to_tell(findings: Iterable[Finding], notes: Iterable[Finding], aim: Aim) -> list[Finding]:
    """What the check has found, with no offer of the fix that has just been tried."""
    tried = (Command.FIX,) if aim is Aim.MEND else (Command.FIX, Command.FIX_GPU)
    # A plan that says why the GPU stays unused knows more than a check does.
    told = any(note.cause is Cause.GPU_NOT_USED and note.is_error for note in notes)
    untold = (finding for finding in findings if not (told and finding.cause is Cause.GPU_NOT_USED))
    return [reduce(Finding.without, tried, finding) for finding in untold]


class Mender:
    """One target, read once. It has to be closed."""

    def __init__(
        self, path: TargetPath, progress: Progress, index_url: str | None, catalogues: Iterable[Path], aim: Aim
    ) -> None:
        self.aim, self._coming = aim, frozenset[Archive]()
        self._progress, self._index_url, self._store = progress, index_url, Store()
        self.turn, self.took_back, self.notes = Turn(progress), False, list[Finding]()
        progress.step("inspect", "Reading the target's files")
        self.target = target = inspect_target(path)
        log.debug("target %s: %s for %s, %s", target.path, target.kind.value, target.platform.title, target.python)
        progress.step("survey", "Looking at this computer")
        self._survey: Survey = survey_machine(progress)
        unsupported = self._survey.platform.refusal() or target_finding(target) or other_processor(target, self._survey)
        if unsupported:
            raise FindingError(unsupported)
        locations.refuse_managed(target)
        locations.refuse_neighbour(target)
        self._sources = WheelSources(Catalogue(list(catalogues)), target, self._survey, index_url, self._is_stored)

    def _is_stored(self, archive: Archive) -> bool:
        return archive in self._coming or self._store.archives.has(archive)

    def close(self) -> None:
        self.turn.close()
        self._sources.close()

    def take_turn(self) -> None:
        self.target = in_turn(self.turn, self.target, gpu_code=True)

    def interrupted(self) -> bool:
        latest = latest_fix(self.target)
        return latest is not None and not latest.record.finished

    def plan(self, coming: Iterable[Archive] = (), provider: str | None = None) -> FixPlan:
        """As it will be once the store has what is `coming`, and set-up has proven that `provider`."""
        self._coming = frozenset(coming)
        planned = self._plan(provider)
        log.debug("ONNX Runtime: %s", self.target.build)
        log.debug("plan: %s; downloads: %s", planned.steps, [archive.filename for archive in planned.archives])
        return planned

    def _plan(self, provider: str | None) -> FixPlan:
        if self.interrupted():
            summary = "An earlier fix or undo was interrupted, and has left its changes half made."
            step = "Take back what the interrupted fix changed, and then plan anew."
            return FixPlan(self.target.path, (step,), findings=(error(Cause.PACKAGE_CONFLICT, summary),))
        active = self._active_pack()
        provider, device = provider or (active.provider if active else None), active.gpu if active else None
        with files.naming_file_errors(locations.root_of(self.target)):
            return make_plan(self.target, self._survey, self._sources, self.aim, provider, device)

    def _active_pack(self) -> InstalledPack | None:
        with suppress(UnreadableStore):
            return find_active(str(self._store.home), python_key())
        return None

    def has_spoilt(self, planned: FixPlan, after: CheckResult) -> bool:
        """Whether an app that had no fault has been moved to a runtime that fails here."""
        was_sound = not errors_among(planned.findings)
        return self.aim is not Aim.MEND and was_sound and after.proof is not None and not after.proof.passed

    def withdraw(self, failed: CheckResult) -> CheckResult:
        self.take_turn()
        undo_and_sweep(self.target, self.turn, self._progress)
        summary = "The app did not work on the GPU, so the changes were taken back. It runs as it did before."
        return failed.adding(warning(Cause.GPU_NOT_USED, summary))

    def require_room(self, planned: FixPlan) -> None:
        """Raises FindingError or InputError where the target may not be changed, or a disk is too full."""
        root = locations.root_of(self.target)
        site = self.target.python and locations.site_of(self.target, self.target.python)
        instead = Action(Command.SETUP, purpose="Or, to start its programs on a pack instead")
        for folder in filter(None, (root, site, root / journal.FOLDER)):
            require_writable(folder, "Run the fix as the user who owns it.", instead)
        self.turn.require()
        work = planned.work
        locations.refuse_outside(self.target, [site / "onnxruntime"] if site and work.removed else work.beside)
        fetched = [archive for archive in planned.archives if archive in work.from_store]
        stored = planned.download_bytes + sum(archive.disk_size for archive in fetched)
        files.require_space(self._store.root, stored)
        for folder in filter(None, (root, site)):
            if locations.on_one_disk(folder, self._store.root):
                files.require_space(folder, planned.disk_bytes + planned.download_bytes)
            else:
                files.require_space(folder, planned.disk_bytes - (stored - planned.download_bytes))

    def take_back(self) -> None:
        self.notes += undo_and_sweep(self.target, self.turn, self._progress).findings
        self.took_back = True
        self.take_turn()

    def carry_out(self, planned: FixPlan, keep: Collection[Archive]) -> list[Finding]:
        """Returns advice for the user."""
        self.turn.require()
        root = locations.root_of(self.target)
        fetcher = Fetcher(self._store, self._progress, self._index_url, self._sources.prefix, keep)
        with self._store.locked(self._progress), files.naming_file_errors(root):
            try:
                journal.sweep(root)
                return self._change(planned, root, StagingArea(journal.staging_folder(root), fetcher))
            except BadBinary as failure:
                remedy = "Install or copy that file again."
                raise FindingError(error(Cause.LIBRARY_MISSING, f"{failure}.", remedy=remedy)) from failure
            finally:
                journal.sweep(root)

    def _change(self, planned: FixPlan, root: Path, stage: StagingArea) -> list[Finding]:
        target = self.target
        # Named here, or the downloader would take a failure in the target for one of its own.
        with stage.downloads, files.naming_file_errors(root):
            if target.python:
                advice = stage_environment(target, target.python, planned.work, self._sources, stage)
            else:
                advice = stage_app(target, planned.work, stage)
            locations.refuse_outside(target, {path.parent for path in (*stage.changes.removed, *stage.changes.added)})
            self._progress.step("change", f"Changing {words.command(root)}")
            packages = {package.name: package.version for package in target.distributions}
            Journal.carry_out(root, stage.changes, planned.steps, packages, self._progress)
        return advice
