"""The main job: survey, plan, fetch, stage, prove, and activate or fall back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ortdoctor import files
from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.fit import FAILS_EVERY_PACK
from ortdoctor.errors import Cancelled, FindingError
from ortdoctor.facts.pack import Archive
from ortdoctor.facts.recipe import Recipe
from ortdoctor.findings import Cause, Finding, Severity, info
from ortdoctor.packs.fetcher import Fetcher
from ortdoctor.progress import Progress
from ortdoctor.proof.history import ProofRecord
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.trace import log, recording
from ortdoctor.workflows import proving
from ortdoctor.workflows.context import Context, LockedContext, Options
from ortdoctor.workflows.discarding import damaged_leftovers, discard
from ortdoctor.workflows.obstacles import foresee
from ortdoctor.workflows.outcome import Attempt, SetupResult, conclude
from ortdoctor.workflows.planner import Planner, SetupPlan

# Asked before each download. `plan.failures` is what led to an offer that is not the first choice.
Consent = Callable[[SetupPlan], bool]


class Alongside(NamedTuple):
    """What another job wants of set-up's download."""

    fetch: Callable[[Fetcher], object] = lambda fetcher: None  # Called between a GPU pack's download and proof.
    keep: Collection[Archive] = ()  # Downloads that are not to be deleted once they are unpacked.


def setup(
    options: Options,
    consent: Consent,
    progress: Progress | None = None,
    *,
    afresh: bool = False,
    alongside: Alongside | None = None,
) -> SetupResult:
    """With `afresh` no stored pass counts for the pack that is to be activated.

    Raises Cancelled if the user cancels or declines the first download, and InputError for bad options.
    """
    context = Context(options, progress)
    planner, downloads = Planner(context), _Downloads(context, consent, alongside or Alongside())
    with recording("setup"):
        try:
            plan = planner.plan()
            if unloadable := context.store.why_unloadable():
                raise FindingError(unloadable)
            if not afresh and (record := _settled(context, plan)):
                return conclude(context, Attempt([*record.findings, *_reasons(context, plan)], _failure(context, plan)))
            if plan.archives and (plan := foresee(context, plan)).obstacles:
                return conclude(context, Attempt(plan.obstacles))
            downloads.ask_first(plan)  # Before the lock is taken, so that saying no leaves no trace.
            with context.changing() as locked:
                attempt = _Setup(locked, replace(planner, context=locked), downloads, afresh).run()
        except FindingError as failure:
            attempt = Attempt([failure.finding])
        return conclude(context.reread(), attempt)


def fetcher_for(context: Context, keep: Collection[Archive] = ()) -> Fetcher:
    return Fetcher(context.store, context.progress, context.options.index_url, context.python.prefix, keep)


def _settled(context: Context, plan: SetupPlan) -> ProofRecord | None:
    """The active pack's proof, if there is nothing to fetch, mend, prove or write."""
    mine = context.mine
    if plan.archives or _wish(context, plan) != (mine.chosen, mine.named, mine.gpu):
        return None
    for recipe in (plan.cpu, plan.recipe):
        install = context.store.read_install(recipe.name)
        record = proving.held_proof(context, install) if install else None
        if record is None or record.pack not in mine.proven:
            return None
    is_active = record and mine.current == proving.proven_of(context, record)
    return record if is_active and not _leftovers(context, plan) and not _retries_model(context, plan) else None


def _wish(context: Context, plan: SetupPlan) -> tuple[str | None, bool, str | None]:
    """What the state is to keep as `chosen`, `named` and `gpu`. Falling back to another pack does not change them."""
    mine, options = context.mine, context.options
    gpu = context.gpu if options.gpu else mine.gpu
    if options.pack:
        return options.pack, True, gpu
    first_choice = plan.failures[0].pack if plan.failures else plan.pack.id
    had_gpu_pack = mine.chosen not in (None, CPU_PACK)
    if had_gpu_pack and (mine.named or first_choice == CPU_PACK):
        return mine.chosen, mine.named, gpu
    return first_choice, False, gpu


