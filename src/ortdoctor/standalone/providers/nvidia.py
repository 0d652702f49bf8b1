"""Asks NVIDIA's driver about itself and its GPUs, through NVML and the CUDA driver API, and loads its libraries."""

from __future__ import annotations

import ctypes
import os
from ctypes import byref, c_int, c_size_t, c_uint, c_ulonglong, c_void_p

from ..platforms import linker
from . import pytorch
from .mounted_driver import off_path_folder, off_path_libraries
from .plain import ProviderCalls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ..channel import Channel
    from ..installed import InstalledPack

_CLOCK_KHZ, _MULTIPROCESSORS, _INTEGRATED, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 13, 16, 18, 75, 76
_NVML = ("libnvidia-ml.so.1", "nvml.dll")
_INSUFFICIENT_SIZE = 7
# The calls that list processes, newest first, each with the 32-bit words in one of its entries. The first is the pid.
_PROCESS_LISTS = {
    "nvmlDeviceGetComputeRunningProcesses_v3": 6,
    "nvmlDeviceGetComputeRunningProcesses_v2": 6,
    "nvmlDeviceGetComputeRunningProcesses": 4,
}


class NvidiaCalls(ProviderCalls):
    c_appender = "OrtSessionOptionsAppendExecutionProvider_CUDA"

    def device_identities(self) -> list[str]:
        return [gpu["uuid"] for gpu in ask_cuda().get("gpus", [])]

    def load_libraries(self, pack: InstalledPack) -> None:
        """ORT 1.27 cannot be imported without CUDA, nor find it by itself."""
        load_driver()
        linker.load_libraries(pytorch.prefer_torch(pack.libraries))

    def warning(self, pack: InstalledPack) -> str | None:
        ours, theirs = pack.spec.get("cuda"), any(map(pytorch.is_cudnn, pack.libraries)) and pytorch.torch_cuda()
        if not theirs or theirs.partition(".")[0] == str(ours):
            return None
        return (
            f"PyTorch here uses CUDA {theirs} and the {pack.id} pack CUDA {ours}. "
            "They must share PyTorch's cuDNN, which was not proven."
        )


def load_driver() -> None:
    """Where it lies in a folder that the loader does not search."""
    for path in off_path_libraries():
        try:  # noqa: SIM105 - contextlib is slow to import
            linker.load_libraries([path])
        except OSError:
            pass  # CUDA then says what it lacks, if it needs that file at all.


def _open(linux: str, windows: str) -> ctypes.CDLL:
    older = os.path.join(os.environ.get("PROGRAMW6432", "C:\\Program Files"), "NVIDIA Corporation", "NVSMI")
    usual, unusual = linker.driver_places((linux, off_path_folder() or os.devnull), (windows, older))
    try:
        return ctypes.CDLL(usual)
    except OSError:
        if not os.path.exists(unusual):
            raise
        return ctypes.CDLL(unusual)


def _text(function: Any, *arguments: Any) -> str | None:
    buffer = ctypes.create_string_buffer(256)
    return None if function(*arguments, buffer, len(buffer)) else buffer.value.decode("utf-8", "replace")


def _as_nvml_writes_it(digits: str) -> str:
    return "-".join(["GPU", digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]])


def _is_partitioned(nvml: ctypes.CDLL, handle: c_void_p) -> bool:
    """Whether MIG is on. Older drivers lack the function, and most GPUs answer that they do not support it."""
    ask, current, pending = getattr(nvml, "nvmlDeviceGetMigMode", None), c_int(), c_int()
    return ask is not None and not ask(handle, byref(current), byref(pending)) and current.value == 1


def _devices(nvml: ctypes.CDLL) -> Iterator[tuple[c_void_p, str]]:
    count = c_int()
    nvml.nvmlDeviceGetCount_v2(byref(count))
    for index in range(count.value):
        handle = c_void_p()
        if not nvml.nvmlDeviceGetHandleByIndex_v2(index, byref(handle)):
            yield handle, _text(nvml.nvmlDeviceGetName, handle) or "NVIDIA GPU"


def ask_nvml() -> dict[str, Any]:
    """Every GPU, whatever CUDA_VISIBLE_DEVICES says. `status` is NVML's; `absent` tells why it did not load."""
    try:
        nvml = _open(*_NVML)
    except OSError as failure:
        return {"absent": str(failure)}
    status = nvml.nvmlInit_v2()
    if status:
        return {"status": status}
    gpus = []
    for handle, name in _devices(nvml):
        major, minor, memory = c_int(), c_int(), (c_ulonglong * 3)()
        unknown = nvml.nvmlDeviceGetCudaComputeCapability(handle, byref(major), byref(minor))
        nvml.nvmlDeviceGetMemoryInfo(handle, memory)
        gpus.append(
            {
                "name": name,
                "uuid": _text(nvml.nvmlDeviceGetUUID, handle),
                "capability": None if unknown else [major.value, minor.value],
                "memory": memory[0] or None,
                "mig": _is_partitioned(nvml, handle),
            }
        )
    return {"status": 0, "version": _text(nvml.nvmlSystemGetDriverVersion), "gpus": gpus}


