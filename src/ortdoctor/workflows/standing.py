"""All that the window's first page shows: the status, the pack to look at, every pack, and the past proofs."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ortdoctor.download.partial import partial_path
from ortdoctor.errors import FindingError
from ortdoctor.facts.recipe import Install
from ortdoctor.findings import Component, Finding, Severity
from ortdoctor.progress import Progress
from ortdoctor.proof.history import ProofRecord
from ortdoctor.providers import describe_driver, provider_named
from ortdoctor.providers.report_rules import REPORT_RULES
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.packs import PackEntry, pack_entries
from ortdoctor.workflows.planner import Planner, SetupPlan
from ortdoctor.workflows.readiness import Readiness, readiness_of


@dataclass(frozen=True)
class ShownPack:
    """The pack that failed, if the GPU is out of use because of it; else the active one."""

    install: Install
    failed: bool
    proof: ProofRecord | None  # If it still tells how the pack does.
    device: str | None
    faults: tuple[Finding, ...]
    other_copies: tuple[tuple[Path, bool], ...]  # The same makers' libraries elsewhere, and whether each is usable.


@dataclass(frozen=True)
class PackStanding:
    entry: PackEntry
    in_use: bool
    obstacle: Finding | None


@dataclass(frozen=True)
class PastProof:
    title: str
    record: ProofRecord
    driver: str | None  # What to call the record's driver. None if the pack reaches only another maker's devices.


@dataclass(frozen=True)
class StoreStanding:
    status: Readiness
    shown: ShownPack | None
    unused: SetupPlan | None  # What set-up would try though the CPU is in use, as after a change of driver.
    packs: tuple[PackStanding, ...]  # Without those for another system or Python.
    previous: str | None  # The title of the pack that a rollback goes to.
    history: tuple[PastProof, ...]  # The latest first.
    unfinished: SetupPlan | None  # Of the pack whose download was broken off.

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.status.findings


def standing(progress: Progress | None = None) -> StoreStanding:
    """Raises FindingError as `readiness` does."""
    context = Context(Options(), progress)
    now, entries = readiness_of(context), pack_entries(context)
    titles = {entry.spec.id: entry.spec.title for entry in entries}
    packs = (_pack(context, now, entry) for entry in entries if entry.pythons or entry.download_bytes)
    previous = next((titles.get(proven.pack, proven.pack) for proven in reversed(context.mine.previous)), None)
    records = reversed(context.history.records)
    history = (_past(record, titles.get(record.pack, record.pack), now) for record in records)
    shown, unused, unfinished = _shown(context, now), _unused(context, now), _unfinished(context, now)
    return StoreStanding(now, shown, unused, tuple(packs), previous, tuple(history), unfinished)


def _unfinished(context: Context, now: Readiness) -> SetupPlan | None:
    """A download from before the GPU's last proof has been given up, and is not brought up again."""
    since = now.proof.record.time if now.proof and now.on_gpu else 0
    plans = []
    for pack in context.catalogue:
        archives = pack.archives_for(context.survey.platform, context.python.abi)
        if any(_changed(partial_path(context.store.downloads, archive)) > since for archive in archives):
            with suppress(FindingError):  # It no longer fits this computer.
                plans.append(Planner(context.for_pack(pack.id)).plan())
    return max((plan for plan in plans if plan.arrived), key=lambda plan: plan.arrived, default=None)


def _changed(file: Path) -> float:
    try:
        return os.path.getmtime(file)
    except OSError:
        return 0


def _past(record: ProofRecord, title: str, now: Readiness) -> PastProof:
    driver = describe_driver(now.survey)
    bears_on_it = provider_named(record.provider).vendor in (None, driver.maker)
    return PastProof(title, record, driver.title if bears_on_it else None)


def _pack(context: Context, now: Readiness, entry: PackEntry) -> PackStanding:
    obstacle = context.fit(entry.spec).obstacle if entry.spec.id in context.catalogue else None
    return PackStanding(entry, now.active is not None and now.active.id == entry.spec.id, obstacle)


def _unused(context: Context, now: Readiness) -> SetupPlan | None:
    if now.active is None or not now.active.recipe.spec.on_cpu:
        return None
    try:
        plan = Planner(context).plan()
    except FindingError:
        return None
    return None if plan.pack.on_cpu or (now.failure and now.failure.pack.id == plan.pack.id) else plan


def _shown(context: Context, now: Readiness) -> ShownPack | None:
    if now.failure and not now.on_gpu and (failed := context.store.read_install(now.failure.record.folder)):
        record = now.failure.record
        return ShownPack(failed, True, record, now.failure.device, record.findings[:1], _other_copies(context))
    if now.active is None:
        return None
    faults = now.errors
    proof = None if faults else context.current_proof(now.active.recipe)
    if now.active.recipe.spec.on_cpu or (now.proof and now.proof.record.software):
        faults += [finding for finding in now.findings if _keeps_the_gpu_out(finding)][:1]
    device = now.proof.device if now.proof else None
    return ShownPack(now.active, False, proof, device, tuple(faults), _other_copies(context))


def _keeps_the_gpu_out(finding: Finding) -> bool:
    of_the_machine = finding.component in (Component.GPU, Component.DRIVER) and not finding.cause.passing
    return of_the_machine and finding.severity is Severity.WARNING


def _other_copies(context: Context) -> tuple[tuple[Path, bool], ...]:
    copies: list[tuple[Path, bool]] = []
    for rules in REPORT_RULES:
        for folder, names in rules.installations(context.survey).items():
            unusable = rules.unusable(folder, names)
            copies += [(folder / name, name not in unusable) for name in names]
    return tuple(copies)
