"""What this computer has, and what it runs in."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from ctypes import byref, c_uint, c_void_p

assert sys.platform != "win32"

TYPE_CHECKING = False  # The hooks import this.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_VULKAN_LOADER = "libvulkan.so.1"  # Named in the call itself, PyInstaller would bundle it in place of the user's own.
_VULKAN_CPU_DEVICE = 4
_VULKAN_INTEGRATED = {1: True, 2: False}  # By the type of a device.
_DISPLAY_CONTROLLERS, _PROCESSING_ACCELERATORS = 0x03, 0x12
_CONTAINER_MARKS = (
    ("Apptainer", "APPTAINER_CONTAINER", "/.singularity.d"),
    ("Kubernetes", "KUBERNETES_SERVICE_HOST", "/run/secrets/kubernetes.io"),
    ("Podman", None, "/run/.containerenv"),
    ("Docker", None, "/.dockerenv"),
)
_PCI_FOLDER = "/sys/bus/pci/devices"
_DEVICE_FOLDERS = ("/dev", "/dev/dri", "/dev/accel")


def graphics_adapters() -> list[dict[str, Any]]:
    """Those of every maker that the graphics API lists. It loads their drivers, so it is for helpers."""
    try:
        vulkan = ctypes.CDLL(_VULKAN_LOADER)
    except OSError:
        return []
    instance, count = c_void_p(), c_uint(16)
    if vulkan.vkCreateInstance(struct.pack("I60x", 1), None, byref(instance)):  # An empty VkInstanceCreateInfo.
        return []
    devices, adapters = (c_void_p * count.value)(), []
    if vulkan.vkEnumeratePhysicalDevices(instance, byref(count), devices) < 0:
        return []
    for device in devices[: count.value]:
        properties = ctypes.create_string_buffer(1024)
        vulkan.vkGetPhysicalDeviceProperties(c_void_p(device), properties)
        _, driver, vendor, model, kind, name = struct.unpack_from("5I256s", properties.raw)
        name = name.partition(b"\0")[0].decode("utf-8", "replace")
        software = kind == _VULKAN_CPU_DEVICE
        adapters.append({"name": name, "vendor": vendor, "model": model, "software": software, "driver": driver})
        adapters[-1]["integrated"] = _VULKAN_INTEGRATED.get(kind)
    return adapters


def _gpus_and_npus(folder: str) -> Iterator[tuple[str, int]]:
    """The folder and the class of each."""
    for name in sorted(os.listdir(folder)) if os.access(folder, os.R_OK) else ():
        device = os.path.join(folder, name)
        pci_class = (_number_in(device, "class") or 0) >> 8
        if pci_class >> 8 in (_DISPLAY_CONTROLLERS, _PROCESSING_ACCELERATORS):
            yield device, pci_class


def pci_devices(folder: str = _PCI_FOLDER) -> list[tuple[int, int, int]]:
    """Vendor, model and class of each GPU (0x03xx) and NPU (0x1200), even where no driver is installed."""
    found = []
    for device, pci_class in _gpus_and_npus(folder):
        vendor, model = _number_in(device, "vendor"), _number_in(device, "device")
        if vendor is not None and model is not None:
            found.append((vendor, model, pci_class))
    return found


def driver_marks(folder: str = _PCI_FOLDER) -> list[str]:
    """Texts that change when a GPU's driver is installed or replaced. It is quick, and loads no driver."""
    marks = set()
    for device, _ in _gpus_and_npus(folder):
        driver = os.path.join(device, "driver")
        if os.path.islink(driver):
            marks.add(os.path.basename(os.path.realpath(driver)))
            marks.add(_text_of(os.path.join(driver, "module", "version")).strip())
    return sorted(marks - {""})


def processor_name() -> str:
    lines = _text_of("/proc/cpuinfo", 4096).splitlines(keepends=True)
    return next((line for line in lines if line.startswith(("model name", "CPU part"))), "")


def in_wsl() -> bool:
    return "microsoft" in os.uname().release.lower()


def container_engine() -> str | None:
    """What has started the container that this runs in. An engine may leave the marks of the one that it builds on."""
    for engine, variable, mark in _CONTAINER_MARKS:
        if (variable and variable in os.environ) or os.path.exists(mark):
            return engine
    # containerd and `docker build` leave no mark. Like the others, they mount these two over the image's own.
    mounted = {line.split()[4] for line in _text_of("/proc/self/mountinfo").splitlines() if line.count(" ") > 4}
    return "other" if "container" in os.environ or {"/etc/hosts", "/etc/resolv.conf"} <= mounted else None


def device_files() -> list[str]:
    """All that is in the folders where those of GPUs and NPUs are."""
    folders = (folder for folder in _DEVICE_FOLDERS if os.path.isdir(folder) and os.access(folder, os.R_OK))
    return [os.path.join(folder, name) for folder in folders for name in sorted(os.listdir(folder))]


def device_access(path: str) -> tuple[bool, str | None, int | None, bool] | None:
    """Whether this process may open the file; the name and number of a group that may; and whether the user is in it.

    None if there is no such file.
    """
    import grp
    import pwd

    try:
        status = os.stat(path)
    except OSError:
        return None
    may_open = os.access(path, os.R_OK | os.W_OK)
    if status.st_gid == 0 or status.st_mode & 0o060 != 0o060:
        return may_open, None, None, False
    name, joined = str(status.st_gid), False
    try:
        group = grp.getgrgid(status.st_gid)
        name = group.gr_name
        joined = pwd.getpwuid(os.getuid()).pw_name in group.gr_mem
    except KeyError:  # A container need have no name for either.
        pass
    return may_open, name, status.st_gid, joined


def _number_in(device: str, name: str) -> int | None:
    try:
        return int(_text_of(os.path.join(device, name)), 16)
    except ValueError:
        return None


def _text_of(path: str, most: int = 1 << 20) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(most)
    except OSError:
        return ""
