"""Where each maker offers its drivers."""

from __future__ import annotations

from ortdoctor.facts.machine import Device, DeviceKind, Survey, Vendor
from ortdoctor.findings import MakersPage
from ortdoctor.platforms import System
from ortdoctor.providers.nvidia.jetpacks import JETPACK_PAGE

CONTAINER_TOOLKIT = MakersPage(
    "NVIDIA's Container Toolkit",
    "https://docs.nvidia.com/datacenter/cloud-native/container-toolkit/latest/install-guide.html",
)
_FOR_WINDOWS = {
    (Vendor.NVIDIA, DeviceKind.GPU): MakersPage("NVIDIA's driver", "https://www.nvidia.com/en-us/drivers/"),
    (Vendor.AMD, DeviceKind.GPU): MakersPage("AMD's driver", "https://www.amd.com/en/support/download/drivers.html"),
    (Vendor.INTEL, DeviceKind.GPU): MakersPage(
        "Intel's driver", "https://www.intel.com/content/www/us/en/support/detect.html"
    ),
    (Vendor.INTEL, DeviceKind.NPU): MakersPage(
        "Intel's NPU driver", "https://www.intel.com/content/www/us/en/download/794734/intel-npu-driver-windows.html"
    ),
}
_FOR_LINUX = {
    # Its download page has an installer that fights the distribution's packages. This one leads to those.
    (Vendor.NVIDIA, DeviceKind.GPU): MakersPage(
        "NVIDIA's driver for Linux", "https://docs.nvidia.com/datacenter/tesla/driver-installation-guide/index.html"
    ),
    (Vendor.AMD, DeviceKind.GPU): MakersPage(
        "AMD's driver for Linux", "https://www.amd.com/en/support/download/linux-drivers.html"
    ),
    (Vendor.INTEL, DeviceKind.GPU): MakersPage(
        "Intel's driver for Linux", "https://github.com/intel/compute-runtime/releases"
    ),
    (Vendor.INTEL, DeviceKind.NPU): MakersPage(
        "Intel's NPU driver for Linux", "https://github.com/intel/linux-npu-driver/releases"
    ),
}
_BY_SYSTEM: dict[System | None, dict[tuple[Vendor, DeviceKind], MakersPage]] = {System.LINUX: _FOR_LINUX}


def driver_page(vendor: Vendor, system: System | None, kind: DeviceKind = DeviceKind.GPU) -> MakersPage | None:
    """Where the system is not known, it is the page for Windows, from which the maker's others can be reached."""
    return _BY_SYSTEM.get(system, _FOR_WINDOWS).get((vendor, kind))


def pages_for(vendor: Vendor, kind: DeviceKind) -> list[MakersPage]:
    """For every system."""
    return [pages[vendor, kind] for pages in (_FOR_WINDOWS, _FOR_LINUX)]


def driver_page_here(survey: Survey, vendor: Vendor, kind: DeviceKind = DeviceKind.GPU) -> MakersPage | None:
    """WSL takes its drivers from Windows, and a Jetson from JetPack."""
    if survey.jetson and vendor is Vendor.NVIDIA:
        return JETPACK_PAGE
    return driver_page(vendor, None if survey.wsl else survey.platform.system, kind)


def page_of_device(survey: Survey, device: Device | None) -> MakersPage | None:
    """Without a device, that of the computer's GPUs, if they are all of one maker."""
    makers = {(one.vendor, one.kind) for one in ([device] if device else survey.real_gpus)}
    return driver_page_here(survey, *makers.pop()) if len(makers) == 1 else None
