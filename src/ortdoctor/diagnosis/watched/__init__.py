"""Says what a watched program did: what ran where, why, and what to do next."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ortdoctor.diagnosis.watched.deaths import Death, death_findings, deaths_in
from ortdoctor.diagnosis.watched.inquiry import Inquiry
from ortdoctor.diagnosis.watched.reasons import use_findings
from ortdoctor.diagnosis.watched.slowness import slowness_findings
from ortdoctor.diagnosis.watched.uses import RuntimeUse, Whereabouts, outsiders_in, sessions_in
from ortdoctor.facts.observation import Observation
from ortdoctor.findings import Finding, Severity, by_importance

__all__ = ["Account", "RuntimeUse", "Whereabouts", "account_for"]


@dataclass(frozen=True)
class Account:
    observation: Observation
    uses: tuple[RuntimeUse, ...] = ()
    deaths: tuple[Death, ...] = ()
    findings: tuple[Finding, ...] = ()
    whole: bool = True  # False if a fault of ours has cut the account short.

    @property
    def on_gpu(self) -> bool | None:
        """True if a GPU was seen at work, False if ORT was used and only the CPU was, and None if that is not known."""
        answers = {use.on_gpu for use in self.uses if use.where is not Whereabouts.NOT_MADE}
        return True if True in answers else (False if answers == {False} else None)


def account_for(observation: Observation) -> Account:
    inquiry = Inquiry(observation)
    uses, deaths = (*sessions_in(inquiry), *outsiders_in(inquiry)), deaths_in(inquiry)
    findings = [*death_findings(inquiry, deaths, uses), *use_findings(inquiry, uses), *slowness_findings(inquiry, uses)]
    return Account(observation, uses, deaths, by_importance(_once_each(findings)))


def _once_each(findings: list[Finding]) -> list[Finding]:
    """One fault may have kept several models off the GPU, and then ended the program too."""
    kept: dict[Finding, Finding] = {}
    for finding in findings:
        fault = replace(finding, evidence=(), severity=Severity.ERROR)
        kept[fault] = kept[fault].with_evidence(*finding.evidence) if fault in kept else finding
    return list(kept.values())
