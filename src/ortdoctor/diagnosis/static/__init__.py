"""Pure rules from the facts about a target, and the survey of this machine, to findings."""

from __future__ import annotations

from ortdoctor.diagnosis.static.conflicts import conflict_findings
from ortdoctor.diagnosis.static.libraries import library_findings
from ortdoctor.diagnosis.static.packages import package_findings
from ortdoctor.diagnosis.static.platforms import unsupported_platform
from ortdoctor.diagnosis.static.system import system_findings
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import Target
from ortdoctor.findings import Finding, by_importance
from ortdoctor.platforms import platform_of_format
from ortdoctor.providers.nvidia.gpu_findings import gpu_findings
from ortdoctor.providers.nvidia.release_findings import release_findings

__all__ = ["static_findings"]


def static_findings(target: Target, survey: Survey) -> tuple[Finding, ...]:
    """Every fault that the files show. What no library can mend comes before the libraries."""
    if unsupported := unsupported_platform(target, survey):
        return (unsupported,)
    core = target.library(target.build.core) if target.build else None
    if (
        core and not platform_of_format(core.format, core.machine).can_be_checked
    ):
        # Every library here would seem to be the wrong one.
        return by_importance((*package_findings(target), *system_findings(target, survey)))
    return by_importance(
        (
            *package_findings(target),
            *system_findings(target, survey),
            *gpu_findings(target, survey),
            *library_findings(target),
            *conflict_findings(target),
            *release_findings(target),
        )
    )