def _retries_model(context: Context, plan: SetupPlan) -> bool:
    """A model that is named is to be tried on the GPU again, which takes a new proof if any is kept off it."""
    return bool(context.options.model and proving.kept_off_the_gpu(context, plan.recipe.name))


def _leftovers(context: Context, plan: SetupPlan) -> list[Path]:
    return damaged_leftovers(context, {plan.pack.id, CPU_PACK, *(record.pack for record in plan.failures)})


def _failure(context: Context, plan: SetupPlan) -> ProofRecord | None:
    """Why the chosen pack is passed over. It has not failed if its pinned libraries took over from borrowed ones."""
    chosen = context.mine.chosen
    own = [record for record in plan.failures if record.pack == chosen]
    return own[-1] if own and plan.pack.id != chosen else None


def _reasons(context: Context, plan: SetupPlan, tried: Collection[str] = ()) -> list[Finding]:
    """Why no better pack is active, with the way to retry each that this run has not `tried`."""
    if context.options.pack and not plan.failures:
        return []  # A pack that was forced and passed has answered whatever the plan had against it.
    findings: list[Finding] = []
    for record in plan.failures:
        first, *rest = (finding.at_most(Severity.WARNING) for finding in record.findings)
        findings += [first if record.folder in tried else _with_retry(first, record.pack), *rest]
    return [*findings, *plan.reasons]


def _with_retry(finding: Finding, pack_id: str) -> Finding:
    others = [action for action in finding.actions if action.command is not Command.VALIDATE]
    retry = Action(Command.VALIDATE, pack=pack_id, purpose="To try it again")
    noted = finding.with_evidence(f"the {pack_id} pack failed before, and nothing has changed since")
    return noted.advising(finding.advice, *others, retry)


class _Downloads:
    """Asks once for each archive, and remembers the packs that are not to be had."""

    def __init__(self, context: Context, consent: Consent, alongside: Alongside) -> None:
        self._context, self._consent, self.alongside = context, consent, alongside
        self._agreed: set[Archive] = set()
        self.given_up: set[str] = set()  # By folder.
        self.setbacks: list[Finding] = []

    @property
    def fetcher(self) -> Fetcher:
        return fetcher_for(self._context, self.alongside.keep)

    def ask_first(self, plan: SetupPlan) -> None:
        if not self._agree(plan):
            if not plan.failures:
                raise Cancelled("Nothing was changed.")
            self.given_up.add(plan.recipe.name)

    def obtain(self, plan: SetupPlan, archives: Sequence[Archive]) -> bool:
        """Fetch these of the plan's. A second choice that cannot be had is given up, and the CPU takes over."""
        try:
            if self._agree(plan):
                self.fetcher.into_store(archives)
                return True
            if not plan.is_second_choice:
                raise Cancelled("Nothing was changed.")
        except FindingError as failure:
            if not plan.is_second_choice:
                raise
            self.setbacks.append(failure.finding.at_most(Severity.WARNING))
        self.given_up.add(plan.recipe.name)
        return False

    def _agree(self, plan: SetupPlan) -> bool:
        if self._agreed.issuperset(plan.archives):
            return True
        files.require_space(self._context.store.root, plan.peak_bytes)
        if agreed := self._consent(plan):
            self._agreed.update(plan.archives)
        log.debug("the download for %s was %s", plan.pack.id, "agreed to" if agreed else "declined")
        return agreed


