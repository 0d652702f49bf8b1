"""What a Jetson or a container's image changes about the findings on a target, and about their cures."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ortdoctor import words
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import Target
from ortdoctor.findings import Cause, Component, Finding, Severity, error
from ortdoctor.platforms import X86_64
from ortdoctor.platforms.loader.process import LoadState
from ortdoctor.providers.nvidia import jetson_findings
from ortdoctor.providers.nvidia.facts import cuda_facts, cuda_release
from ortdoctor.providers.nvidia.images import base_image
from ortdoctor.providers.nvidia.jetpacks import JETPACKS, JetPack, lacks_own_code
from ortdoctor.providers.nvidia.libraries import group_of, is_cuda_library
from ortdoctor.providers.nvidia.releases import ORT_FOR_CUDA
from ortdoctor.providers.wording import installer_command, sentence
from ortdoctor.words import lines_to_copy

_GPU_PROJECT = "onnxruntime-gpu"
_OF_THE_BUILD = (Cause.DRIVER_TOO_OLD, Cause.GPU_UNSUPPORTED, Cause.LIBRARY_MISSING)


def _is_absent(target: Target, finding: Finding) -> bool:
    """Whether the finding is about libraries that are nowhere, rather than out of the loader's reach."""
    if finding.cause is not Cause.LIBRARY_MISSING or not finding.is_error:
        return False
    absent = (load.name for load in target.needed_loads if load.state is LoadState.MISSING and not load.optional)
    return finding.component in {group_of(name) for name in absent if is_cuda_library(name)}


def in_its_image(target: Target, survey: Survey, findings: Sequence[Finding]) -> Iterator[Finding]:
    """A fix lasts only as long as its container, so the Dockerfile's lines come first."""
    image, cuda = survey.container and survey.container.cuda, cuda_facts(target).cuda_major
    supported = survey.driver.cuda
    for finding in findings:
        if not (image and cuda):
            yield finding
        elif finding.cause is Cause.DRIVER_TOO_OLD and supported and supported[0] < cuda and not survey.jetson:
            lines = _for_cuda(target, survey, supported[0], image[0])
            yield finding.advising(f"{finding.advice} Or keep to CUDA {supported[0]}:{lines}") if lines else finding
        elif _is_absent(target, finding):
            yield _with_other_image(target, survey, finding, image, cuda)
        else:
            yield finding


def _for_cuda(target: Target, survey: Survey, cuda: int, image: int) -> str | None:
    """The Dockerfile's lines that give an environment the ONNX Runtime for that CUDA."""
    base = "" if cuda == image else base_image(survey, cuda)
    # For Arm, the index has no release for an older CUDA.
    is_published = cuda == max(ORT_FOR_CUDA) or (cuda in ORT_FOR_CUDA and target.platform.architecture == X86_64)
    if base is None or not (target.python and is_published):
        return None
    return base + lines_to_copy(f"RUN pip install {shlex.quote(f'{_GPU_PROJECT}{ORT_FOR_CUDA[cuda]}')}")


def _with_other_image(target: Target, survey: Survey, finding: Finding, image: tuple[int, int], cuda: int) -> Finding:
    supported, cudnn, ways = survey.driver.cuda, cuda_facts(target).cudnn_major, []
    if base := base_image(survey, cuda, cudnn):
        ways.append(f"Build on an image that has CUDA {cuda} and cuDNN:{base}")
    image_runs = image[0] != cuda and not (supported and supported[0] < image[0])
    if image_runs and finding.component == "cuda" and (release := _for_cuda(target, survey, image[0], image[0])):
        ways.append(f"{'Or keep' if ways else 'Keep'} the image, with an ONNX Runtime for its CUDA:{release}")
    if not ways:
        return finding
    actions = (replace(action, purpose="Or, for this container alone", by_hand="") for action in finding.actions)
    seen = f"this container's image is for CUDA {words.dotted(image)}"
    return finding.with_evidence(seen).advising("\n".join(ways), *actions)


