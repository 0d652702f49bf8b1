"""Works out what set-up would do. Reads the machine and the store, and touches neither them nor the network."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ortdoctor import words
from ortdoctor.diagnosis.choice import reasons
from ortdoctor.diagnosis.fit import Fit, could_cure, pinned_could_cure
from ortdoctor.download.partial import partial_path, stored_counts
from ortdoctor.errors import FindingError
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import Archive, ArchivePart, Licence, PackSpec
from ortdoctor.facts.recipe import Recipe
from ortdoctor.findings import Cause, Finding, Report, Severity
from ortdoctor.machine.hypothetical import describe
from ortdoctor.packs.superseded import with_earlier_pins
from ortdoctor.platforms import System
from ortdoctor.progress import Progress
from ortdoctor.proof.history import ProofRecord
from ortdoctor.providers.nvidia.borrowing import borrow
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.trace import log
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.proving import held_proof

_ARCHIVES_AT_ONCE = 3  # Two being unpacked and one being flushed still have their downloads beside them.


@dataclass(frozen=True)
class SetupPlan:
    survey: Survey
    recipe: Recipe  # The pack to prove and activate.
    cpu: Recipe  # Always installed too, so that falling back needs no network.
    fits: tuple[Fit, ...]  # Every pack, best first.
    archives: tuple[Archive, ...]  # What has to be fetched.
    arrived: int  # Of their bytes, those that an earlier attempt left.
    failures: tuple[ProofRecord, ...]  # Why better packs were passed over after all.
    findings: tuple[Finding, ...]

    @property
    def pack(self) -> PackSpec:
        return self.recipe.spec

    @property
    def download_bytes(self) -> int:
        return sum(archive.size for archive in self.archives)

    @property
    def disk_bytes(self) -> int:
        return sum(archive.disk_size for archive in self.archives)

    @property
    def peak_bytes(self) -> int:
        """The free space that is needed on the way."""
        largest = sorted((archive.size for archive in self.archives), reverse=True)[:_ARCHIVES_AT_ONCE]
        return self.disk_bytes + max(0, sum(largest) - self.arrived)

    @property
    def licences(self) -> tuple[Licence, ...]:
        """Those to accept before this download."""
        free = self.cpu.archives
        covered = any(one.part is not ArchivePart.NUMPY and one not in free for one in self.archives)
        return self.pack.licences if covered else ()

    def report(self) -> Report:
        details: dict[str, Any] = {
            "pack": self.pack.id,
            "provider": self.pack.provider,
            "download_bytes": self.download_bytes,
            "disk_bytes": self.disk_bytes,
            "archives": [one.model_dump(include={"filename", "size", "sha256"}) for one in self.archives],
            "borrowed": [loan.model_dump(mode="json", include={"part", "folder"}) for loan in self.recipe.loans],
            "licences": [licence.model_dump() for licence in self.licences],
            "alternatives": [one.pack.id for one in self.fits if not one.obstacle and one.pack.id != self.pack.id],
            **survey_json(self.survey),
        }
        return Report(self.findings, details)


def survey_json(survey: Survey) -> dict[str, Any]:
    gpus = [
        {
            "name": gpu.name,
            "vendor": gpu.vendor.value,
            "compute_capability": gpu.capability and words.dotted(gpu.capability),
            "memory_bytes": gpu.memory,
            "software": gpu.software,
        }
        for gpu in survey.gpus
    ]
    return {"gpus": gpus, "driver": survey.driver.version}


class Planner:
    """`fresh` plans for an empty store with nothing to borrow, as for a machine that is only described.

    `imported` has the SHA-256 of each archive that the user has just brought.
    """

    def __init__(self, context: Context, *, fresh: bool = False, imported: Collection[str] = ()) -> None:
        self._context, self._fresh, self._imported = context, fresh, imported
        self._recipes: dict[str, Recipe] = {}

    def plan(self, *, tried: Collection[str] = (), declined: Collection[str] = ()) -> SetupPlan:
        """`tried` names the folders proven in this run, and `declined` those that are not to be had."""
        context, named = self._context, self._context.options.pack
        fits = tuple(context.fit(pack) for pack in context.catalogue)
        cpu_fit = context.fit(context.catalogue.get(CPU_PACK))
        if cpu_fit.obstacle:
            raise FindingError(cpu_fit.obstacle)
        candidates = [context.fit(context.spec(named))] if named else self._candidates(fits)
        if named and candidates[0].obstacle and not candidates[0].installable:
            raise FindingError(candidates[0].obstacle)
        recipe, failures = self._choose([one.pack for one in candidates], tried, declined)
        cpu = self._pinned(cpu_fit.pack)
        recipe = recipe or self._incumbent(declined) or cpu
        archives = self._missing(recipe, cpu)
        findings = [finding for record in failures for finding in record.findings]
        if named:
            findings += [] if failures or not candidates[0].obstacle else [candidates[0].obstacle]
        else:
            findings += reasons(context.survey, fits, candidates[0].pack if candidates else cpu.spec)
        softened = tuple(soften(finding) for finding in findings)
        plan = SetupPlan(context.survey, recipe, cpu, fits, archives, self._arrived(archives), failures, softened)
        _trace(plan)
        return plan

    def _candidates(self, fits: tuple[Fit, ...]) -> list[Fit]:
        """GPU packs that can work: the user's own choice, then those of PyTorch's CUDA major, then by rank."""
        context = self._context
        torch, mine = context.python.torch_cuda, context.mine
        usable = [one for one in fits if not one.obstacle and one.pack.gpu != "none"]
        usable.sort(key=lambda one: torch is not None and not (one.pack.cuda == torch and not one.pack.plugin))
        installs = context.installs_of(mine.chosen) if mine.named and mine.chosen and not self._fresh else []
        if installs and installs[0].recipe.spec.gpu != "none":
            own, proof = context.fit(context.spec(installs[0].id)), context.current_proof(installs[0].recipe)
            if not own.obstacle or (proof and proof.passed):
                return [own, *(one for one in usable if one.pack.id != own.pack.id)]
        return usable

    def _choose(
        self, packs: list[PackSpec], tried: Collection[str], declined: Collection[str]
    ) -> tuple[Recipe | None, tuple[ProofRecord, ...]]:
        failures: list[ProofRecord] = []
        lessons: list[tuple[PackSpec, Cause]] = []
        for pack in packs:
            if not could_cure(pack, lessons) and pack.id != self._context.mine.active:
                log.debug("%s could not cure %s", pack.id, [(one.id, cause.value) for one, cause in lessons])
                continue
            failure = None
            for recipe in self._variants(pack):
                if failure and not pinned_could_cure(failure.findings[0].cause):
                    break
                if recipe.name in declined:
                    return None, tuple(failures)
                if (failure := self._failure(recipe, tried)) is None:
                    return recipe, tuple(failures)
                failures.append(failure)
            lessons.append((pack, failures[-1].findings[0].cause))
        return None, tuple(failures)

    def _failure(self, recipe: Recipe, tried: Collection[str]) -> ProofRecord | None:
        """A failure from before this run counts only if it lasts, and if the user has not named the pack."""
        context = self._context
        if recipe.name in tried:
            record = context.history.latest(recipe.name)
            return None if record is None or record.passed else record
        record = None if self._fresh or context.options.pack else context.current_proof(recipe)
        if record is None or not record.still_fails:
            return None
        more_time = record.findings[0].cause is Cause.HANG and context.options.timeout > record.timeout
        untried = {gpu.key for gpu in context.fit(recipe.spec).gpus} - {gpu.key for gpu in record.gpus}
        return None if more_time or (record.gpus and untried) else record

    def _incumbent(self, declined: Collection[str]) -> Recipe | None:
        """The active GPU pack, if its proof still holds. Another pack's failure is no reason to give it up."""
        context = self._context
        active = None if self._fresh else context.mine.current
        install = context.store.read_install(active.folder) if active and active.folder not in declined else None
        if install is None or install.recipe.spec.gpu == "none" or not held_proof(context, install):
            return None
        return install.recipe

    def pinned(self, pack_id: str) -> Recipe:
        return self._pinned(self._context.spec(pack_id))

    def _pinned(self, pack: PackSpec) -> Recipe:
        system, abi = self._context.survey.system, self._context.python.abi
        assert system
        pack = with_earlier_pins(pack, self._imported) if self._imported else pack
        return Recipe(spec=pack.as_built_for(system, abi), system=system, abi=abi)

    def _variants(self, pack: PackSpec) -> Iterator[Recipe]:
        if earlier := self._earlier(self._pinned(pack)):
            yield earlier
        if pack.id not in self._recipes:
            self._recipes[pack.id] = self._cheapest(self._pinned(pack))
        yield (recipe := self._recipes[pack.id])
        if recipe.loans:
            yield recipe.pinned()

    def _earlier(self, pinned: Recipe) -> Recipe | None:
        """The pack as an earlier release pinned it. Its large download is not repeated while it serves."""
        context = self._context
        installs = [] if self._fresh or self._imported else context.installs_of(pinned.id)
        if not installs or (context.options.isolated and installs[0].recipe.loans):
            return None
        install, recipe = installs[0], installs[0].recipe
        spec = with_earlier_pins(pinned.spec, {archive.sha256 for archive in recipe.archives})
        if spec == pinned.spec or recipe.model_copy(update={"spec": spec}).name != recipe.name:
            return None
        last = context.history.latest(recipe.name)
        suspected = last and not last.passed and last.fingerprint and pinned_could_cure(last.findings[0].cause)
        return None if suspected or context.foreign_parts(install) or context.store.faults(install) else recipe

    def _cheapest(self, pinned: Recipe) -> Recipe:
        """What is installed already, else what borrows the most."""
        context = self._context
        if self._fresh or context.options.isolated:
            return pinned
        for install in context.installs_of(pinned.id):
            same = pinned.model_copy(update={"loans": install.recipe.loans})
            sound = all(loan.intact for loan in same.loans) and not (same.loans and context.foreign_parts(install))
            if same.name == install.folder.name and sound:
                return same
        absent = {one.part for one in pinned.archives if context.store.archives.manifest(one) is None}
        parts = [part for part in (ArchivePart.CUDA, ArchivePart.CUDNN) if part in absent]
        return borrow(pinned, parts, context.library_folders, context.survey) if parts else pinned

    def _missing(self, *recipes: Recipe) -> tuple[Archive, ...]:
        store, missing, seen = self._context.store, [], set()
        for recipe in recipes:
            for archive in recipe.archives:
                if archive.sha256 not in seen:
                    seen.add(archive.sha256)
                    if self._fresh or not store.archives.has(archive, deep=store.is_suspect(recipe)):
                        missing.append(archive)
        return tuple(missing)

    def _arrived(self, archives: tuple[Archive, ...]) -> int:
        folder = self._context.store.downloads
        return 0 if self._fresh else sum(sum(stored_counts(partial_path(folder, one), one.size)) for one in archives)


def _trace(plan: SetupPlan) -> None:
    for one in plan.fits:
        if one.obstacle:
            log.debug("%s cannot work: %s %s", one.pack.id, one.obstacle.summary, list(one.obstacle.evidence))
    for record in plan.failures:
        log.debug("%s is passed over, having failed: %s", record.folder, record.findings[0].summary)
    log.debug("planned %s, which lacks %s", plan.recipe.name, [archive.filename for archive in plan.archives])
    for loan in plan.recipe.loans:
        log.debug("it borrows %s from %s: %s", loan.part.label, loan.folder, " ".join(loan.names))


def make_plan(
    options: Options,
    progress: Progress | None = None,
    *,
    capability: str | None = None,
    driver: str | None = None,
    system: System | None = None,
) -> SetupPlan:
    """What set-up would do here, or on a machine with the given GPU, driver or system."""
    context = Context(options, progress)
    described = (capability, driver, system) != (None, None, None)
    if described:
        context.survey = describe(context.survey, capability, driver, system)
    return Planner(context, fresh=described).plan()


def soften(finding: Finding) -> Finding:
    """A reason for passing over a pack is no error as long as another one serves."""
    return replace(finding, severity=Severity.WARNING) if finding.severity is Severity.ERROR else finding
