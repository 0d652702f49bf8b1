"""A machine that is described rather than surveyed, for `plan` and for exporting a pack to another system."""

from __future__ import annotations

import re
from dataclasses import replace

from ortdoctor.errors import InputError
from ortdoctor.facts.machine import Device, Driver, DriverState, Survey, Vendor
from ortdoctor.platforms import System, platform_of_system
from ortdoctor.providers.nvidia import drivers

_NEWEST_CUDA = (99, 0)


def describe(here: Survey, capability: str | None, driver: str | None, system: System | None) -> Survey:
    """`here` with what was given in its place. A GPU given without a driver has the newest."""
    survey = here
    if system and system is not here.system:
        survey = replace(here, platform=platform_of_system(system))
    if capability is None and driver is None:
        return survey
    gpus = here.cuda_gpus
    if capability is not None:
        if not (match := re.fullmatch(r"([1-9]\d?)\.(\d)", capability.strip(), re.ASCII)):
            raise InputError(f"{capability!r} is not a compute capability. Give one such as 8.6.")
        # Windows' driver always brings Direct3D. Whether a Linux machine has Vulkan cannot be told from afar.
        adapter = 0 if survey.system is System.WINDOWS else None
        pair = (int(match[1]), int(match[2]))
        gpus = (Device("the described GPU", Vendor.NVIDIA, capability=pair, cuda_index=0, adapter=adapter),)
    if not gpus:
        raise InputError("This computer has no NVIDIA GPU to go with that driver. Describe one with --gpu-cc.")
    if driver is not None and not re.fullmatch(r"\d{3,4}(\.\d{1,3}){0,2}", driver.strip(), re.ASCII):
        raise InputError(f"{driver!r} is not an NVIDIA driver version. Give one such as 535.183.")
    cuda = drivers.cuda_of_driver(driver, survey.system) if driver else _NEWEST_CUDA
    described = Driver(DriverState.WORKING, driver and driver.strip(), cuda)
    return replace(survey, gpus=gpus, driver=described, wsl=False, container=False, visible_devices=None)
