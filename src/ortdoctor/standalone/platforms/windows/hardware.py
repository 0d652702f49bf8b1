from __future__ import annotations

import ctypes
import os
import re
import struct
import sys
from ctypes import POINTER, byref, c_void_p

assert sys.platform == "win32"

TYPE_CHECKING = False  # The hooks import this.
if TYPE_CHECKING:
    from typing import Any

_DXGI_SOFTWARE_FLAG, _MICROSOFT = 2, 0x1414
_IDXGI_FACTORY1 = struct.pack("<IHH", 0x770AAE78, 0xF26F, 0x4DBA) + bytes.fromhex("a829253c83d1b387")
_IDXGI_DEVICE = struct.pack("<IHH", 0x54EC77FA, 0x1377, 0x44E6) + bytes.fromhex("8c3288fd5f44c84c")
_IDXCORE_FACTORY = struct.pack("<IHH", 0x78EE5945, 0xC36E, 0x4B13) + bytes.fromhex("a669005dd11c0f06")
_IDXCORE_ADAPTER = struct.pack("<IHH", 0xF0DB4C7F, 0xFE5A, 0x42A2) + bytes.fromhex("bd62f2a6cf6fc83e")
_IS_INTEGRATED = 12  # A DXCoreAdapterProperty.
# Slots in the COM tables of IDXCoreAdapterFactory and IDXCoreAdapter, then of IDXGIFactory1 and IDXGIAdapter1.
_GET_ADAPTER_BY_LUID, _GET_PROPERTY = 4, 6
_ENUM_ADAPTERS1, _CHECK_INTERFACE_SUPPORT, _GET_DESC1 = 12, 9, 10
_PRESENT_OF_ANY_CLASS, _HARDWARE_IDS = 0x6, 1
_DISPLAY_DRIVERS = r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}"
_MOST_DRIVERS = 32
_GPU_OR_NPU = re.compile(r"VEN_([0-9A-F]{4})&DEV_([0-9A-F]{4})&CC_((?:03|12)[0-9A-F]{2})", re.IGNORECASE)


def call_method(instance: c_void_p, slot: int, *arguments: Any) -> int:
    table = ctypes.cast(instance, POINTER(POINTER(c_void_p)))[0]
    status: int = ctypes.CFUNCTYPE(ctypes.c_int)(table[slot])(instance, *arguments)
    return status


def _is_integrated(luid: bytes) -> bool | None:
    """DXGI does not tell. DXCore does, from Windows 10 version 2004 on."""
    factory, adapter, integrated = c_void_p(), c_void_p(), ctypes.c_bool()
    try:
        failed = ctypes.CDLL("dxcore.dll").DXCoreCreateAdapterFactory(_IDXCORE_FACTORY, byref(factory))
    except (OSError, AttributeError):
        return None
    failed = failed or call_method(factory, _GET_ADAPTER_BY_LUID, luid, _IDXCORE_ADAPTER, byref(adapter))
    failed = failed or call_method(adapter, _GET_PROPERTY, _IS_INTEGRATED, ctypes.c_size_t(1), byref(integrated))
    return None if failed else integrated.value


def graphics_adapters() -> list[dict[str, Any]]:
    factory, adapter = c_void_p(), c_void_p()
    adapters: list[dict[str, Any]] = []
    try:
        if ctypes.CDLL("dxgi.dll").CreateDXGIFactory1(_IDXGI_FACTORY1, byref(factory)):
            return []
    except OSError:
        return []
    while not call_method(factory, _ENUM_ADAPTERS1, len(adapters), byref(adapter)):
        description = ctypes.create_string_buffer(320)
        call_method(adapter, _GET_DESC1, description)
        name, vendor, model, memory, luid, flags = struct.unpack_from("<256s2I8xQ16x8sI", description.raw)
        software = bool(flags & _DXGI_SOFTWARE_FLAG) or vendor == _MICROSOFT
        name = name.decode("utf-16-le", "replace").partition("\0")[0]
        adapters.append({"name": name, "vendor": vendor, "model": model, "software": software, "memory": memory})
        driver = ctypes.c_int64()
        call_method(adapter, _CHECK_INTERFACE_SUPPORT, _IDXGI_DEVICE, byref(driver))  # DXGI's way to tell its version.
        adapters[-1].update(driver=driver.value, integrated=_is_integrated(luid), luid=int.from_bytes(luid, "little"))
    return adapters


def pci_devices() -> list[tuple[int, int, int]]:
    """From the device manager. DXGI knows nothing of a GPU that has no driver."""
    setup = ctypes.CDLL("setupapi.dll")
    setup.SetupDiGetClassDevsW.restype = c_void_p
    devices = c_void_p(setup.SetupDiGetClassDevsW(None, "PCI", None, _PRESENT_OF_ANY_CLASS))
    device, found, index = ctypes.create_string_buffer(struct.pack("I28x", 32), 32), [], 0  # SP_DEVINFO_DATA on x64
    while setup.SetupDiEnumDeviceInfo(devices, index, device):
        ids = ctypes.create_string_buffer(4096)
        setup.SetupDiGetDeviceRegistryPropertyW(devices, device, _HARDWARE_IDS, None, ids, len(ids), None)
        match = _GPU_OR_NPU.search(ids.raw.decode("utf-16-le", "replace"))
        if match:
            found.append((int(match[1], 16), int(match[2], 16), int(match[3], 16)))
        index += 1
    setup.SetupDiDestroyDeviceInfoList(devices)
    return found


def driver_marks() -> list[str]:
    import winreg

    marks = []
    for number in range(_MOST_DRIVERS):
        try:
            with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, f"{_DISPLAY_DRIVERS}\\{number:04}") as key:
                marks.append(str(winreg.QueryValueEx(key, "DriverVersion")[0]))
        except OSError:
            continue
    return marks


def processor_name() -> str:
    return os.environ.get("PROCESSOR_IDENTIFIER", "")


def in_wsl() -> bool:
    return False


def container_engine() -> str | None:
    return None  # The advice for containers is about Linux ones.


def device_access(path: str) -> tuple[bool, str | None, int | None, bool] | None:
    return None


def device_files() -> list[str]:
    return []
