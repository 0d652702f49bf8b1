"""Where things stand now, from the store and a fresh survey. Nothing is proven or changed."""

from __future__ import annotations

from dataclasses import dataclass

from ortdoctor.diagnosis.choice import reasons
from ortdoctor.diagnosis.strays import open_to_mixture
from ortdoctor.facts.machine import Survey
from ortdoctor.findings import Finding, by_importance
from ortdoctor.packs.store import Install
from ortdoctor.progress import Progress
from ortdoctor.proof.history import ProofRecord
from ortdoctor.runtime.faults import model_faults
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.plan import soften
from ortdoctor.workflows.proving import gpu_name, store_findings


@dataclass(frozen=True)
class Status:
    survey: Survey
    chosen: str | None
    active: Install | None
    proof: ProofRecord | None  # The active pack's latest.
    gpu: str | None  # The name of the GPU that the active pack uses.
    failure: ProofRecord | None  # The chosen pack's latest, if that failed.
    stale: bool  # The driver, a GPU or a library has changed: `validate` is due.
    findings: tuple[Finding, ...]  # Damage, why no better pack is active, and models that are kept off the GPU.
    history: tuple[ProofRecord, ...]  # The latest first.

    @property
    def retry_due(self) -> bool:
        """Whether a proof is out of date, or what made the chosen pack fail may have been cured since."""
        return self.stale or (self.failure is not None and not self.failure.still_fails)

    @property
    def on_gpu(self) -> bool:
        """True only for an intact pack whose proof passed on a real GPU of this very machine."""
        if self.stale or self.active is None or self.proof is None or any(f.severity == "error" for f in self.findings):
            return False
        return self.proof.passed and self.active.recipe.spec.gpu != "none" and not self.proof.software


def status(options: Options | None = None, progress: Progress | None = None) -> Status:
    """Raises FindingError if the store's state is damaged or from a newer release."""
    context = Context(options or Options(), progress)
    context.store.read_state()
    mine, survey = context.mine, context.survey
    active = context.store.read_install(mine.current.folder) if mine.current else None
    proof = context.history.latest(active.folder.name) if active else None
    chosen = next(iter(context.installs_of(mine.chosen)), None) if mine.chosen else None
    latest = context.history.latest(chosen.folder.name) if chosen else None
    failure = latest if latest and not latest.passed else None
    stale = any(install and context.current_proof(install.recipe) is None for install in (active, chosen))
    findings = store_findings(context, active) if active else []
    if active and stale and (parts := context.foreign_parts(active)):
        findings.append(open_to_mixture(active, parts))
    findings += proof.findings if proof else ()
    if failure:
        findings += map(soften, failure.findings) if active else failure.findings
    elif active and not (mine.named and mine.chosen == active.id):
        findings += map(soften, reasons(survey, [context.fit(pack) for pack in context.catalogue], active.recipe.spec))
    findings += model_faults(context.store.home, [proven.folder for proven in mine.proven.values()])
    gpu = gpu_name(mine.current, proof) if mine.current and proof else None
    history = tuple(reversed(context.history.records))
    return Status(survey, mine.chosen, active, proof, gpu, failure, stale, by_importance(findings), history)
