"""Which faults of a CUDA build a fix leaves as they are. It downloads nothing for a GPU that could not use it."""

from __future__ import annotations

from ortdoctor.facts.machine import Capability, Survey
from ortdoctor.facts.target import LoadPurpose, Target
from ortdoctor.findings import Cause, Component, Finding
from ortdoctor.platforms.loader.process import LoadState
from ortdoctor.providers.nvidia import arm_releases, releases
from ortdoctor.providers.nvidia.conflict_findings import pytorch_for_other_cuda
from ortdoctor.providers.nvidia.facts import cuda_facts
from ortdoctor.providers.nvidia.fatbin import Support
from ortdoctor.providers.nvidia.gpu_findings import OLDEST_IN_ANY_RELEASE
from ortdoctor.providers.nvidia.libraries import is_cuda_library

_OLDEST_GPU = {12: (5, 0), 13: (7, 5)}  # That each CUDA can compile for.
_POSSIBLE_RELEASES = [f"1.{minor}.{patch}" for minor in range(12, 60) for patch in range(5)]
_DRIVER_FIRST = "Mend the driver first, and check again: which libraries will do depends on the GPU and its driver."


def beyond_a_fix(target: Target, survey: Survey, finding: Finding) -> str | None:
    if finding.component not in ("cuda", "cudnn", Component.GPU):
        return None
    facts = cuda_facts(target)
    capability = next((gpu.capability for gpu in survey.cuda_gpus or survey.gpus if gpu.capability), None)
    if capability is None:
        return None if target.foreign or _needs_no_gpu(target, finding) else _DRIVER_FIRST
    if capability < OLDEST_IN_ANY_RELEASE:
        return "No library would let ONNX Runtime use this GPU through CUDA."
    driver = survey.driver.cuda
    if facts.torch and facts.torch.cuda_major and finding == pytorch_for_other_cuda(target):
        return _against_pytorch(target, survey, facts.torch.cuda_major)
    support = facts.provider_code and facts.provider_code.support(capability, driver)
    too_new = bool(driver and facts.cuda_major and driver[0] < facts.cuda_major)
    stays = all(wrapper.bundled or wrapper.accepts(facts.release) for wrapper in target.wrappers)
    if stays and not too_new and support not in (Support.NONE, Support.NEEDS_NEWER_DRIVER):
        return None
    if support is Support.NONE and (advice := arm_releases.left_out(target.platform, capability)):
        return advice
    others = [cuda for cuda in releases.ORT_FOR_CUDA if not driver or cuda <= driver[0]]
    if any(_may_change_to(target, cuda, capability) for cuda in others if capability >= _OLDEST_GPU.get(cuda, (0, 0))):
        return None
    if support is not Support.NONE and (too_new or support is Support.NEEDS_NEWER_DRIVER):
        return _DRIVER_FIRST
    return "The app's author has to allow or supply an ONNX Runtime that this GPU and its driver can run."


def _may_change_to(target: Target, cuda: int, capability: Capability | None = None) -> bool:
    """An environment can be given any release that its packages allow. An app keeps its own."""
    from ortdoctor.facts.requirements import Pins  # Its parser is slow to import.

    if target.python is None or cuda not in releases.ORT_FOR_CUDA:
        return False
    pins = Pins(target)
    allowed = pins.versions("onnxruntime") & pins.versions("onnxruntime-gpu") & releases.ORT_FOR_CUDA[cuda]
    possible = allowed.filter(_POSSIBLE_RELEASES)
    return not all(arm_releases.rules_out(release, target.platform, capability) for release in possible)


def _against_pytorch(target: Target, survey: Survey, cuda: int) -> str | None:
    if survey.driver.cuda and survey.driver.cuda[0] < cuda:
        return f"This driver cannot run PyTorch's CUDA {cuda}. Update it, or install a PyTorch for an older CUDA."
    if _may_change_to(target, cuda):
        return None
    return f"The app keeps its ONNX Runtime, so it needs a PyTorch for CUDA {cuda_facts(target).cuda_major}."


def _needs_no_gpu(target: Target, finding: Finding) -> bool:
    """Libraries that are at hand are put within reach all the same, and what the import needs is downloaded."""
    if finding.cause is not Cause.LIBRARY_MISSING:
        return False
    if finding.component == "cuda" and any(load.failed for load in target.loads_of(LoadPurpose.RUNTIME)):
        return True
    needed = (load for load in target.needed_loads if is_cuda_library(load.name) and not load.optional)
    return all(load.state is not LoadState.MISSING for load in needed)
