"""Whether the active pack is ready, from the store and a fresh survey. Nothing is proven or changed."""

from __future__ import annotations

from dataclasses import dataclass

from ortdoctor.diagnosis.fit import reasons
from ortdoctor.errors import FindingError
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.recipe import Install
from ortdoctor.findings import Finding, Severity, by_importance, errors_among
from ortdoctor.platforms import unserved
from ortdoctor.progress import Progress
from ortdoctor.runtime.faults import model_faults
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.outcome import PackProof
from ortdoctor.workflows.proving import store_findings


@dataclass(frozen=True)
class Readiness:
    survey: Survey
    active: Install | None
    proof: PackProof | None  # The active pack's latest.
    failure: PackProof | None  # The chosen pack's latest, if that failed.
    stale: bool  # The driver, a GPU or a library has changed: `validate` is due.
    findings: tuple[Finding, ...]  # Damage, why no better pack is active, and models that are kept off the GPU.

    @property
    def errors(self) -> list[Finding]:
        return errors_among(self.findings)

    @property
    def retry_due(self) -> bool:
        """Whether a proof is out of date, or what made the chosen pack fail may have been cured since."""
        return self.stale or (self.failure is not None and not self.failure.record.still_fails)

    @property
    def on_gpu(self) -> bool:
        """True only for an intact pack whose proof passed on a real GPU of this very machine."""
        return self.proof is not None and self.proof.on_gpu and not self.stale and not self.errors


def readiness(options: Options | None = None, progress: Progress | None = None) -> Readiness:
    """Raises FindingError if the store's state is damaged or from a newer release."""
    return readiness_of(Context(options or Options(), progress))


def readiness_of_app(options: Options, progress: Progress | None = None) -> Readiness:
    """For an app that may name its pack. Once that is proven the app has it, whichever pack is active."""
    context = Context(options, progress)
    if options.pack:
        context.spec(options.pack)  # Raises for a name that is no pack's.
    return readiness_of(context, options.pack)


def readiness_of(context: Context, named: str | None = None) -> Readiness:
    if obstacle := unserved() or context.damage:
        raise FindingError(obstacle)
    mine, survey = context.mine, context.survey
    active = context.install_of(named) if named in mine.proven else context.active
    chosen = context.install_of(named or mine.chosen)
    proof, latest = _latest_proof(context, active), _latest_proof(context, chosen)
    failure = latest if latest and not latest.record.passed else None
    stale = any(install and context.current_proof(install.recipe) is None for install in (active, chosen))

    findings = store_findings(context, active) if active else []
    if active and stale:
        findings += context.libraries(active.recipe).open_to_mixture(active)
    findings += proof.record.findings if proof else ()
    against_better = failure.record.findings if failure else ()
    if active and not failure and active.id != (named or (mine.chosen if mine.named else None)):
        against_better = tuple(reasons(survey, [context.fit(pack) for pack in context.catalogue], active.recipe.spec))
    findings += (finding.at_most(Severity.WARNING if active else Severity.ERROR) for finding in against_better)
    findings += model_faults(context.store.home, [proven.folder for proven in mine.proven.values()])
    return Readiness(survey, active, proof, failure, stale, by_importance(findings))


def _latest_proof(context: Context, install: Install | None) -> PackProof | None:
    record = context.history.latest(install.folder.name) if install else None
    return PackProof.of(context, install, record) if install and record else None