def on_its_jetson(target: Target, survey: Survey, jetpack: JetPack, findings: Sequence[Finding]) -> Iterator[Finding]:
    faulty = any(finding.cause in _OF_THE_BUILD and finding.is_error for finding in findings)
    wrong = _wrong_build(target, survey, jetpack) if faulty else None
    if wrong:
        yield with_own_build(wrong, target, jetpack)
    for finding in findings:
        if wrong and finding.cause in _OF_THE_BUILD and finding.severity is not Severity.INFO:
            yield finding.with_page(None).advising(jetson_findings.use_own_build(jetpack))
        elif _is_absent(target, finding):
            yield finding.advising(jetson_findings.get_libraries(survey))
        elif finding.cause is Cause.GPU_UNSUPPORTED:
            yield finding.advising(_without_wheels(target, survey))
        elif _needs_new_files(target, finding):
            yield with_own_build(finding, target, jetpack)
        else:
            yield finding


def wants_cuda(target: Target) -> bool:
    names = {package.distribution.name for package in target.ort_packages}
    return _GPU_PROJECT in names or cuda_facts(target).library is not None


def _needs_new_files(target: Target, finding: Finding) -> bool:
    """Whether its cure is to install a GPU build. The index's, which other advice would lead to, is no use here."""
    build, python = target.build, target.python
    if finding.cause is Cause.GPU_NOT_USED:
        return not wants_cuda(target)
    if finding.cause is Cause.PYTHON_ABI:
        return wants_cuda(target) and bool(build and python and build.abi and python.abi and build.abi != python.abi)
    is_about_files = finding.cause in (Cause.PACKAGE_CONFLICT, Cause.LIBRARY_MISSING) and bool(finding.actions)
    return is_about_files and finding.component == Component.RUNTIME and (wants_cuda(target) or build is None)


def with_own_build(finding: Finding, target: Target, jetpack: JetPack) -> Finding:
    if target.python is None:
        advice = f"The app needs an ONNX Runtime that was compiled for JetPack {jetpack.name}."
        return finding.with_page(None).advising(f"{advice} Its author has to supply one.")
    pip = partial(installer_command, target)
    return jetson_findings.install_own_build(finding, jetpack, pip, target.python.abi)


def _wrong_build(target: Target, survey: Survey, jetpack: JetPack) -> Finding | None:
    facts, name = cuda_facts(target), f"JetPack {jetpack.name}"
    capability = survey.jetson and survey.jetson.capability
    needs = facts.cuda_major, facts.cudnn_major or jetpack.cudnn
    if facts.cuda_major and needs != (jetpack.cuda[0], jetpack.cudnn):
        evidence = [
            f"it needs CUDA {facts.cuda_major}" + (f" and cuDNN {facts.cudnn_major}" if facts.cudnn_major else ""),
            f"{name} has CUDA {words.dotted(jetpack.cuda)} and cuDNN {jetpack.cudnn}",
        ]
        suited = [other.name for other in JETPACKS if (other.cuda[0], other.cudnn) == needs]
        evidence += [f"JetPack {other} has what it needs" for other in suited[:1]]
    elif facts.provider_code and capability and lacks_own_code(facts.provider_code, capability):
        evidence = [f"it has no code for compute capability {words.dotted(capability)}"]
    else:
        return None
    return error(Cause.PACKAGE_CONFLICT, sentence(f"{cuda_release(target)} is not built for {name}."), *evidence)


def _without_wheels(target: Target, survey: Survey) -> str:
    """The build is the right one, so a library that it loads is one for Arm servers."""
    wheels = [found.name for found in target.distributions if found.name.startswith(("nvidia-cublas", "nvidia-cudnn"))]
    if not wheels:
        return jetson_findings.get_libraries(survey)
    removal = lines_to_copy(installer_command(target, "uninstall", *wheels))
    return f"NVIDIA's wheels are for Arm servers. Remove them, so that JetPack's own libraries are loaded:{removal}"