class _Setup:
    """The part that needs the lock: one plan after another, until a pack passes or only the CPU's is left."""

    def __init__(self, context: LockedContext, planner: Planner, downloads: _Downloads, afresh: bool) -> None:
        self._context, self._planner, self._downloads = context, planner, downloads
        self._afresh = afresh
        self._proofs: dict[str, ProofRecord] = {}  # Those made in this run, by folder.

    def run(self) -> Attempt:
        while True:
            plan = self._planner.plan(tried=self._proofs, declined=self._downloads.given_up)
            if attempt := self._follow(plan):
                return attempt

    def _follow(self, plan: SetupPlan) -> Attempt | None:
        """None if the plan's pack failed or cannot be had, so that another plan is needed."""
        context, mine = self._context, self._context.mine
        cpu_only, again = plan.recipe == plan.cpu, self._afresh or _retries_model(context, plan)
        large = [archive for archive in plan.archives if archive not in plan.cpu_archives]

        # The small CPU pack goes first, so that a fault of the computer shows before the large download.
        if not self._downloads.obtain(plan, plan.cpu_archives):
            return None
        cpu = self._prove(plan.cpu, again=again and cpu_only)
        if cpu.passed:
            mine.proven[CPU_PACK] = proving.proven_of(context, cpu)
        elif large and (cpu.findings[0].cause in FAILS_EVERY_PACK or not context.options.pack):
            summary = f"The {plan.pack.id} pack has not been downloaded, since even the cpu pack does not work here."
            later = Action(Command.SETUP, purpose="Once that is mended")
            return Attempt([*cpu.findings, info(Cause.NOT_CHECKED, summary, action=later)])

        if not self._downloads.obtain(plan, large):
            return None
        if not plan.pack.on_cpu:
            self._downloads.alongside.fetch(self._downloads.fetcher)
        mine.chosen, mine.named, mine.gpu = _wish(context, plan)
        if not (context.options.pack or plan.held_back):
            mine.considered = context.catalogue.shipped
        record = cpu if cpu_only else self._prove(plan.recipe, again=again)
        return self._finish(plan, record, cpu) if record.passed or cpu_only else None

    def _prove(self, recipe: Recipe, *, again: bool) -> ProofRecord:
        """Put the pack together or mend it, and prove it unless a stored pass holds. None is proven twice in a run."""
        context = self._context
        if recipe.name not in self._proofs:
            context.progress.step("assemble", "Putting the files in place")
            install = context.assemble(recipe, self._downloads.alongside.keep)
            last = context.history.latest(recipe.name)
            if not again and (held := proving.held_proof(context, install)):
                return held
            if (last and not last.passed) or context.faults(install):
                context.clear_bytecode(install)
            self._proofs[recipe.name] = proving.prove_install(context, install)
        return self._proofs[recipe.name]

    def _finish(self, plan: SetupPlan, record: ProofRecord, cpu: ProofRecord) -> Attempt:
        context, named = self._context, self._context.options.pack
        # A named pack has not failed if its pinned libraries took over from borrowed ones.
        named_failed = named and plan.failures and plan.recipe.name != self._planner.pinned(context.spec(named)).name
        if record.passed and not (named_failed and context.mine.current):
            context.progress.step("activate", f"Activating the {record.pack} pack")
            context.mine.activate(proving.proven_of(context, record))
        self._withdraw_unfit(plan)
        context.save()
        if leftovers := _leftovers(context, plan):
            with suppress(FindingError):  # One that is in use goes at a later set-up.
                discard(context, leftovers)

        setbacks = self._downloads.setbacks
        if named_failed:
            return Attempt([*plan.failures[-1].findings, *setbacks, *record.findings], plan.failures[-1])
        spare = [] if cpu is record else [finding.at_most(Severity.WARNING) for finding in cpu.findings]
        findings = [*record.findings, *_reasons(context, plan, self._proofs), *setbacks, *spare]
        return Attempt(findings, _failure(context, plan) or (None if record.passed else record))

    def _withdraw_unfit(self, plan: SetupPlan) -> None:
        """A pack that was proven on another GPU or driver must not be given to a program that asks for it."""
        mine = self._context.mine
        for fit in plan.fits:
            proven = mine.proven.get(fit.pack.id)
            if fit.obstacle and proven and proven != mine.current and not proven.software:
                mine.withdraw(proven.folder, CPU_PACK)
