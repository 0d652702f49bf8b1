"""Rules about this machine's GPUs and driver against the target's GPU code."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.facts.machine import Capability, Device, DriverState, Survey, Vendor
from ortdoctor.facts.target import Target
from ortdoctor.findings import Cause, Finding, Severity, error, info
from ortdoctor.platforms.loader.process import LoadState
from ortdoctor.providers.nvidia import driver_findings
from ortdoctor.providers.nvidia.facts import CUDA_PART, cuda_facts, cuda_release
from ortdoctor.providers.nvidia.fatbin import GpuCode, Support
from ortdoctor.providers.nvidia.jetpacks import lacks_own_code, own_jetpack
from ortdoctor.providers.nvidia.libraries import family_of, parse_library_name, product_of
from ortdoctor.providers.nvidia.releases import last_cudnn_for
from ortdoctor.providers.wording import fix, sentence

OLDEST_IN_ANY_RELEASE = (3, 7)


def gpu_findings(target: Target, survey: Survey) -> Iterator[Finding]:
    cuda = cuda_facts(target).cuda_major
    # Where CUDA shows none, those that only NVML knows of are still judged.
    gpus = [gpu for gpu in survey.cuda_gpus or survey.gpus if gpu.capability]
    code = [finding for gpu in gpus for finding in _code(target, survey, gpu, default=gpu is gpus[0])]
    hopeless = [finding for finding in code if finding.cause is Cause.GPU_UNSUPPORTED]
    yield from hopeless
    if broken := driver_findings.driver_finding(survey):
        yield broken
    if cuda and survey.driver.cuda and survey.driver.cuda[0] < cuda:
        old = driver_findings.driver_too_old(survey, cuda_release(target), (cuda, 0))
        futile = any(finding.is_error for finding in hopeless)
        yield old.with_page(None).advising("A newer driver alone would not help: see above.") if futile else old
    else:
        yield from (finding for finding in code if finding not in hopeless)
    if survey.driver.state is DriverState.WORKING:
        if not target.foreign and (off_path := driver_findings.off_path_finding(survey)):
            yield off_path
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
    for path, code in cuda_facts(target).gpu_code:
        support, needed = code.support(capability, survey.driver.cuda), code.jit_cuda(capability)
        if support is Support.NONE or (own_jetpack(survey) and lacks_own_code(code, capability)):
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
        finding = Finding(
            Cause.GPU_UNSUPPORTED,
            severity,
            sentence(f"{words.listing(subjects)} {verb} no code that {gpu.name} can run."),
            (
                driver_findings.capability_line(gpu),
                *(_contents(path, code, capability) for path, code in unsupported),
                "a session may still be created; the first run then fails with 'no kernel image is available'",
            ),
        )
        yield _with_remedy(finding, target, capability, unsupported[0][0])
    elif compiled:
        summary = f"The first run on {gpu.name} will be slow, while the driver compiles code for it."
        yield info(Cause.HARMLESS, summary, f"{words.listing(compiled)}: PTX, but not all machine code, for this GPU")


def _subject(target: Target, path: Path) -> str:
    parsed = parse_library_name(path.name)
    if parsed is None:
        return next((wrapper.title for wrapper in target.wrappers if wrapper.add_on == path), cuda_release(target))
    cudnn = cuda_facts(target).cudnn
    exact = cudnn.version if cudnn and parsed[0].startswith("cudnn") else None
    return f"{product_of(parsed[0])} {words.dotted(exact or parsed[1:])}"


def _contents(path: Path, code: GpuCode, capability: Capability) -> str:
    lacking = [module for module in code.modules if not any(target.fits(capability) for target in module)]
    lacking = lacking or list(code.modules)  # On a Jetson, whose rule is stricter.
    targets = " ".join(str(target).partition("@")[0] for target in lacking[0])
    return f"{'' if len(lacking) == len(code.modules) else 'part of '}{path.name} is built only for {targets}"


def _with_remedy(finding: Finding, target: Target, capability: Capability, first: Path) -> Finding:
    if capability < OLDEST_IN_ANY_RELEASE:
        advice = "No release of ONNX Runtime has CUDA code for this GPU, and no driver, CUDA or cuDNN changes that."
        return finding.advising(advice, Action(Command.SETUP, purpose="To use DirectML on Windows, or the CPU"))
    if wrapper := next((wrapper for wrapper in target.wrappers if wrapper.add_on == first), None):
        return finding.advising(f"Use a release of {wrapper.name} that has code for this GPU, or compile it.")
    family = family_of(first.name)
    if family.startswith("cudnn") and (last := last_cudnn_for(capability)):
        return finding.advising("", fix(target, f"use cuDNN {words.dotted(last)}, the last with code for this GPU."))
    by_hand = f"use a release of {product_of(family) or 'ONNX Runtime'} that serves this GPU."
    return finding.advising("", fix(target, by_hand), Action(Command.PLAN, purpose="To have one named"))


def _driver_library(target: Target) -> Iterator[Finding]:
    for load in target.loads_of(CUDA_PART):
        stub = load.state is LoadState.FOUND and load.library and load.library.path.parent.name == "stubs"
        if load.name == "libcuda.so.1" and load.library and stub:
            summary = "The driver works, but this target loads the CUDA Toolkit's stub in its place."
            evidence = f"{load.library.path} is found through {load.via}"
            yield error(Cause.DRIVER_MISSING, summary, evidence, remedy=f"Delete {load.library.path}.")
