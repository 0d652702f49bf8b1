"""Surveys this machine. Drivers are asked in helper processes, since a broken one can crash or hang its caller."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ortdoctor.children import HelperRun, run_helper
from ortdoctor.facts.machine import Device, Driver, DriverState, Survey, Vendor
from ortdoctor.platforms import this_platform
from ortdoctor.progress import Progress
from ortdoctor.standalone.adapters import identities
from ortdoctor.standalone.mounted_driver import off_path_folder

_TIMEOUT = 30.0
_VENDORS = {0x10DE: Vendor.NVIDIA, 0x1002: Vendor.AMD, 0x1022: Vendor.AMD, 0x8086: Vendor.INTEL}
_MAKERS = {Vendor.NVIDIA: "NVIDIA", Vendor.AMD: "AMD", Vendor.INTEL: "Intel"}
_CUDA_STATES = {
    34: DriverState.STUB,
    100: DriverState.NOT_LOADED,
    802: DriverState.NO_FABRIC,
    803: DriverState.MISMATCH,
    804: DriverState.MISMATCH,
}
_NVML_STATES = {4: DriverState.NO_PERMISSION, 9: DriverState.NOT_LOADED, 18: DriverState.MISMATCH}


def survey(progress: Progress | None = None) -> Survey:
    graphics = nvidia = run_helper("gpus", {}, timeout=_TIMEOUT, progress=progress)
    if nvidia.last("cuda") is None:  # NVIDIA's driver took the helper with it.
        graphics = run_helper("adapters", {}, timeout=_TIMEOUT, progress=progress)
    adapters = (graphics.last("adapters") or {}).get("adapters", [])
    if sys.platform == "win32":
        displays = [(maker, model) for maker, model in (graphics.last("displays") or {}).get("displays", [])]
    else:
        displays = pci_displays(Path("/sys/bus/pci/devices"))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return Survey(
        platform=this_platform(),
        gpus=merge_gpus(_nvidia_gpus(nvidia), adapters, displays),
        driver=replace(read_driver(nvidia, visible), off_path=off_path_folder()),
        wsl=sys.platform == "linux" and "microsoft" in os.uname().release.lower(),
        container=_in_container(),
        visible_devices=visible,
    )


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
        return Device(answer["name"], Vendor.NVIDIA, answer["memory"], capability, answer["uuid"], cuda_index)

    shown = [gpu(answer, index) for index, answer in enumerate((run.last("cuda") or {}).get("gpus", []))]
    known = [gpu(answer, None) for answer in (run.last("nvml") or {}).get("gpus", [])]
    hidden = [other for other in known if all(other.uuid != one.uuid for one in shown)]
    return shown + hidden[: max(0, len(known) - len(shown))]  # A MIG slice has a UUID of its own.


def merge_gpus(
    nvidia: list[Device], adapters: list[dict[str, Any]], displays: list[tuple[int, int]]
) -> tuple[Device, ...]:
    """One entry for each GPU that NVIDIA's driver, the graphics API or the PCI bus knows of."""
    gpus, unmatched = list(nvidia), list(displays)
    for number, (adapter, identity) in enumerate(zip(adapters, identities(adapters), strict=True)):
        vendor = _VENDORS.get(adapter["vendor"], Vendor.OTHER)
        if (adapter["vendor"], adapter["model"]) in unmatched:
            unmatched.remove((adapter["vendor"], adapter["model"]))
        if vendor is Vendor.NVIDIA and nvidia:
            # The two APIs may differ by a prefix: "NVIDIA GeForce GT 710" and "GeForce GT 710".
            for index, gpu in enumerate(gpus[: len(nvidia)]):
                if gpu.adapter is None and (gpu.name in adapter["name"] or adapter["name"] in gpu.name):
                    gpus[index] = replace(gpu, adapter=number, adapter_identity=identity)
                    break
        else:
            memory = adapter.get("memory") or None
            gpu = Device(adapter["name"], vendor, memory, software=adapter["software"], adapter=number)
            gpus.append(replace(gpu, adapter_driver=adapter.get("driver"), adapter_identity=identity))
    for maker, model in unmatched:
        vendor = _VENDORS.get(maker, Vendor.OTHER)
        # Other makers' display devices are server consoles and virtual screens, which compute nothing.
        if vendor is not Vendor.OTHER and not (vendor is Vendor.NVIDIA and nvidia):
            gpus.append(Device(f"{_MAKERS[vendor]} GPU (PCI {maker:04x}:{model:04x})", vendor))
    return tuple(gpus)


def pci_displays(devices: Path) -> list[tuple[int, int]]:
    """Vendor and model of each display controller. Linux lists them even where no driver is installed."""
    found = []
    for device in sorted(devices.glob("*")):
        try:
            if int((device / "class").read_text(), 16) >> 16 == 0x03:
                found.append((int((device / "vendor").read_text(), 16), int((device / "device").read_text(), 16)))
        except (OSError, ValueError):
            continue
    return found


def _in_container() -> bool:
    if sys.platform == "win32":
        return False  # The advice for containers is about Linux ones.
    marked = any(os.path.exists(path) for path in ("/.dockerenv", "/run/.containerenv"))
    return marked or "container" in os.environ or "KUBERNETES_SERVICE_HOST" in os.environ
