"""Works out what set-up would do. Reads the machine and the store, and touches neither them nor the network."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.fit import best_device_first, could_cure, pinned_could_cure, reasons
from ortdoctor.download.partial import arrived_bytes
from ortdoctor.errors import FindingError
from ortdoctor.facts.machine import Device, Survey
from ortdoctor.facts.pack import Archive, ArchivePart, Licence, PackSpec, download_size
from ortdoctor.facts.recipe import Recipe
from ortdoctor.facts.superseded import is_addition, with_earlier_pins
from ortdoctor.findings import Cause, Finding, Severity, info
from ortdoctor.proof.history import ProofRecord
from ortdoctor.providers import provider_of
from ortdoctor.providers.pack_rules import Fit
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.trace import log
from ortdoctor.workflows.context import Context
from ortdoctor.workflows.proving import held_proof

_ARCHIVES_AT_ONCE = 3  # Two being unpacked and one being flushed still have their downloads beside them.


class DiskSpace(NamedTuple):
    folder: Path
    free: int


@dataclass(frozen=True)
class SetupPlan:
    survey: Survey
    recipe: Recipe  # The pack to prove and activate.
    cpu: Recipe  # Always installed too, so that falling back needs no network.
    fits: tuple[Fit, ...]  # Every pack, best first.
    archives: tuple[Archive, ...]  # What has to be fetched.
    arrived: int  # Of their bytes, those that an earlier attempt left.
    failures: tuple[ProofRecord, ...]  # Why better packs were passed over after all.
    reasons: tuple[Finding, ...]  # Why no better pack fits.
    held_back: tuple[PackSpec, ...]  # Better ones that are new in this release, and wait behind the user's pack.
    # Only `foresee` fills in the rest.
    obstacles: tuple[Finding, ...] = ()  # Each stops the set-up.
    doubts: tuple[Finding, ...] = ()  # Why the proof is likely to fail, or to be of a weaker device.
    space: DiskSpace | None = None

    @property
    def findings(self) -> tuple[Finding, ...]:
        """A reason for passing over a pack is no error as long as another one serves."""
        failed = (finding for record in self.failures for finding in record.findings)
        softened = (finding.at_most(Severity.WARNING) for finding in failed)
        return (*self.obstacles, *softened, *self.doubts, *self.reasons)

    @property
    def pack(self) -> PackSpec:
        return self.recipe.spec

    @property
    def devices(self) -> tuple[Device, ...]:
        """Those that the pack can serve. The first is the one that it will use."""
        served = next((fit.gpus for fit in self.fits if fit.pack.id == self.pack.id), ())
        return tuple(provider_of(self.pack).packs.in_order_of_use(self.pack, served))

    @property
    def alternatives(self) -> list[PackSpec]:
        return [fit.pack for fit in self.fits if not fit.obstacle and fit.pack.id != self.pack.id]

    @property
    def is_second_choice(self) -> bool:
        """Whether it offers another GPU pack in the place of one that failed."""
        return bool(self.failures) and self.recipe != self.cpu

    @property
    def download_bytes(self) -> int:
        return download_size(self.archives)

    @property
    def disk_bytes(self) -> int:
        return sum(archive.disk_size for archive in self.archives)

    @property
    def peak_bytes(self) -> int:
        """The free space that is needed on the way."""
        return room_needed(self.archives, self.arrived)

    @property
    def cpu_archives(self) -> list[Archive]:
        """Those of the `archives` that the CPU pack needs."""
        return [archive for archive in self.archives if archive in self.cpu.archives]

    @property
    def licences(self) -> tuple[Licence, ...]:
        """Those to accept before this download."""
        free = self.cpu.archives
        covered = any(archive.part is not ArchivePart.NUMPY and archive not in free for archive in self.archives)
        return self.pack.licences if covered else ()


@dataclass(frozen=True)
class Planner:
    context: Context
    imported: Collection[str] = ()  # The SHA-256 of each archive that the user has just brought.
    # By pack, so that what is borrowed stays the same from one plan of a set-up to the next.
    cheapest: dict[str, Recipe] = field(default_factory=dict)

    def plan(self, *, tried: Collection[str] = (), declined: Collection[str] = ()) -> SetupPlan:
        """`tried` names the folders proven in this run, and `declined` those that are not to be had."""
        context = self.context
        fits = tuple(context.fit(pack) for pack in context.catalogue)
        cpu = self.pinned(self._installable(CPU_PACK, forced=False).pack)
        held_back: list[PackSpec] = []
        if context.options.pack:
            named = self._installable(context.options.pack, forced=True)
            recipe, failures = self._choose([named.pack], tried, declined)
            why = [named.obstacle] if named.obstacle and not failures else []
        else:
            candidates = self._candidates(fits)
            held_back = self._newcomers(candidates)
            candidates.sort(key=lambda pack: pack in held_back)
            recipe, failures = self._choose(candidates, tried, declined)
            why = reasons(context.survey, fits, candidates[0] if candidates else cpu.spec)
            if held_back and recipe and recipe.id == context.mine.active and not failures:
                why.append(_on_offer(held_back[0], recipe.spec))
        recipe = recipe or self._incumbent(declined) or cpu
        archives = self._missing(recipe, cpu)
        softened = tuple(finding.at_most(Severity.WARNING) for finding in why)
        arrived = 0 if context.is_described else arrived_bytes(context.store.downloads, archives)
        plan = SetupPlan(context.survey, recipe, cpu, fits, archives, arrived, failures, softened, tuple(held_back))
        _trace(plan)
        return plan

    def _installable(self, pack_id: str, *, forced: bool) -> Fit:
        """A pack that is `forced` is installed even where it cannot work yet."""
        fit = self.context.fit(self.context.spec(pack_id))
        if fit.obstacle and not (forced and fit.installable):
            raise FindingError(fit.obstacle)
        return fit

    def _candidates(self, fits: Sequence[Fit]) -> list[PackSpec]:
        """GPU packs that can work: the user's own choice, then by device, the Python's packages and rank."""
        fitting = [fit for fit in fits if not fit.obstacle and not fit.pack.on_cpu]
        fitting.sort(key=lambda fit: not provider_of(fit.pack).packs.suits_python(fit.pack, self.context.python))
        usable = [fit.pack for fit in best_device_first(fitting)]
        own = self._named_before()
        return [own, *(pack for pack in usable if pack.id != own.id)] if own else usable

    def _newcomers(self, candidates: Sequence[PackSpec]) -> list[PackSpec]:
        """Those ahead of the user's GPU pack that came with a later ortdoctor. An update alone changes no runtime."""
        context, mine = self.context, self.context.mine
        ids = [pack.id for pack in candidates]
        places = [ids.index(own) for own in (mine.active, mine.chosen) if own in ids]
        if context.is_described or not places:
            return []
        new = set(context.catalogue.shipped) - {*mine.considered, mine.chosen}
        return [pack for pack in candidates[: places[0]] if pack.id in new]

    def _named_before(self) -> PackSpec | None:
        """The GPU pack that the user once named, while it fits or has passed on the wanted GPU all the same."""
        context, mine = self.context, self.context.mine
        install = context.install_of(mine.chosen) if mine.named and not context.is_described else None
        if install is None or install.recipe.spec.on_cpu:
            return None
        pack, proof = context.spec(install.id), context.current_proof(install.recipe)
        devices = {gpu.key for gpu in proof.gpus if gpu.passed} if proof else set()
        has_passed = proof and proof.passed and (not devices or context.gpu in (None, *devices))
        return pack if has_passed or not context.fit(pack).obstacle else None

    def _choose(
        self, packs: Sequence[PackSpec], tried: Collection[str], declined: Collection[str]
    ) -> tuple[Recipe | None, tuple[ProofRecord, ...]]:
        """The first recipe that is not known to fail, and the failures on the way to it."""
        failures: list[ProofRecord] = []
        lessons: list[tuple[PackSpec, Cause]] = []
        for pack in packs:
            if not could_cure(pack, lessons) and pack.id != self.context.mine.active:
                log.debug("%s could not cure %s", pack.id, [(failed.id, cause.value) for failed, cause in lessons])
                continue
            for recipe in self._variants(pack):
                if recipe.name in declined:
                    return None, tuple(failures)
                if (failure := self._failure(recipe, tried)) is None:
                    return recipe, tuple(failures)
                failures.append(failure)
                if not pinned_could_cure(failure.findings[0].cause):
                    break
            lessons.append((pack, failures[-1].findings[0].cause))
        return None, tuple(failures)

    def _failure(self, recipe: Recipe, tried: Collection[str]) -> ProofRecord | None:
        """A failure from before this run counts only if it lasts, and if the user has not named the pack."""
        context = self.context
        if recipe.name in tried:
            record = context.history.latest(recipe.name)
            return None if record is None or record.passed else record
        record = None if context.is_described or context.options.pack else context.current_proof(recipe)
        if record is None or not record.still_fails:
            return None
        more_time = record.findings[0].cause is Cause.HANG and context.options.timeout > record.timeout
        untried = {gpu.key for gpu in context.fit(recipe.spec).gpus} - {gpu.key for gpu in record.gpus}
        return None if more_time or (record.gpus and untried) else record

    def _incumbent(self, declined: Collection[str]) -> Recipe | None:
        """The active GPU pack, if its proof still holds. Another pack's failure is no reason to give it up."""
        active = None if self.context.is_described else self.context.active
        if active is None or active.folder.name in declined or active.recipe.spec.on_cpu:
            return None
        return active.recipe if held_proof(self.context, active) else None

    def pinned(self, pack: PackSpec) -> Recipe:
        pack = with_earlier_pins(pack, self.imported) if self.imported else pack
        return Recipe.of(pack, self.context.survey.platform, self.context.python.abi)

    def _variants(self, pack: PackSpec) -> Iterator[Recipe]:
        """The ways to put the pack together, the least download first."""
        pinned = self.pinned(pack)
        if self.context.is_described:
            yield pinned
            return
        if earlier := self._earlier(pinned):
            yield earlier
        if pack.id not in self.cheapest:
            self.cheapest[pack.id] = pinned if self.context.options.isolated else self._borrowing(pinned)
        yield self.cheapest[pack.id]
        if self.cheapest[pack.id].loans:
            yield pinned

    def _earlier(self, pinned: Recipe) -> Recipe | None:
        """The pack as an earlier release pinned it. Its large download is not repeated while it serves."""
        context = self.context
        install = None if self.imported else context.install_of(pinned.id)
        if install is None or (context.options.isolated and install.recipe.loans):
            return None
        recipe = install.recipe
        # Naming the pack brings what it has gained, which is small.
        gained = [archive for archive in pinned.archives if context.options.pack and is_addition(archive.project)]
        spec = with_earlier_pins(pinned.spec, {archive.sha256 for archive in (*recipe.archives, *gained)})
        if spec == pinned.spec or recipe.model_copy(update={"spec": spec}).name != recipe.name:
            return None
        last = context.history.latest(recipe.name)
        suspected = last and not last.passed and last.fingerprint and pinned_could_cure(last.findings[0].cause)
        return None if suspected or context.foreign_parts(install) or context.store.faults(install) else recipe

    def _borrowing(self, pinned: Recipe) -> Recipe:
        """What is installed already, else what borrows the most."""
        context = self.context
        if (libraries := context.libraries(pinned)).prefers_loans:
            return libraries.borrow(pinned, set(ArchivePart))
        for install in context.installs_of(pinned.id):
            same = pinned.model_copy(update={"loans": install.recipe.loans})
            sound = all(loan.intact for loan in same.loans) and not (same.loans and context.foreign_parts(install))
            if same.name == install.folder.name and sound:
                return same
        absent = {archive.part for archive in pinned.archives if context.store.archives.manifest(archive) is None}
        return libraries.borrow(pinned, absent)

    def _missing(self, *recipes: Recipe) -> tuple[Archive, ...]:
        store, missing, seen = self.context.store, [], set()
        for recipe in recipes:
            for archive in recipe.archives:
                if archive.sha256 not in seen:
                    seen.add(archive.sha256)
                    if self.context.is_described or not store.archives.has(archive, deep=store.is_suspect(recipe)):
                        missing.append(archive)
        return tuple(missing)


def room_needed(archives: Sequence[Archive], arrived: int = 0) -> int:
    largest = sorted((archive.size for archive in archives), reverse=True)[:_ARCHIVES_AT_ONCE]
    return sum(archive.disk_size for archive in archives) + max(0, sum(largest) - arrived)


def _on_offer(new: PackSpec, active: PackSpec) -> Finding:
    summary = f"The {new.id} pack is new, and suits this computer too. The {active.id} pack stays while it works."
    return info(Cause.HARMLESS, summary, action=Action(Command.SETUP, pack=new.id, purpose="To try the new one"))


def _trace(plan: SetupPlan) -> None:
    for fit in plan.fits:
        if fit.obstacle:
            log.debug("%s cannot work: %s %s", fit.pack.id, fit.obstacle.summary, list(fit.obstacle.evidence))
    for record in plan.failures:
        log.debug("%s is passed over, having failed: %s", record.folder, record.findings[0].summary)
    log.debug("planned %s, which lacks %s", plan.recipe.name, [archive.filename for archive in plan.archives])
    for loan in plan.recipe.loans:
        log.debug("it borrows %s from %s: %s", loan.part.label, loan.folder, " ".join(loan.names))
