"""Whether a pack can work on a machine, and which pack could cure another's failure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ortdoctor import words
from ortdoctor.facts.machine import Device, Survey
from ortdoctor.facts.pack import PackSpec
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.machine.pythons import describe_abi
from ortdoctor.platforms import System
from ortdoctor.providers.nvidia import drivers
from ortdoctor.providers.nvidia.driver_findings import driver_finding, driver_too_old
from ortdoctor.providers.nvidia.fatbin import Support


@dataclass(frozen=True)
class Fit:
    """`gpus` are those that the pack can serve. With an `obstacle` it cannot work here."""

    pack: PackSpec
    gpus: tuple[Device, ...] = ()
    obstacle: Finding | None = None

    @property
    def installable(self) -> bool:
        return not self.obstacle or self.obstacle.cause not in (Cause.PLATFORM_UNSUPPORTED, Cause.PYTHON_ABI)


def fit(pack: PackSpec, survey: Survey, abi: str, only: str | None = None) -> Fit:
    """`only` is the key of the GPU that the user picked."""
    if obstacle := survey.platform.refusal() or _system_obstacle(pack, survey, abi):
        return Fit(pack, obstacle=obstacle)
    if pack.gpu == "none":
        return Fit(pack)
    wanted = [gpu for gpu in survey.real_gpus if only in (None, gpu.key)]
    if pack.gpu == "any":
        adapters = tuple(gpu for gpu in wanted if gpu.adapter is not None)
        return Fit(pack, adapters, None if adapters else _no_adapter(pack, survey))
    if obstacle := driver_finding(survey):
        return Fit(pack, obstacle=obstacle)
    if pack.plugin and survey.wsl:
        return Fit(pack, obstacle=_unseen_in_wsl(pack))
    obstacles = {gpu: gpu_obstacle(pack, gpu, survey) for gpu in wanted if gpu.cuda_index is not None}
    if served := tuple(gpu for gpu, obstacle in obstacles.items() if obstacle is None):
        return Fit(pack, served)
    curable_first = sorted(filter(None, obstacles.values()), key=lambda one: one.cause is not Cause.DRIVER_TOO_OLD)
    not_cuda = error(Cause.GPU_UNSUPPORTED, "The chosen GPU cannot run CUDA.", remedy="Choose another with --gpu.")
    return Fit(pack, obstacle=next(iter(curable_first), not_cuda))


def _system_obstacle(pack: PackSpec, survey: Survey, abi: str) -> Finding | None:
    assert survey.system
    if not (pythons := pack.pythons(survey.system)):
        summary = f"There is no {pack.id} pack for {survey.system.value.title()}."
        return error(Cause.PLATFORM_UNSUPPORTED, summary, remedy="Let `ortdoctor setup` choose a pack.")
    if abi not in pythons:
        versions = words.listing([describe_abi(one).removeprefix("Python ") for one in pythons], "or")
        summary = f"The {pack.id} pack has no build for {describe_abi(abi)}."
        return error(Cause.PYTHON_ABI, summary, remedy=f"Use 64-bit Python {versions}.")
    needed = pack.builds[survey.system].min_glibc if survey.system in pack.builds else None
    if needed and survey.glibc and survey.glibc < drivers.numbers(needed):
        summary = f"The {pack.id} pack needs glibc {needed}, and this system has {words.dotted(survey.glibc)}."
        return error(Cause.SYSTEM_RUNTIME, summary, remedy="Use a newer Linux release, or a container of one.")
    return None


def _no_adapter(pack: PackSpec, survey: Survey) -> Finding:
    api = "Direct3D" if survey.system is System.WINDOWS else "Vulkan"
    seen = [f"{gpu.name} is {'only software' if gpu.software else f'not offered by {api}'}" for gpu in survey.gpus]
    remedy = f"Install the GPU's driver, with {api} support."
    return error(Cause.DRIVER_MISSING, f"No GPU has a {api} driver, which {pack.title} needs.", *seen, remedy=remedy)


def _unseen_in_wsl(pack: PackSpec) -> Finding:
    evidence = "an NVIDIA plugin provider offers only GPUs that ONNX Runtime finds on the PCI bus, and WSL shows none"
    summary = f"{pack.title} cannot see a GPU under WSL."
    return error(Cause.GPU_UNSUPPORTED, summary, evidence, remedy="Let `ortdoctor setup` choose a pack.")


def gpu_obstacle(pack: PackSpec, gpu: Device, survey: Survey) -> Finding | None:
    """Missing code comes first: a driver is called too old only where a newer one would help."""
    assert survey.system and pack.cuda and gpu.capability
    code = pack.gpu_code(survey.system)
    lacking = [
        f"{name} has code for {' | '.join(library.to_text())}"
        for name, library in code.items()
        if library.support(gpu.capability) is Support.NONE
    ]
    if pack.min_capability and gpu.capability < drivers.numbers(pack.min_capability):
        lacking.append(f"it needs compute capability {pack.min_capability} or higher")
    if lacking:
        capability = f"{gpu.name} has compute capability {words.dotted(gpu.capability)}"
        summary = f"The {pack.id} pack has no code that {gpu.name} can run."
        return error(
            Cause.GPU_UNSUPPORTED, summary, capability, *lacking, remedy="Let `ortdoctor setup` choose a pack."
        )
    have = survey.driver.cuda or (0, 0)
    releases = [drivers.first_cuda_for(gpu.capability), *(one.jit_cuda(gpu.capability) for one in code.values())]
    needed = max(filter(None, releases), default=(0, 0))
    if have < needed and needed[0] >= pack.cuda:
        return driver_too_old(survey, f"the {pack.id} pack on {gpu.name}", needed, for_ptx=True)
    if have[0] < pack.cuda:
        return driver_too_old(survey, f"the {pack.id} pack", (pack.cuda, 0))
    return None


def could_cure(candidate: PackSpec, failures: Sequence[tuple[PackSpec, Cause]]) -> bool:
    """Whether `candidate` is worth its download, given the packs that have failed here and why."""
    causes = [cause for _, cause in failures]
    if len(set(causes)) < len(causes) and candidate.gpu == "nvidia":
        return False  # Two packs failed alike, so the pack is not the reason.
    return all(_could_cure(candidate, failed, cause) for failed, cause in failures)


def _could_cure(candidate: PackSpec, failed: PackSpec, cause: Cause) -> bool:
    if cause.passing or cause in FAILS_EVERY_PACK:
        return False
    if candidate.gpu != "nvidia":
        return True  # It reaches the GPU by another road.
    if cause in (Cause.DRIVER_TOO_OLD, Cause.GPU_UNSUPPORTED):
        return (candidate.cuda or 0) < (failed.cuda or 0)
    if cause is Cause.CUDNN_FAILURE:
        return candidate.provider != failed.provider
    return cause in _THE_PACKS_OWN_FAULT


FAILS_EVERY_PACK = (Cause.SYSTEM_RUNTIME, Cause.FILE_ACCESS)
_THE_PACKS_OWN_FAULT = (Cause.PACK_INVALID, Cause.PACKAGE_CONFLICT, Cause.PYTHON_ABI, Cause.PROVIDER_LOAD_FAILED)


def pinned_could_cure(cause: Cause) -> bool:
    """Whether borrowed or superseded libraries can be why a proof failed."""
    of_the_driver = (Cause.DRIVER_MISSING, Cause.DRIVER_MISMATCH, Cause.DRIVER_TOO_OLD)
    return not cause.passing and cause not in (*of_the_driver, *FAILS_EVERY_PACK)
