"""Rules about a start script that keeps its app on the CPU, however sound its ONNX Runtime is."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor import words
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import CpuSetting, Target
from ortdoctor.findings import Cause, Finding, Severity, warning
from ortdoctor.providers import provider_named, rules_of


def start_script_findings(target: Target, survey: Survey) -> Iterator[Finding]:
    start = target.start
    if start and (flag := start.hook_flag):
        summary = f"{start.file.name} starts Python with `{flag.text}`, so the start-up file of a fix does not run."
        yield warning(Cause.GPU_NOT_USED, summary, _evidence(flag), remedy=_change(target, flag))
    if start is None or not start.cpu_settings:
        return
    settings = start.cpu_settings
    summary = f"{start.file.name} keeps the app on the CPU with {words.listing(f'`{one.text}`' for one in settings)}."
    if start.gpu_twin:
        remedy = f"Start the app with {start.gpu_twin} instead."
    else:
        remedy = " ".join(_change(target, setting) for setting in settings)
    finding = warning(Cause.GPU_NOT_USED, summary, *map(_evidence, settings), remedy=remedy)
    # With no GPU and no build for one, that is as it should be.
    yield finding if survey.real_gpus or _is_for_a_gpu(target) else finding.at_most(Severity.INFO)


def _evidence(setting: CpuSetting) -> str:
    line = f", line {setting.line}" if setting.line else ""
    return f"{setting.file}{line}: {setting.text}"


def _is_for_a_gpu(target: Target) -> bool:
    return target.build is not None and not provider_named(target.build.provider).on_cpu


def _change(target: Target, setting: CpuSetting) -> str:
    place = f"line {setting.line} of {setting.file}" if setting.line else f"the properties of {setting.file}"
    if setting.device is None:
        return f"In {place}, remove `{setting.text}`."
    if not _is_for_a_gpu(target):
        return f"Once the app has a GPU build, change `{setting.device}` in {place} to the GPU that its --help names."
    rules = rules_of(target)
    gpu = rules.provider if "provider" in setting.device.lower() else rules.part
    return f"In {place}, change `{setting.device}` to `{gpu}`, or to what the app's --help calls the GPU."
