"""A Jetson's driver, CUDA and cuDNN come with its JetPack, and up to JetPack 6 so must its ONNX Runtime."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ortdoctor import words
from ortdoctor.facts.machine import DriverState, Survey
from ortdoctor.findings import Cause, Finding, Severity, error, warning
from ortdoctor.providers.nvidia import jetpacks
from ortdoctor.providers.nvidia.jetpacks import INSTALL_LIBRARIES, JETPACK_PAGE, JETSON_ZOO, JetPack
from ortdoctor.words import lines_to_copy

_PIP = partial(words.command, "pip")
_RESTORE_DRIVER = "sudo apt install --reinstall nvidia-l4t-core nvidia-l4t-cuda"
_OWN_DRIVER = (
    "Remove any nvidia-driver or libnvidia-compute package: those are for other computers. "
    f"Then restore JetPack's own, and restart:{lines_to_copy(_RESTORE_DRIVER)}"
)
_JOIN_GROUPS = "Join the group of its device files, and log in again:" + lines_to_copy("sudo usermod -aG video $USER")
_RESTART = f"Restart the Jetson. If the fault stays, its driver may be damaged. {_OWN_DRIVER}"
_DRIVER_FAULTS = {
    DriverState.ABSENT: ("This Jetson lacks JetPack's driver library.", _OWN_DRIVER),
    DriverState.NO_CUDA_LIBRARY: ("This Jetson lacks JetPack's driver library.", _OWN_DRIVER),
    DriverState.NOT_LOADED: ("The driver finds no GPU on this Jetson.", _RESTART),
    DriverState.FAILED: ("This Jetson's driver fails to start.", _RESTART),
    DriverState.MISMATCH: ("The driver library does not match this Jetson's kernel.", _OWN_DRIVER),
    DriverState.NO_PERMISSION: ("Your user is not allowed to use this Jetson's GPU.", _JOIN_GROUPS),
}


def driver_fault(survey: Survey) -> Finding | None:
    if survey.driver.state not in _DRIVER_FAULTS:
        return None
    summary, remedy = _DRIVER_FAULTS[survey.driver.state]
    cause = Cause.DRIVER_MISMATCH if survey.driver.state is DriverState.MISMATCH else Cause.DRIVER_MISSING
    return error(cause, summary, remedy=remedy)


def on_the_jetson(survey: Survey) -> str:
    """In place of other advice on a driver that has answered the survey, and then failed a program."""
    where = "This is to be done outside the container. " if survey.container else ""
    return f"{where}{_RESTART}"


def too_old(survey: Survey, subject: str, release: str, supported: str) -> Finding:
    evidence = f"its driver supports up to {supported}", f"{subject} needs a driver for CUDA {release}"
    finding = error(Cause.DRIVER_TOO_OLD, f"This Jetson's JetPack is too old for {subject}.", *evidence)
    if jetpack := jetpacks.own_jetpack(survey):
        return finding.advising(use_own_build(jetpack))
    return finding.advising("Its driver comes with JetPack: move to a later release of that.").with_page(JETPACK_PAGE)


def use_own_build(jetpack: JetPack) -> str:
    return f"Use the onnxruntime-gpu that is built for JetPack {jetpack.name}, from {jetpack.builds_url}"


def install_own_build(
    finding: Finding, jetpack: JetPack, pip: Callable[..., str] = _PIP, abi: str | None = None
) -> Finding:
    """With the whole way to that build for its remedy. `pip` words a command for the Python that has this `abi`."""
    needs = f"CUDA {words.dotted(jetpack.cuda)}, cuDNN {jetpack.cudnn} and Python {jetpack.python}"
    lead = f"JetPack {jetpack.name} needs the onnxruntime-gpu that is built for it, with {needs}."
    if abi and abi != f"cp{jetpack.python.replace('.', '')}":
        lead, pip = f"{lead} Make this environment anew with that Python.", _PIP
    removal = pip("uninstall", "onnxruntime", "onnxruntime-gpu")
    if jetpack.package_index:
        lines = lines_to_copy(removal, pip("install", "onnxruntime-gpu", "--index-url", jetpack.package_index))
        return finding.with_page(None).advising(f"{lead} Jetson AI Lab publishes it:{lines}")
    lines = lines_to_copy(removal, pip("install", "WHEEL", "numpy<2"))
    return finding.advising(f"{lead} Download that wheel from the Jetson Zoo, then:{lines}").with_page(JETSON_ZOO)


def no_pack(survey: Survey) -> Finding | None:
    if (jetpack := jetpacks.own_jetpack(survey)) is None:
        return None
    summary = f"There is no CUDA pack for a Jetson with JetPack {jetpack.name}."
    evidence = "the packs for Arm are built for the CUDA 13 of JetPack 7, and of Arm servers"
    finding = warning(Cause.PLATFORM_UNSUPPORTED, summary, evidence)
    return install_own_build(finding, jetpack)


def if_its_jetpack_is_older(survey: Survey) -> Finding | None:
    """For an Orin that was described without its driver. Most have JetPack 6."""
    jetson = survey.jetson
    if not (jetson and jetpacks.is_orin(survey)) or jetson.l4t or survey.driver.version:
        return None
    older = no_pack(replace(survey, jetson=replace(jetson, jetpack="6")))
    summary = "This plan is for an Orin with JetPack 7. With JetPack 6 or older there is no CUDA pack."
    return older and replace(older, severity=Severity.INFO, summary=summary)


def get_libraries(survey: Survey) -> str:
    """From JetPack 5 on, the host's CUDA is not passed into a container."""
    jetpack = jetpacks.own_jetpack(survey)
    if survey.container and jetpack:
        return f"Build on the image that has JetPack's CUDA and cuDNN:{lines_to_copy(f'FROM {jetpack.image}')}"
    if survey.container:
        return "Build on an image that NVIDIA has made for this JetPack, with its CUDA and cuDNN."
    return f"Install JetPack's own CUDA and cuDNN:{lines_to_copy(INSTALL_LIBRARIES)}"


def wheels_lack_code(survey: Survey) -> Finding:
    summary = "The cuBLAS and cuDNN that a pack downloads are not built for Orin, and JetPack's own were not found."
    evidence = "they have code for compute capability 8.0 and not for 8.7; only the proof can tell whether that runs"
    return warning(Cause.LIBRARY_MISSING, summary, evidence, remedy=get_libraries(survey), component="cuda")
