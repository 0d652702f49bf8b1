"""Findings about the machine itself: its platform, and why CUDA cannot use its GPU."""

from __future__ import annotations

from ortdoctor import words
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.host import drivers
from ortdoctor.host.facts import DriverState, Survey, System, Vendor

_ON_WINDOWS = "the NVIDIA driver in Windows itself, never a Linux driver inside WSL"


def platform_finding(survey: Survey) -> Finding | None:
    if survey.system is System.WINDOWS or (survey.system is System.LINUX and survey.glibc):
        return None
    return error(
        Cause.PLATFORM_UNSUPPORTED,
        "There is no pack for this system yet.",
        f"this Python is for {survey.platform}" + (", without glibc" if survey.system else ""),
        remedy="Packs are for 64-bit Windows and glibc Linux on x86-64. Elsewhere, install onnxruntime with pip.",
    )


def has_nvidia(survey: Survey) -> bool:
    """Whether anything suggests an NVIDIA GPU: the GPU itself, or its driver."""
    return survey.driver.state is not DriverState.ABSENT or any(gpu.vendor is Vendor.NVIDIA for gpu in survey.gpus)


def driver_finding(survey: Survey) -> Finding | None:
    """Why no CUDA program can run here; None if the driver works."""
    state = survey.driver.state
    if state is DriverState.WORKING:
        return None
    cause = {DriverState.MISMATCH: Cause.DRIVER_MISMATCH}.get(state, Cause.DRIVER_MISSING)
    summary, remedy = _absent(survey) if state is DriverState.ABSENT else _FAULTS[state]
    if survey.wsl and state in (DriverState.NOT_LOADED, DriverState.MISMATCH, DriverState.FAILED):
        remedy = f"Update {_ON_WINDOWS}; remove any that is installed there, then run `wsl --shutdown`."
    elif survey.system is System.WINDOWS and state in (DriverState.NOT_LOADED, DriverState.FAILED):
        remedy = "Restart, and check in Device Manager that the GPU is enabled. If that fails, reinstall its driver."
    seen = [f"found {gpu.name}" for gpu in survey.real_gpus] or ["no GPU of any maker was found"]
    return error(cause, summary, *survey.driver.evidence, *seen, remedy=remedy)


_FAULTS = {
    DriverState.NOT_LOADED: (
        "NVIDIA's driver is installed, but it is not running or finds no GPU.",
        "Restart the computer. If that fails, reinstall the driver; with Secure Boot its module must be signed.",
    ),
    DriverState.MISMATCH: (
        "NVIDIA's driver library does not match the driver that is running.",
        "Restart the computer: this follows a driver update. If it stays, reinstall the driver.",
    ),
    DriverState.STUB: (
        "The CUDA Toolkit's stub library is being loaded in place of NVIDIA's driver.",
        "Take the Toolkit's `stubs` folder off LD_LIBRARY_PATH.",
    ),
    DriverState.HIDDEN: (
        "CUDA_VISIBLE_DEVICES hides every GPU.",
        "Remove that variable, or set it to the number of a GPU, such as 0.",
    ),
    DriverState.NO_PERMISSION: (
        "Your user is not allowed to use the NVIDIA GPU.",
        "Ask for access to /dev/nvidia*, usually through the `video` group, and log in again.",
    ),
    DriverState.FAILED: (
        "NVIDIA's driver is installed, but fails to start.",
        "Restart the computer; after a suspend, reloading nvidia_uvm is enough. If it stays, reinstall the driver.",
    ),
}


def _absent(survey: Survey) -> tuple[str, str]:
    if survey.container:
        remedy = "If the host has an NVIDIA GPU, install the NVIDIA Container Toolkit there and use `--gpus all`."
        return "No NVIDIA GPU or driver was passed into this container.", remedy
    if survey.wsl:
        return "WSL has no NVIDIA driver from Windows.", f"If there is an NVIDIA GPU, install or update {_ON_WINDOWS}."
    if has_nvidia(survey):
        return "There is an NVIDIA GPU, but NVIDIA's driver is not installed.", "Install it, then restart the computer."
    remedy = "If this computer has an NVIDIA GPU, install its driver and restart."
    return "No NVIDIA GPU or driver was found.", remedy


def driver_too_old(survey: Survey, subject: str, cuda: tuple[int, int], *, for_ptx: bool = False) -> Finding:
    """`subject` needs CUDA's major version `cuda[0]`, or with `for_ptx` a driver from that very release on."""
    if for_ptx:
        needed, release = drivers.driver_for_release(cuda, survey.system), words.dotted(cuda)
    else:
        needed, release = drivers.driver_for_major(cuda[0], survey.system), str(cuda[0])
    supported = f"CUDA {words.dotted(survey.driver.cuda)}" if survey.driver.cuda else "an older CUDA"
    target = f"{needed} or later" if needed else f"one that supports CUDA {release}"
    return error(
        Cause.DRIVER_TOO_OLD,
        f"The NVIDIA driver is too old for {subject}.",
        f"driver {survey.driver.version or '(version unknown)'} supports up to {supported}",
        f"{subject} needs a driver for CUDA {release}",
        remedy=f"Update {_ON_WINDOWS if survey.wsl else 'the NVIDIA driver'} to {target}.",
    )
