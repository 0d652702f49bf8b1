"""Why CUDA cannot use this machine's GPU."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor import words
from ortdoctor.facts.machine import Device, DriverState, Survey, Vendor
from ortdoctor.findings import Cause, Finding, Severity, error
from ortdoctor.platforms import System
from ortdoctor.providers.nvidia import container_findings, drivers, jetson_findings
from ortdoctor.providers.pages import driver_page_here

_ON_WINDOWS = "the NVIDIA driver in Windows itself, never a Linux driver inside WSL"


def has_nvidia(survey: Survey) -> bool:
    """Whether anything suggests an NVIDIA GPU: the GPU itself, or its driver."""
    installed = survey.driver.state not in (DriverState.ABSENT, DriverState.UNKNOWN)
    passed_in = survey.container is not None and survey.container.has("/dev/nvidia")
    return installed or passed_in or any(gpu.vendor is Vendor.NVIDIA for gpu in survey.gpus)


def driver_finding(survey: Survey) -> Finding | None:
    """Why no CUDA program can run here; None if the driver works."""
    state = survey.driver.state
    if state is DriverState.WORKING:
        return None
    seen = [f"found {gpu.name}" for gpu in survey.real_gpus] or ["no GPU of any maker was found"]
    return (_in_its_surroundings(survey) or _on_its_own(survey)).with_evidence(*survey.driver.evidence, *seen)


def _in_its_surroundings(survey: Survey) -> Finding | None:
    driver, container = survey.driver, survey.container
    # With no GPU to be found, an image's own library is all that there is, and hides nothing.
    reached = driver.state is DriverState.MISMATCH or not container or container_findings.has_gpu(survey, container)
    if driver.rival and reached and driver.state in _MAY_BE_A_RIVALS:
        return container_findings.rival_finding(survey, driver.rival)
    if container:
        return container_findings.driver_fault(survey, container)
    return jetson_findings.driver_fault(survey) if survey.jetson else None


def _on_its_own(survey: Survey) -> Finding:
    state = survey.driver.state
    cause = _CAUSES.get(state, Cause.DRIVER_MISSING)
    if state is DriverState.ABSENT:
        summary, remedy = _absent(survey)
    elif state is DriverState.NO_CUDA_LIBRARY:
        summary, remedy = "NVIDIA's driver is running, but its CUDA library is missing.", _get_cuda_library(survey)
    else:
        summary, remedy = _FAULTS[state]
    if survey.container:
        rival = survey.driver.rival if state is DriverState.STUB else None
        cure = container_findings.without_rival(survey, rival) if rival else container_findings.on_the_host(survey)
        return error(cause, summary, remedy=cure or remedy)
    if survey.wsl and state in _MAY_BE_A_RIVALS:
        remedy = f"Update {_ON_WINDOWS}; remove any that is installed there, then run `wsl --shutdown`."
    elif state in (DriverState.NOT_LOADED, DriverState.FAILED):
        remedy = _GET_IT_RUNNING.get(survey.platform.system, remedy)
    page = None if state in _NOT_CURED_BY_INSTALLING else driver_page_here(survey, Vendor.NVIDIA)
    return error(cause, summary, remedy=remedy, page=page)


def remarks(survey: Survey) -> Iterator[Finding]:
    """What is amiss around a driver that works. A pack is not troubled by it, and other programs may be."""
    if survey.driver.state is DriverState.WORKING:
        if off_path := off_path_finding(survey):
            yield off_path.at_most(Severity.WARNING)
        yield from container_findings.remarks(survey)


def off_path_finding(survey: Survey) -> Finding | None:
    """ortdoctor shows its own helpers a mounted driver. A program that is started without it finds none."""
    folder = survey.driver.off_path
    if folder is None:
        return None
    remedy = f"Add {folder} to LD_LIBRARY_PATH before the program starts"
    if container := survey.container:
        remedy += ":" + container_findings.search_path_lines(survey, container, [*container.search_path, folder])
    return error(
        Cause.DRIVER_MISSING,
        "NVIDIA's driver is in a folder where programs do not look for it.",
        f"{folder} is neither on LD_LIBRARY_PATH nor in the loader's cache",
        remedy=remedy if container else f"{remedy}.",
    )


_MAY_BE_A_RIVALS = (DriverState.NOT_LOADED, DriverState.MISMATCH, DriverState.FAILED)
_GET_IT_RUNNING: dict[System | None, str] = {
    System.WINDOWS: "Restart, and check in Device Manager that the GPU is enabled. If that fails, reinstall its driver."
}
_GET_CUDA_LIBRARY: dict[System | None, str] = {
    System.WINDOWS: "Install NVIDIA's driver again, which restores nvcuda.dll.",
    System.LINUX: "Install the package that holds libcuda.so.1, in the driver's version: libcuda1 on Debian, "
    "libnvidia-compute on Ubuntu, nvidia-driver-cuda-libs on Red Hat, xorg-x11-drv-nvidia-cuda-libs on Fedora.",
}
_NOT_CURED_BY_INSTALLING = (
    DriverState.STUB,
    DriverState.HIDDEN,
    DriverState.NO_PERMISSION,
    DriverState.NO_MIG_INSTANCE,
    DriverState.UNKNOWN,
)
_HOW_TO_INSTALL: dict[System | None, str] = {
    System.LINUX: " Your distribution's own package is best: on Ubuntu, it is under Additional Drivers."
}
_CAUSES = {
    DriverState.MISMATCH: Cause.DRIVER_MISMATCH,
    DriverState.NO_FABRIC: Cause.DRIVER_MISMATCH,
    DriverState.UNKNOWN: Cause.NOT_CHECKED,
}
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
    DriverState.NO_FABRIC: (
        "NVIDIA's driver is waiting for the fabric manager, which GPUs joined by NVSwitch need.",
        "On the host, install nvidia-fabricmanager of exactly the driver's version, and start that service.",
    ),
    DriverState.NO_MIG_INSTANCE: (
        "The GPU is in MIG mode, and has no instance that CUDA could use.",
        "As root, create one with `nvidia-smi mig -cgi 0 -C`, or turn MIG off with `nvidia-smi -mig 0`.",
    ),
    DriverState.UNKNOWN: (
        "Our own helper failed, so nothing is known of NVIDIA's driver.",
        "Let this program start other processes, if a virus scanner or a limit stops them. Otherwise this is a bug.",
    ),
    DriverState.FAILED: (
        "NVIDIA's driver is installed, but fails to start.",
        "Restart the computer; after a suspend, reloading nvidia_uvm is enough. If it stays, reinstall the driver.",
    ),
}


def _get_cuda_library(survey: Survey) -> str:
    if survey.wsl:
        return f"Update {_ON_WINDOWS}, then run `wsl --shutdown`."
    return _GET_CUDA_LIBRARY.get(survey.platform.system, "Install NVIDIA's driver again.")


def _absent(survey: Survey) -> tuple[str, str]:
    if survey.wsl:
        return "WSL has no NVIDIA driver from Windows.", f"If there is an NVIDIA GPU, install or update {_ON_WINDOWS}."
    if has_nvidia(survey):
        remedy = "Install it, then restart the computer." + _HOW_TO_INSTALL.get(survey.platform.system, "")
        return "There is an NVIDIA GPU, but NVIDIA's driver is not installed.", remedy
    remedy = "If this computer has an NVIDIA GPU, install its driver and restart."
    return "No NVIDIA GPU or driver was found.", remedy


def driver_too_old(survey: Survey, subject: str, cuda: tuple[int, int], *, for_ptx: bool = False) -> Finding:
    """`subject` needs CUDA's major version `cuda[0]`, or with `for_ptx` a driver from that very release on."""
    if for_ptx:
        needed, release = drivers.driver_for_release(cuda, survey.platform.system), words.dotted(cuda)
    else:
        needed, release = drivers.driver_for_major(cuda[0], survey.platform.system), str(cuda[0])
    supported = f"CUDA {words.dotted(survey.driver.cuda)}" if survey.driver.cuda else "an older CUDA"
    if survey.jetson:
        return jetson_findings.too_old(survey, subject, release, supported)
    rival, own = survey.driver.rival, drivers.cuda_of_driver(survey.driver.version or "", survey.platform.system)
    if rival and own and own >= cuda:
        return container_findings.rival_finding(survey, rival).with_evidence(f"{subject} needs CUDA {release}")
    target = f"{needed} or later" if needed else f"one that supports CUDA {release}"
    remedy = f"Update the NVIDIA driver to {target}.{_HOW_TO_INSTALL.get(survey.platform.system, '')}"
    if survey.wsl:
        remedy = f"Update {_ON_WINDOWS}, to {target}."
    elif survey.container:
        remedy = f"Update the NVIDIA driver to {target}, on the container's host."
    return error(
        Cause.DRIVER_TOO_OLD,
        f"The NVIDIA driver is too old for {subject}.",
        f"driver {survey.driver.version or '(version unknown)'} supports up to {supported}",
        f"{subject} needs a driver for CUDA {release}",
        remedy=remedy,
        page=driver_page_here(survey, Vendor.NVIDIA),
    )


def capability_line(gpu: Device) -> str:
    return f"{gpu.name} has compute capability {words.dotted(gpu.capability or ())}"
