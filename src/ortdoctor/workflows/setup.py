"""The main job: survey, plan, fetch, stage, prove, and activate or fall back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ortdoctor import files, words
from ortdoctor.diagnosis.fit import FAILS_EVERY_PACK
from ortdoctor.errors import Cancelled, FindingError
from ortdoctor.facts.pack import Archive
from ortdoctor.facts.recipe import Recipe
from ortdoctor.findings import Cause, Finding, Report, Severity, error, info
from ortdoctor.packs.bytecode import clear_bytecode
from ortdoctor.progress import Progress
from ortdoctor.proof.history import ProofRecord
from ortdoctor.standalone.installed import CPU_PACK, InstalledPack
from ortdoctor.trace import log, recording
from ortdoctor.workflows import proving
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.discarding import damaged_leftovers, discard
from ortdoctor.workflows.plan import Planner, SetupPlan, soften

# Asked before each download. `plan.failures` is what led to an offer that is not the first choice.
Consent = Callable[[SetupPlan], bool]


def setup(
    options: Options,
    consent: Consent,
    progress: Progress | None = None,
    choose_gpu: proving.GpuChooser | None = None,
    *,
    afresh: bool = False,
) -> Report:
    """With `afresh` no stored pass counts for the pack that is to be activated.

    Raises Cancelled if the user cancels or declines the first download, and InputError for bad options.
    """
    context = Context(options, progress)
    with recording("setup"):
        try:
            findings = _Setup(context, consent, choose_gpu, afresh).run()
        except FindingError as failure:
            findings = [failure.finding]
            context.state = context.store.read_state(forgiving=True)
        return conclude(context, findings)


def conclude(context: Context, findings: list[Finding]) -> Report:
    """Add the user's own model to a proof that passed, and hold the result to --require-gpu."""
    details, proven = proving.outcome_details(context), context.mine.current
    failed = any(finding.severity is Severity.ERROR for finding in findings)
    on_gpu = proven and proven.pack != CPU_PACK and not proven.software and details["provider"]
    if context.options.require_gpu and not failed and not on_gpu:
        reason = next(iter(findings), error(Cause.GPU_UNSUPPORTED, "The cpu pack does not use a GPU."))
        findings = [replace(reason, severity=Severity.ERROR), *findings[1:]]
    if proven:
        findings = [*findings, *proving.kept_off_the_gpu(context, proven.folder)]
    if context.options.model and proven and not failed:
        from ortdoctor.workflows.model_run import run_on_pack  # It imports onnx and NumPy.

        # What goes wrong here is reported, but a fault of one model demotes no pack.
        pack = InstalledPack(str(context.store.packs / proven.folder), proven.gpu, proven.software)
        options, python = context.options, context.python.executable
        tried = run_on_pack(
            context.options.model, pack, python=python, timeout=options.timeout, progress=context.progress
        )
        findings, details["model"] = [*findings, *tried.findings], dict(tried.details)
    for finding in findings:
        log.debug("reported %s", finding.to_json())
    log.debug("the active pack is %s, proven on %s", proven, details["provider"])
    return Report(tuple(findings), details)


def download(context: Context, archives: Sequence[Archive]) -> None:
    from ortdoctor.download.fetch import fetch  # It takes time to import, and a settled machine needs none of it.

    store, size = context.store, words.size(sum(archive.size for archive in archives))
    context.progress.step("download", f"Downloading {size}")
    index_url, prefix = context.options.index_url, context.python.prefix
    fetch(archives, store.downloads, index_url, store.archives.take_in, context.progress, prefix=prefix)


def _not_downloaded(plan: SetupPlan) -> Finding:
    summary = f"The {plan.pack.id} pack has not been downloaded, since even the cpu pack does not work here."
    return info(Cause.NOT_CHECKED, summary, remedy="Once that is mended, run: ortdoctor setup")


