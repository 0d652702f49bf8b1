"""Explains a choice of pack: why nothing better can work here, and what would open a better one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ortdoctor import words
from ortdoctor.diagnosis.fit import Fit, gpu_obstacle
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import PackSpec
from ortdoctor.findings import Cause, Finding, Severity, info, warning
from ortdoctor.providers.nvidia.driver_findings import driver_finding, has_nvidia


def reasons(survey: Survey, fits: Sequence[Fit], choice: PackSpec) -> list[Finding]:
    better = [one for one in fits if one.obstacle and one.pack.rank < choice.rank and one.pack.gpu == "nvidia"]
    if choice.gpu == "nvidia":
        return [*_newer_driver(better), *_gpus_left_out(survey, choice)]
    findings = []
    if has_nvidia(survey):
        findings += _why_no_cuda(survey, better)
    elif not survey.real_gpus and (absent := driver_finding(survey)):
        software = tuple(f"{gpu.name} is a software adapter, not a GPU" for gpu in survey.gpus)
        findings.append(replace(absent, severity=Severity.INFO, evidence=(*absent.evidence, *software)))
    if choice.gpu == "none" and any(gpu.cuda_index is None for gpu in survey.real_gpus):
        findings += [one.obstacle for one in fits if one.pack.gpu == "any" and one.obstacle and one.installable][:1]
    return findings


def _too_old(fits: Sequence[Fit]) -> list[tuple[PackSpec, Finding]]:
    return [(one.pack, one.obstacle) for one in fits if one.obstacle and one.obstacle.cause is Cause.DRIVER_TOO_OLD]


def _newer_driver(better: Sequence[Fit]) -> list[Finding]:
    return [
        info(
            Cause.DRIVER_TOO_OLD,
            f"A newer NVIDIA driver would open the {pack.id} pack, with ONNX Runtime {pack.ort_version}.",
            *obstacle.evidence,
            remedy=f"{obstacle.remedy} Then run `ortdoctor setup` again.",
        )
        for pack, obstacle in _too_old(better)[:1]
    ]


def _gpus_left_out(survey: Survey, choice: PackSpec) -> list[Finding]:
    obstacles = ((number, gpu_obstacle(choice, gpu, survey)) for number, gpu in enumerate(survey.cuda_gpus))
    return [
        replace(
            obstacle, severity=Severity.INFO, remedy=f"To use that GPU instead, run: ortdoctor setup --gpu {number}"
        )
        for number, obstacle in obstacles
        if obstacle
    ]


def _why_no_cuda(survey: Survey, fits: Sequence[Fit]) -> list[Finding]:
    if broken := driver_finding(survey):
        return [broken]
    if too_old := _too_old(fits):
        return [replace(too_old[0][1], summary="The NVIDIA driver is too old for any CUDA pack that fits this GPU.")]
    obstacles = [one.obstacle for one in fits if one.obstacle]
    if not obstacles or not survey.system:
        return []
    # Where a pack has code for the GPU, what stands in its way is the Python or the system.
    for one in fits:
        serves = one.pack.pythons(survey.system) and any(
            not gpu_obstacle(one.pack, g, survey) for g in survey.cuda_gpus
        )
        if one.obstacle and serves:
            return [one.obstacle]
    gpus = (f"{gpu.name} has compute capability {words.dotted(gpu.capability or ())}" for gpu in survey.cuda_gpus)
    summary = f"No CUDA pack has code for {words.listing([gpu.name for gpu in survey.cuda_gpus], 'or')}."
    remedy = "No driver, CUDA or cuDNN version changes this: ONNX Runtime is not built for this GPU."
    return [warning(Cause.GPU_UNSUPPORTED, summary, *gpus, remedy=remedy)]
