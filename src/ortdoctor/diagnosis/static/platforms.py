"""Rules about a computer or a target that the other rules know nothing of."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import Target
from ortdoctor.findings import Finding

_SERVED = "ortdoctor checks and mends Windows and glibc Linux on x86-64; this does not mean that anything is broken"
_REMEDY = "On the system that it is made for, `onnxruntime.get_available_providers()` tells what it can use."


def unsupported_platform(target: Target, survey: Survey) -> Finding | None:
    platform = target.platform
    if not platform.can_be_checked and (refusal := platform.refusal(str(target.platform_file))):
        summary = f"This is for {platform.describe()}, which ortdoctor cannot check or mend."
        return replace(refusal, summary=summary).with_evidence(_SERVED).advising(_REMEDY)
    if host := survey.platform.refusal():
        summary = "ortdoctor cannot check or mend a target on this system."
        return replace(host, summary=summary, evidence=(*host.evidence, _SERVED), remedy=_REMEDY)
    return None
