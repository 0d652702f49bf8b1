"""Puts an installed pack into this process, and opens sessions on it with ORT's silent ways onto the CPU closed."""

from __future__ import annotations

import importlib
import os
import sys

from .installed import CPU_PROVIDER, InstalledPack, mark_in_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CUDA_PROVIDER, DIRECTML_PROVIDER = "CUDAExecutionProvider", "DmlExecutionProvider"


class ProviderUnavailable(RuntimeError):
    """The provider is not in this build, has no device, or was dropped from the session."""


def enter(pack: InstalledPack) -> None:
    """Make the pack's ORT the one that is imported, and its NumPy the last resort. Loads nothing yet."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    switch = (pack.plugin or {}).get("software_switch")
    if pack.software and switch:
        os.environ[switch] = "1"
    mark_in_use(pack.folder)
    sys.path.insert(0, pack.site)
    sys.path.append(pack.spare)


def load_libraries(pack: InstalledPack) -> None:
    """Load CUDA and cuDNN before ORT looks for them. ORT 1.27 cannot be imported without, nor find them itself."""
    if not pack.libraries and not pack.cuda:
        return
    from . import mounted_driver, native, pytorch

    for path in mounted_driver.off_path_libraries():
        try:  # noqa: SIM105 - contextlib is slow to import
            native.load_libraries([path])
        except OSError:
            pass  # CUDA then says what it lacks, if it needs that file at all.
    libraries, torch = pack.libraries, pytorch.torch_folder()
    if torch and pytorch.torch_cuda(torch):
        libraries = pytorch.prefer_torch(libraries, torch)
    native.load_libraries(libraries)


def prepare(ort: Any, pack: InstalledPack | None) -> None:
    """What has to follow the import of ORT: telemetry off, and a plugin provider registered."""
    ort.disable_telemetry_events()
    if pack and pack.plugin:
        plugin = importlib.import_module(pack.plugin["module"])
        ort.register_execution_provider_library(pack.provider, plugin.get_library_path())


def import_runtime(pack: InstalledPack) -> Any:
    """The pack's `onnxruntime` module, ready for `open_session`. For helper processes."""
    enter(pack)
    load_libraries(pack)
    ort = importlib.import_module("onnxruntime")
    prepare(ort, pack)
    return ort


def plugin_devices(ort: Any, provider: str) -> list[Any]:
    return [device for device in ort.get_ep_devices() if device.ep_name == provider]


def device_index(pack: InstalledPack) -> int | None:
    """ORT's `device_id` for the pack's GPU in this process. None, which leaves it to ORT, if none is stored or here."""
    if not pack.gpu:
        return None
    if pack.gpu.isdigit():  # As release 0.1.0 stored a DirectML adapter.
        return int(pack.gpu)
    if pack.provider == DIRECTML_PROVIDER:
        from .adapters import ask_dxgi, identities

        present = identities(ask_dxgi())
    else:
        from .nvidia import ask_cuda

        present = [gpu["uuid"] for gpu in ask_cuda().get("gpus", [])]
    return present.index(pack.gpu) if pack.gpu in present else None


def attach_plugin(
    ort: Any, pack: InstalledPack, options: Any, provider_options: dict[str, Any], device: int | None = None
) -> None:
    devices = plugin_devices(ort, pack.provider)
    index = (device_index(pack) or 0) if device is None else device
    if not 0 <= index < len(devices):
        raise ProviderUnavailable(f"{pack.provider} has no device {index}: it offers {len(devices)}")
    options.add_provider_for_devices([devices[index]], {key: str(value) for key, value in provider_options.items()})


def open_session(
    ort: Any,
    model: str | bytes,
    provider: str,
    pack: InstalledPack | None = None,
    options: Any = None,
    provider_options: dict[str, Any] | None = None,
    device: int | None = None,
) -> Any:
    """A session whose first provider is `provider` and stays so, or an exception.

    Single nodes may still be placed on the CPU, unless `options` sets `session.disable_cpu_ep_fallback`.
    """
    options = options or ort.SessionOptions()
    settings = dict(provider_options or {})
    providers: list[Any] | None = [CPU_PROVIDER]
    if provider != CPU_PROVIDER and pack and pack.plugin:
        attach_plugin(ort, pack, options, settings, device)
        providers = None  # Naming any would override the plugin's device.
    elif provider != CPU_PROVIDER:
        if provider not in ort.get_available_providers():
            raise ProviderUnavailable(f"{provider} is not in this build, which has {ort.get_available_providers()}")
        index = device_index(pack) if pack and device is None else device
        if index is not None:  # Without it DirectML takes the fastest adapter, which need not be the first.
            settings.setdefault("device_id", index)
        if provider == DIRECTML_PROVIDER:
            options.enable_mem_pattern = False  # DirectML supports neither this nor parallel execution.
            options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        providers = [(provider, settings)]
    session = ort.InferenceSession(model, options, providers=providers, enable_fallback=False)
    session.disable_fallback()
    if session.get_providers()[0] != provider:
        raise ProviderUnavailable(f"{provider} could not be loaded, and ORT put the session on the CPU")
    return session