def _working_devices() -> list[tuple[ctypes.CDLL, c_void_p, str]]:
    """That there is no working driver is for `check` to say."""
    try:
        nvml = _open(*_NVML)
        return [] if nvml.nvmlInit_v2() else [(nvml, handle, name) for handle, name in _devices(nvml)]
    except OSError:
        return []


def loads() -> Iterator[list[tuple[str, int | None, int | None, int | None]]]:
    devices = _working_devices()
    while True:
        yield [_load_of(*device) for device in devices]


def _load_of(nvml: ctypes.CDLL, handle: c_void_p, name: str) -> tuple[str, int | None, int | None, int | None]:
    rates, memory = (c_uint * 2)(), (c_ulonglong * 3)()  # The GPU's own rate is the first. Whole, free and used.
    ask = getattr(nvml, "nvmlDeviceGetUtilizationRates", None)
    percent = rates[0] if ask is not None and not ask(handle, rates) else None
    if nvml.nvmlDeviceGetMemoryInfo(handle, memory):
        return name, percent, None, None
    return name, percent, memory[2], memory[0]


def compute_processes(channel: Channel) -> Iterator[list[tuple[int, str, int | None]]]:
    """Those that have a CUDA context."""
    devices, why = _working_devices(), None
    try:
        while devices:
            yield [(pid, name, used) for nvml, handle, name in devices for pid, used in _users_of(nvml, handle)]
    except OSError as failure:
        why = f"NVIDIA's driver does not say which processes hold the GPU ({failure})."
    channel.send("unlisted", why=why)


def _users_of(nvml: ctypes.CDLL, handle: c_void_p) -> list[tuple[int, int | None]]:
    """Each pid with its bytes on that GPU, which the driver does not know under Windows' display model."""
    call = next((name for name in _PROCESS_LISTS if hasattr(nvml, name)), None)
    if call is None:
        raise OSError("NVML has no call for it")
    words, room, status = _PROCESS_LISTS[call], 64, _INSUFFICIENT_SIZE
    while status == _INSUFFICIENT_SIZE and room < 1 << 20:
        count, entries = c_uint(room), (c_uint * (2 * words * room))()  # Twice, as one driver's entries were longer.
        status, room = getattr(nvml, call)(handle, byref(count), entries), 4 * room
    if status:
        raise OSError(f"NVML error {status}")
    users = [(entries[at], entries[at + 2] | entries[at + 3] << 32) for at in range(0, words * count.value, words)]
    return [(pid, used if used < 1 << 63 else None) for pid, used in users]


def _attribute(cuda: ctypes.CDLL, device: c_int, which: int) -> int:
    value = c_int()
    return 0 if cuda.cuDeviceGetAttribute(byref(value), which, device) else value.value


def ask_cuda() -> dict[str, Any]:
    """The GPUs that CUDA programs see, in CUDA's order. `status` is that of `cuInit`."""
    try:
        cuda = _open("libcuda.so.1", "nvcuda.dll")
    except OSError as failure:
        return {"absent": str(failure)}
    version, count, gpus = c_int(), c_int(), []
    cuda.cuDriverGetVersion(byref(version))
    status = cuda.cuInit(0) or cuda.cuDeviceGetCount(byref(count))
    for index in range(count.value):
        device, memory = c_int(), c_size_t()
        name, identity = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
        cuda.cuDeviceGet(byref(device), index)
        cuda.cuDeviceGetName(name, len(name), device)
        megahertz = _attribute(cuda, device, _CLOCK_KHZ) // 1000
        cuda.cuDeviceTotalMem_v2(byref(memory), device)
        ask_uuid = getattr(cuda, "cuDeviceGetUuid_v2", None) or getattr(cuda, "cuDeviceGetUuid", None)
        known = ask_uuid is not None and not ask_uuid(identity, device)
        gpus.append(
            {
                "name": name.value.decode("utf-8", "replace"),
                "uuid": _as_nvml_writes_it(identity.raw.hex()) if known else None,
                "capability": [_attribute(cuda, device, part) for part in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR)],
                "memory": memory.value or None,
                "speed": _attribute(cuda, device, _MULTIPROCESSORS) * megahertz or None,
                "integrated": _attribute(cuda, device, _INTEGRATED) == 1,
            }
        )
    return {"status": status, "version": version.value, "gpus": gpus}


def report(channel: Channel) -> None:
    # Between these two events only the driver can end the helper. Anywhere else, the fault is ours.
    channel.send("asking-driver")
    try:
        channel.send("nvml", **ask_nvml())
        answer = ask_cuda()
    except AttributeError as failure:  # The library lacks a function that every driver has.
        answer = {"broken": str(failure)}
    finally:
        channel.send("driver-returned")
    names = ("libcuda.so", "nvcuda.dll")
    path = next((path for path in linker.loaded_libraries() if os.path.basename(path).lower().startswith(names)), None)
    channel.send("cuda", path=path, **answer)
