"""Lists the graphics adapters of every maker: through DXGI on Windows, and through Vulkan on Linux."""

from __future__ import annotations

import ctypes
import re
import struct
import sys
from ctypes import POINTER, byref, c_uint, c_void_p

from .channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_VULKAN_CPU_DEVICE = 4
_DXGI_SOFTWARE_FLAG, _MICROSOFT = 2, 0x1414
_IDXGI_FACTORY1 = struct.pack("<IHH", 0x770AAE78, 0xF26F, 0x4DBA) + bytes.fromhex("a829253c83d1b387")
_IDXGI_DEVICE = struct.pack("<IHH", 0x54EC77FA, 0x1377, 0x44E6) + bytes.fromhex("8c3288fd5f44c84c")
# Slots in the COM tables of IDXGIFactory1 and IDXGIAdapter1.
_ENUM_ADAPTERS1, _CHECK_INTERFACE_SUPPORT, _GET_DESC1 = 12, 9, 10
_PRESENT_OF_ANY_CLASS, _HARDWARE_IDS = 0x6, 1
_DISPLAY_CONTROLLER = re.compile(r"VEN_([0-9A-F]{4})&DEV_([0-9A-F]{4})&CC_03", re.IGNORECASE)


def ask_vulkan() -> list[dict[str, Any]]:
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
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
    return adapters


def _call(instance: c_void_p, slot: int, *arguments: Any) -> int:
    table = ctypes.cast(instance, POINTER(POINTER(c_void_p)))[0]
    status: int = ctypes.CFUNCTYPE(ctypes.c_int)(table[slot])(instance, *arguments)
    return status


def ask_dxgi() -> list[dict[str, Any]]:
    factory, adapter = c_void_p(), c_void_p()
    adapters: list[dict[str, Any]] = []
    try:
        if ctypes.CDLL("dxgi.dll").CreateDXGIFactory1(_IDXGI_FACTORY1, byref(factory)):
            return []
    except OSError:
        return []
    while not _call(factory, _ENUM_ADAPTERS1, len(adapters), byref(adapter)):
        description = ctypes.create_string_buffer(320)
        _call(adapter, _GET_DESC1, description)
        name, vendor, model, memory, flags = struct.unpack_from("<256s2I8xQ24xI", description.raw)
        software = bool(flags & _DXGI_SOFTWARE_FLAG) or vendor == _MICROSOFT
        name = name.decode("utf-16-le", "replace").partition("\0")[0]
        adapters.append({"name": name, "vendor": vendor, "model": model, "software": software, "memory": memory})
        driver = ctypes.c_int64()
        _call(adapter, _CHECK_INTERFACE_SUPPORT, _IDXGI_DEVICE, byref(driver))  # DXGI's way to tell its version.
        adapters[-1]["driver"] = driver.value
    return adapters


def identities(adapters: list[dict[str, Any]]) -> list[str]:
    """A lasting name for each. DXGI's order follows the primary display and each program's GPU preference."""
    kinds = ["{vendor:04x}:{model:04x}:{name}".format(**adapter) for adapter in adapters]
    return [f"adapter:{kind}:{kinds[:number].count(kind)}" for number, kind in enumerate(kinds)]


def ask_device_manager() -> list[list[int]]:
    """Vendor and model of each display controller. DXGI does not tell them for a GPU that has no driver."""
    setup = ctypes.CDLL("setupapi.dll")
    setup.SetupDiGetClassDevsW.restype = c_void_p
    devices = c_void_p(setup.SetupDiGetClassDevsW(None, "PCI", None, _PRESENT_OF_ANY_CLASS))
    device, found, index = ctypes.create_string_buffer(struct.pack("I28x", 32), 32), [], 0  # SP_DEVINFO_DATA on x64
    while setup.SetupDiEnumDeviceInfo(devices, index, device):
        ids = ctypes.create_string_buffer(4096)
        setup.SetupDiGetDeviceRegistryPropertyW(devices, device, _HARDWARE_IDS, None, ids, len(ids), None)
        match = _DISPLAY_CONTROLLER.search(ids.raw.decode("utf-16-le", "replace"))
        if match:
            found.append([int(match[1], 16), int(match[2], 16)])
        index += 1
    return found


def main(request: dict[str, Any], channel: Channel) -> None:
    if sys.platform == "win32":
        channel.send("displays", displays=ask_device_manager())  # First, since a broken driver may end us in DXGI.
    channel.send("adapters", adapters=ask_dxgi() if sys.platform == "win32" else ask_vulkan())
