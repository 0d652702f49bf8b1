"""What a container or a Jetson changes about advice that is not any one provider's.

Every command loads this module, and few computers are either, so NVIDIA's rules are imported where they are needed.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from ortdoctor import words
from ortdoctor.actions import Command
from ortdoctor.facts.machine import Survey, Vendor
from ortdoctor.facts.strength import best_first
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.providers.containers import Grant, start_lines
from ortdoctor.providers.nvidia.jetpacks import own_jetpack
from ortdoctor.words import lines_to_copy

if TYPE_CHECKING:
    from ortdoctor.facts.target import Target

_OF_NO_KNOWN_CAUSE = (
    Cause.HANG,
    Cause.PROCESS_CRASH,
    Cause.DEVICE_LOST,
    Cause.CUDNN_FAILURE,
    Cause.WRONG_RESULT,
    Cause.SESSION_FAILED,
    Cause.RUN_FAILED,
)
_MESA = lines_to_copy("RUN apt-get update && apt-get install -y libvulkan1 mesa-vulkan-drivers")


def graphics_advice(survey: Survey) -> str | None:
    """How Vulkan gets to the GPU. None where that is by installing the GPU's driver."""
    container, best = survey.container, next(iter(best_first(survey.real_gpus)), None)
    if container is None:
        own = "sudo apt install --reinstall nvidia-l4t-3d-core libvulkan1"
        return f"Vulkan comes with JetPack:{lines_to_copy(own)}" if survey.jetson else None
    if best and best.vendor is Vendor.NVIDIA:
        from ortdoctor.providers.nvidia import container_findings

        return container_findings.vulkan_advice(survey, container)
    if best is None:
        return None
    packages = f"needs Mesa's libraries for Vulkan:{_MESA}"
    if container.has("/dev/dri/render"):
        return f"The image {packages}"
    lines = start_lines(Grant(best.vendor), container.engine)
    return f"Start the container with the GPU:{lines}\nThe image also {packages}"


def with_jetsons_build(finding: Finding, survey: Survey, python: str, abi: str) -> Finding | None:
    """For a Python with the CPU build, on a computer where neither a pack nor a fix has another."""
    if (jetpack := own_jetpack(survey)) is None:
        return None
    from ortdoctor.providers.nvidia.jetson_findings import install_own_build

    return install_own_build(finding, jetpack, partial(words.command, python, "-m", "pip"), abi)


def without_driver_update(finding: Finding, survey: Survey | None) -> Finding:
    """For a GPU's failure with no known cause, which elsewhere is answered with an update of the driver."""
    has_a_cure = any(action.command is Command.SETUP for action in finding.actions)
    if not (survey and survey.jetson) or finding.cause not in _OF_NO_KNOWN_CAUSE or has_a_cure:
        return finding
    advice = (
        "Restart the Jetson, and close other programs: its GPU shares the main memory. If the fault stays, "
        "`sudo apt update && sudo apt upgrade` on it renews JetPack, which brings its driver, CUDA and cuDNN."
    )
    return finding.with_page(None).advising(advice, *finding.actions)


def as_on_this_host(target: Target, survey: Survey, findings: Iterable[Finding]) -> Iterable[Finding]:
    if target.foreign or not (survey.jetson or (survey.container and survey.container.cuda)):
        return findings
    from ortdoctor.providers.nvidia import host_targets

    if jetpack := own_jetpack(survey):
        return host_targets.on_its_jetson(target, survey, jetpack, list(findings))
    return host_targets.in_its_image(target, survey, list(findings))


def fix_refusal(target: Target, survey: Survey, *, for_gpu: bool) -> Finding | None:
    """Why a fix must not install a runtime or its libraries here. `for_gpu` if it was asked to move the target."""
    if target.foreign or (jetpack := own_jetpack(survey)) is None:
        return None
    from ortdoctor.providers.nvidia import host_targets

    if not (for_gpu or host_targets.wants_cuda(target)):
        return None
    summary = "Nothing was installed: on this Jetson, only what is built for its JetPack can use the GPU."
    finding = error(Cause.GPU_NOT_USED, summary)
    return finding if host_targets.wants_cuda(target) else host_targets.with_own_build(finding, target, jetpack)
