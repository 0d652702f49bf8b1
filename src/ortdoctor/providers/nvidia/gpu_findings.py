"""Rules about this machine's GPUs and driver against the target's GPU code."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.diagnosis.static.wording import cuda_release, run_fix, sentence
from ortdoctor.facts.machine import Capability, Device, DriverState, Survey, Vendor
from ortdoctor.facts.target import LoadPurpose, Target
from ortdoctor.findings import Cause, Finding, Severity, error, info
from ortdoctor.platforms.loader.process import LoadState
from ortdoctor.providers.nvidia import driver_findings
from ortdoctor.providers.nvidia.fatbin import GpuCode, Support
from ortdoctor.providers.nvidia.libraries import parse_library_name, product_of
from ortdoctor.standalone.installed import CPU_PROVIDER

_OLDEST_IN_ANY_RELEASE, _MAXWELL, _TURING = (3, 7), (5, 0), (7, 5)


def gpu_findings(target: Target, survey: Survey) -> Iterator[Finding]:
    build = target.build
    wants_cuda = any(package.distribution.name == "onnxruntime-gpu" for package in target.ort_packages)
    if not (wants_cuda or (build and build.cuda_provider)):
        if build and build.other_providers:
            summary = "This build has providers that ortdoctor does not examine, so only its CPU provider is checked."
            yield info(Cause.NOT_CHECKED, summary, f"{build.folder} has {words.listing(build.other_providers)}")
        elif build and build.core and build.provider == CPU_PROVIDER and survey.real_gpus:
            summary = f"This is a CPU build of ONNX Runtime, so {survey.real_gpus[0].name} is not used."
            yield info(Cause.HARMLESS, summary, remedy="For a GPU runtime, run: ortdoctor setup")
        return
    # Where CUDA shows none, those that only NVML knows of are still judged.
    gpus = [gpu for gpu in survey.cuda_gpus or survey.gpus if gpu.capability]
    code = [finding for gpu in gpus for finding in _code(target, survey, gpu, default=gpu is gpus[0])]
    hopeless = [finding for finding in code if finding.cause is Cause.GPU_UNSUPPORTED]
    yield from hopeless
    yield from filter(None, [driver_findings.driver_finding(survey)])
    if build and build.cuda and survey.driver.cuda and survey.driver.cuda[0] < build.cuda:
        old = driver_findings.driver_too_old(survey, cuda_release(target), (build.cuda, 0))
        futile = any(finding.severity is Severity.ERROR for finding in hopeless)
        yield replace(old, remedy="A newer driver alone would not help: see above.") if futile else old
    else:
        yield from (finding for finding in code if finding not in hopeless)
    if survey.driver.state is DriverState.WORKING:
        yield from filter(None, [None if target.foreign else driver_findings.off_path_finding(survey)])
        yield from _driver_library(target)
        yield from hidden_gpus(survey)


def hidden_gpus(survey: Survey) -> Iterator[Finding]:
    hidden = [gpu.name for gpu in survey.gpus if gpu.vendor is Vendor.NVIDIA and gpu.cuda_index is None]
    if hidden and survey.cuda_gpus and survey.visible_devices is not None:
        summary = f"CUDA_VISIBLE_DEVICES hides {words.listing(hidden)}."
        yield info(Cause.HARMLESS, summary, f"CUDA_VISIBLE_DEVICES={survey.visible_devices!r}")


def _code(target: Target, survey: Survey, gpu: Device, *, default: bool) -> Iterator[Finding]:
    """Only the GPU that ORT uses unless it is told otherwise makes an error."""
    capability, severity = gpu.capability or (0, 0), Severity.ERROR if default else Severity.WARNING
    unsupported, compiled = [], []
    for path, code in target.gpu_code:
        support, needed = code.support(capability, survey.driver.cuda), code.jit_cuda(capability)
        if support is Support.NONE:
            unsupported.append((path, code))
        elif support is Support.NEEDS_NEWER_DRIVER and needed:
            old = driver_findings.driver_too_old(survey, _subject(target, path), needed, for_ptx=True)
            reason = f"{path.name} serves {gpu.name} only through PTX, which the driver has to compile"
            yield replace(old, severity=severity, evidence=(reason, *old.evidence))
        elif support is Support.JIT:
            compiled.append(path.name)
    if unsupported:
        subjects = [_subject(target, path) for path, _ in unsupported]
        verb = "has" if len(subjects) == 1 else "have"
        yield Finding(
            Cause.GPU_UNSUPPORTED,
            severity,
            sentence(f"{words.listing(subjects)} {verb} no code that {gpu.name} can run."),
            (
                f"{gpu.name} has compute capability {words.dotted(capability)}",
                *(_contents(path, code, capability) for path, code in unsupported),
                "a session may still be created; the first run then fails with 'no kernel image is available'",
            ),
            _remedy(target, capability, unsupported[0][0]),
        )
    elif compiled:
        summary = f"The first run on {gpu.name} will be slow, while the driver compiles code for it."
        yield info(Cause.HARMLESS, summary, f"{words.listing(compiled)}: PTX, but not all machine code, for this GPU")


def _subject(target: Target, path: Path) -> str:
    parsed = parse_library_name(path.name)
    if parsed is None:
        return cuda_release(target)
    exact = target.cudnn.version if target.cudnn and parsed[0].startswith("cudnn") else None
    return f"{product_of(parsed[0])} {words.dotted(exact or parsed[1:])}"


def _contents(path: Path, code: GpuCode, capability: Capability) -> str:
    lacking = [module for module in code.modules if not any(target.fits(capability) for target in module)]
    targets = " ".join(str(target).partition("@")[0] for target in lacking[0])
    return f"{'' if len(lacking) == len(code.modules) else 'part of '}{path.name} is built only for {targets}"


def _remedy(target: Target, capability: Capability, first: Path) -> str:
    if capability < _OLDEST_IN_ANY_RELEASE:
        return (
            "No release of ONNX Runtime has CUDA code for this GPU, and no driver, CUDA or cuDNN changes that. "
            "Use DirectML on Windows, or the CPU: run `ortdoctor setup`."
        )
    family = (parse_library_name(first.name) or ("onnxruntime",))[0]
    if family.startswith("cudnn") and capability < _TURING:
        last = "8.7" if capability < _MAXWELL else "9.10"
        return run_fix(target, f"use cuDNN {last}, the last with code for this GPU.")
    what = "ONNX Runtime" if family == "onnxruntime" else product_of(family)
    return run_fix(target, f"use a release of {what} that serves this GPU; `ortdoctor plan` names one.")


def _driver_library(target: Target) -> Iterator[Finding]:
    for load in target.loads_of(LoadPurpose.CUDA):
        stub = load.state is LoadState.FOUND and load.library and load.library.path.parent.name == "stubs"
        if load.name == "libcuda.so.1" and load.library and stub:
            summary = "The driver works, but this target loads the CUDA Toolkit's stub in its place."
            evidence = f"{load.library.path} is found through {load.via}"
            yield error(Cause.DRIVER_MISSING, summary, evidence, remedy=f"Delete {load.library.path}.")