class _Setup:
    def __init__(self, context: Context, consent: Consent, choose_gpu: proving.GpuChooser | None, afresh: bool) -> None:
        self._context, self._consent, self._choose_gpu, self._afresh = context, consent, choose_gpu, afresh
        self._proofs: dict[str, ProofRecord] = {}  # Those made in this run, by folder.
        self._planner = Planner(context)
        self._tried: set[str] = set()
        self._declined: set[str] = set()
        self._agreed: set[Archive] = set()
        self._setbacks: list[Finding] = []

    def run(self) -> list[Finding]:
        plan = self._planner.plan()
        self._context.store.require_executable()
        if (record := self._settled(plan)) is not None:
            return [*record.findings, *self._with_retry_advice(plan)]
        if not self._agree(plan):  # Before the lock is taken, so that saying no leaves no trace.
            if not plan.failures:
                raise Cancelled("Nothing was changed.")
            self._declined.add(plan.recipe.name)
        with self._context.changing():
            return self._work()

    def _settled(self, plan: SetupPlan) -> ProofRecord | None:
        """The active pack's proof, if there is nothing to fetch, mend, prove or write."""
        context, mine = self._context, self._context.mine
        installs = [context.store.read_install(name) for name in dict.fromkeys([plan.recipe.name, plan.cpu.name])]
        records = [install and proving.held_proof(context, install) for install in installs]
        if plan.archives or not all(records) or not records[0] or self._leftovers(plan) or self._is_retry(plan):
            return None
        before = mine.model_copy(deep=True)
        self._choose(plan)
        unchanged = mine == before and mine.current == proving.proven_of(context, records[0])
        return records[0] if unchanged and all(record and record.pack in mine.proven for record in records) else None

    def _is_retry(self, plan: SetupPlan) -> bool:
        """A model that is named is to be tried on the GPU again, which takes a new proof if any is kept off it."""
        context = self._context
        return self._afresh or bool(context.options.model and proving.kept_off_the_gpu(context, plan.recipe.name))

    def _leftovers(self, plan: SetupPlan) -> list[Path]:
        return damaged_leftovers(self._context, {plan.pack.id, CPU_PACK, *(one.pack for one in plan.failures)})

    def _agree(self, plan: SetupPlan) -> bool:
        if self._agreed.issuperset(plan.archives):
            return True
        files.require_space(self._context.store.home, plan.peak_bytes)
        if agreed := self._consent(plan):
            self._agreed.update(plan.archives)
        log.debug("the download for %s was %s", plan.pack.id, "agreed to" if agreed else "declined")
        return agreed

    def _work(self) -> list[Finding]:
        context = self._context
        while True:
            plan = self._planner.plan(tried=self._tried, declined=self._declined)
            # The small CPU pack goes first, so that a fault of the computer shows before the large download.
            small = [archive for archive in plan.archives if archive in plan.cpu.archives]
            large = [archive for archive in plan.archives if archive not in small]
            if not self._obtain(plan, small):
                continue
            same = plan.recipe == plan.cpu
            cpu = self._prove(plan.cpu, again=same and self._is_retry(plan))
            if cpu.passed:
                context.mine.proven[CPU_PACK] = proving.proven_of(context, cpu)
            elif large and (cpu.findings[0].cause in FAILS_EVERY_PACK or not context.options.pack):
                return [*cpu.findings, _not_downloaded(plan)]
            if not self._obtain(plan, large):
                continue
            self._choose(plan)
            record = cpu if same else self._prove(plan.recipe, again=self._is_retry(plan))
            if record.passed or same:
                return self._finish(plan, record, cpu)
            self._tried.add(record.folder)

    def _prove(self, recipe: Recipe, *, again: bool) -> ProofRecord:
        """Put the pack together or mend it, and prove it unless a stored pass holds. None is proven twice in a run."""
        context = self._context
        if recipe.name not in self._proofs:
            context.progress.step("assemble", "Putting the files in place")
            install, last = context.store.assemble(recipe), context.history.latest(recipe.name)
            if not again and (held := proving.held_proof(context, install)):
                return held
            if (last and not last.passed) or context.faults(install):
                clear_bytecode(install.folder)
            self._proofs[recipe.name] = proving.prove_install(context, install)
        return self._proofs[recipe.name]

    def _obtain(self, plan: SetupPlan, archives: Sequence[Archive]) -> bool:
        """Fetch these of the plan's. A second choice that cannot be had is given up, and the CPU takes over."""
        optional = bool(plan.failures) and plan.recipe != plan.cpu
        try:
            if self._agree(plan):
                if archives:
                    download(self._context, archives)
                return True
            if not optional:
                raise Cancelled("Nothing was changed.")
        except FindingError as failure:
            if not optional:
                raise
            self._setbacks.append(soften(failure.finding))
        self._declined.add(plan.recipe.name)
        return False

    def _choose(self, plan: SetupPlan) -> None:
        """Note what the user wants. Falling back to another pack does not change that."""
        context, mine = self._context, self._context.mine
        first = plan.failures[0].pack if plan.failures else plan.pack.id
        had_gpu_pack = mine.chosen not in (None, CPU_PACK)
        if context.options.pack:
            mine.chosen, mine.named = context.options.pack, True
        elif not (had_gpu_pack and (mine.named or first == CPU_PACK)):
            mine.chosen, mine.named = first, False
        if context.options.gpu:
            mine.gpu = context.gpu

    def _finish(self, plan: SetupPlan, record: ProofRecord, cpu: ProofRecord) -> list[Finding]:
        context, mine = self._context, self._context.mine
        named = context.options.pack
        # A named pack has not failed if its pinned libraries took over from borrowed ones.
        named_failed = named and plan.failures and plan.recipe.name != self._planner.pinned(named).name
        if record.passed and not (named_failed and mine.current):
            context.progress.step("activate", f"Activating the {record.pack} pack")
            mine.activate(proving.proven_of(context, record, self._choose_gpu))
        for one in plan.fits:
            stale = mine.proven.get(one.pack.id) if one.obstacle else None
            if stale and stale != mine.current and not stale.software:
                mine.withdraw(stale.folder, CPU_PACK)
        context.save()
        if leftovers := self._leftovers(plan):
            with suppress(FindingError):  # One that is in use goes at a later set-up.
                discard(context, leftovers)
        spare = [] if cpu is record else [soften(finding) for finding in cpu.findings]
        if named_failed:
            return [*plan.failures[-1].findings, *self._setbacks, *record.findings]
        return [*record.findings, *self._with_retry_advice(plan), *self._setbacks, *spare]

    def _with_retry_advice(self, plan: SetupPlan) -> list[Finding]:
        if self._context.options.pack and not plan.failures:
            return []  # A pack that was forced and passed has answered whatever the plan had against it.
        notes = {
            soften(record.findings[0]): f"the {record.pack} pack failed before, and nothing has changed since; "
            f"to try it again, run: ortdoctor validate --pack {record.pack}"
            for record in plan.failures
            if record.folder not in self._tried
        }
        return [replace(one, evidence=(*one.evidence, notes[one])) if one in notes else one for one in plan.findings]
