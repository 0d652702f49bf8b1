"""NVIDIA's part of a survey: what its driver answered, or what the user described in its place."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import Any

from ortdoctor import words
from ortdoctor.children import HelperRun
from ortdoctor.errors import InputError
from ortdoctor.facts.machine import Device, Driver, DriverState, Survey, Vendor
from ortdoctor.platforms import ARM64, X86_64, System, platform_of_system
from ortdoctor.providers.nvidia import drivers, jetpacks
from ortdoctor.providers.nvidia.jetson_survey import described_jetson, with_jetson
from ortdoctor.providers.nvidia.surroundings import with_settings, with_surroundings
from ortdoctor.standalone.providers.mounted_driver import off_path_folder

_NEWEST_CUDA = (99, 0)
# The GPUs that NVIDIA makes only as part of an Arm processor. CUDA 12 numbers Thor 10.1.
_JETSONS = {words.dotted(chip.capability): chip.name for chip in jetpacks.CHIPS} | {"10.1": "Thor"}
_DGX_SPARK = "12.1"
_CUDA_STATES = {
    34: DriverState.STUB,
    100: DriverState.NOT_LOADED,
    802: DriverState.NO_FABRIC,
    803: DriverState.MISMATCH,
    804: DriverState.MISMATCH,
}
_NVML_STATES = {4: DriverState.NO_PERMISSION, 9: DriverState.NOT_LOADED, 18: DriverState.MISMATCH}


def with_driver(survey: Survey, run: HelperRun) -> Survey:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    driver = replace(read_driver(run, visible), off_path=off_path_folder())
    driver = with_surroundings(driver, (run.last("cuda") or {}).get("path"))
    survey = replace(survey, gpus=(*_nvidia_gpus(run), *survey.gpus), driver=driver, visible_devices=visible)
    return with_jetson(replace(survey, container=survey.container and with_settings(survey.container)))


def read_driver(run: HelperRun, visible_devices: str | None) -> Driver:
    nvml, cuda = run.last("nvml") or {}, run.last("cuda")
    version = nvml.get("version")
    if cuda is None:
        ending = "did not answer in time" if run.status is None else f"ended the helper with status {run.status}"
        last_lines = run.output.splitlines()[-2:]
        if run.last("asking-driver") and not run.last("driver-returned"):
            return Driver(DriverState.FAILED, version, None, (f"NVIDIA's driver {ending}", *last_lines))
        return Driver(DriverState.UNKNOWN, version, None, (f"the helper's status was {run.status}", *last_lines))
    if "broken" in cuda:
        return Driver(DriverState.FAILED, version, None, (cuda["broken"],))
    if "absent" in cuda:
        state = DriverState.NO_CUDA_LIBRARY if nvml.get("gpus") else DriverState.ABSENT
        return Driver(state, version, None, (f"the driver's CUDA library: {cuda['absent']}",))
    newest = (cuda["version"] // 1000, cuda["version"] % 1000 // 10) if cuda["version"] else None
    if cuda["gpus"]:
        return Driver(DriverState.WORKING, version, newest)
    evidence = [f"cuInit in {cuda['path'] or 'the driver'} returned {cuda['status']}"]
    if nvml.get("status"):
        evidence.append(f"nvmlInit returned {nvml['status']}")
    state = _CUDA_STATES.get(cuda["status"] or 100, DriverState.FAILED)
    if state is not DriverState.STUB:
        state = _NVML_STATES.get(nvml.get("status", 0), state)
    shown_to_nvml_alone = nvml.get("gpus", []) if cuda["status"] in (0, 100, 101) else []
    # With MIG on, a variable that is set may name an instance that is gone, or hide those that there are.
    if shown_to_nvml_alone and visible_devices is None and all(gpu["mig"] for gpu in shown_to_nvml_alone):
        state = DriverState.NO_MIG_INSTANCE
        evidence.append("NVML says that MIG mode is on")
    elif shown_to_nvml_alone and visible_devices is not None:
        state = DriverState.HIDDEN
        evidence.append(f"CUDA_VISIBLE_DEVICES={visible_devices!r}")
    return Driver(state, version, newest, tuple(evidence))


def _nvidia_gpus(run: HelperRun) -> list[Device]:
    """Those that CUDA shows, in its order, then those that only NVML knows of."""

    def gpu(answer: dict[str, Any], cuda_index: int | None) -> Device:
        capability = (answer["capability"][0], answer["capability"][1]) if answer["capability"] else None
        device = Device(answer["name"], Vendor.NVIDIA, answer["memory"], capability, answer["uuid"], cuda_index)
        return replace(device, integrated=answer.get("integrated"), speed=answer.get("speed"))

    shown = [gpu(answer, index) for index, answer in enumerate((run.last("cuda") or {}).get("gpus", []))]
    known = [gpu(answer, None) for answer in (run.last("nvml") or {}).get("gpus", [])]
    hidden = [other for other in known if all(other.uuid != seen.uuid for seen in shown)]
    return shown + hidden[: max(0, len(known) - len(shown))]  # A MIG slice has a UUID of its own.


def with_described(survey: Survey, capability: str | None, driver: str | None) -> Survey:
    """A GPU given without a driver has the newest."""
    gpus = survey.cuda_gpus
    if capability is not None:
        if not (match := re.fullmatch(r"([1-9]\d?)\.(\d)", capability.strip(), re.ASCII)):
            raise InputError(f"{capability!r} is not a compute capability. Give one such as 8.6.")
        # Whether a Linux machine has Vulkan cannot be told from afar.
        adapter = 0 if survey.platform.drivers_bring_graphics_api else None
        pair = (int(match[1]), int(match[2]))
        gpus = (Device("the described GPU", Vendor.NVIDIA, capability=pair, cuda_index=0, adapter=adapter),)
    if not gpus:
        raise InputError("This computer has no NVIDIA GPU to go with that driver. Describe one with --gpu-cc.")
    if driver is not None and not re.fullmatch(r"\d{3,4}(\.\d{1,3}){0,2}", driver.strip(), re.ASCII):
        raise InputError(f"{driver!r} is not an NVIDIA driver version. Give one such as 535.183.")
    cuda = drivers.cuda_of_driver(driver.strip(), survey.platform.system) if driver else _NEWEST_CUDA
    cuda = jetpacks.cuda_of_driver((driver or "").strip()) or cuda
    described = Survey(survey.platform, gpus, Driver(DriverState.WORKING, driver and driver.strip(), cuda))
    return replace(described, jetson=described_jetson(described))


def architecture_with(capability: str, system: System | None, named: str | None) -> str | None:
    """DGX Spark's GPU comes in other computers too, so what the user says of those stands."""
    capability = capability.strip()
    runs_on_arm = system is None or platform_of_system(system, ARM64).has_packs
    if capability == _DGX_SPARK and runs_on_arm:
        return named or ARM64
    if capability not in _JETSONS:
        return named
    if named == X86_64 or not runs_on_arm:
        jetson = f"a Jetson {_JETSONS[capability]}"
        raise InputError(f"Compute capability {capability} is that of {jetson}, which runs only Linux on aarch64.")
    return ARM64
