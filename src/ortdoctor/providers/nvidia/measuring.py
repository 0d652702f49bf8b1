"""What the survey adds to an error of CUDA's, whose text can stand for several faults."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ortdoctor.facts.machine import Survey
from ortdoctor.findings import Cause, Component, Finding
from ortdoctor.providers.nvidia.driver_findings import capability_line, driver_finding, driver_too_old
from ortdoctor.providers.nvidia.libraries import parse_library_name


def measured(finding: Finding, survey: Survey, loaded: Iterable[str]) -> Finding:
    """`loaded` is the path of each library in the process that failed."""
    if finding.cause is Cause.GPU_UNSUPPORTED and survey.cuda_gpus:
        return finding.with_evidence(*map(capability_line, survey.cuda_gpus))
    if finding.cause in (Cause.LIBRARY_MISSING, Cause.SYSTEM_RUNTIME):
        return finding
    # Without a working driver CUDA fails in many words, such as error 801 or 999.
    better, needed, supported = driver_finding(survey), _cuda_major(loaded), survey.driver.cuda
    if better is None and finding.component == Component.DRIVER and supported and supported[0] < needed:
        better = driver_too_old(survey, f"CUDA {needed}", (needed, 0))
    return better.with_evidence(*finding.evidence) if better else finding


def _cuda_major(loaded: Iterable[str]) -> int:
    names = filter(None, (parse_library_name(os.path.basename(path)) for path in loaded))
    return max((major for family, major in names if family in ("cudart", "cublas")), default=0)
