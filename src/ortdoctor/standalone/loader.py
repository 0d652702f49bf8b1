"""Puts an installed pack into this process, and opens sessions on it with ORT's silent ways onto the CPU closed."""

from __future__ import annotations

import importlib
import os
import sys

from .installed import CPU_PROVIDER, InstalledPack, mark_in_use
from .providers import calls_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ProviderUnavailable(RuntimeError):
    """The provider is not in this build, has no device, or was dropped from the session."""


class NoDevice(ProviderUnavailable):
    """A plugin provider is registered, and offers no device that may be taken."""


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
    """Enter the pack, if that has been put off, and load the provider's libraries before ORT looks for them."""
    if pack.site not in sys.path:
        enter(pack)
    calls_for(pack.provider, pack).load_libraries(pack)


def prepare(ort: Any, pack: InstalledPack | None) -> None:
    """What has to follow the import of ORT: telemetry off, and a plugin provider registered."""
    ort.disable_telemetry_events()
    if pack and pack.plugin:
        register_plugin(ort, pack)


def register_plugin(ort: Any, pack: InstalledPack) -> None:
    plugin = importlib.import_module((pack.plugin or {})["module"])
    ort.register_execution_provider_library(pack.provider, plugin.get_library_path())


def import_runtime(pack: InstalledPack, with_plugin: bool = True) -> Any:
    """The pack's `onnxruntime` module, ready for `open_session`. For helper processes."""
    load_libraries(pack)
    ort = importlib.import_module("onnxruntime")
    prepare(ort, pack if with_plugin else None)
    return ort


def plugin_devices(ort: Any, provider: str, pack: InstalledPack | None = None) -> list[Any]:
    """Those that may be taken, the best first. A plugin may offer the processor too, and one device under two names."""
    devices = [device for device in ort.get_ep_devices() if device.ep_name == provider]
    if not (pack and pack.device_kinds):
        return devices
    kinds = [kind for kind in pack.device_kinds if kind != "CPU"]
    return [offered for kind in kinds for offered in devices if offered.device.type.name == kind]


def _plugin_index(pack: InstalledPack, devices: list[Any]) -> int:
    """Where the pack's device is among them. If it goes by its PCI numbers, no other stands in: none was proven."""
    scheme, *fields = (pack.gpu or "").split(":")
    if not pack.device_kinds or scheme not in ("pci", "adapter"):
        return device_index(pack) or 0
    wanted, twins_before = ":".join(fields[:2]), int(fields[-1]) if fields[2:] else 0
    present = [f"{offered.device.vendor_id:04x}:{offered.device.device_id:04x}" for offered in devices]
    alike = [index for index, numbers in enumerate(present) if numbers == wanted]
    if twins_before >= len(alike):
        raise NoDevice(f"{pack.provider} does not offer the device {wanted}")
    return alike[twins_before]


def device_index(pack: InstalledPack) -> int | None:
    """ORT's `device_id` for the pack's GPU in this process. None, which leaves it to ORT, if none is stored or here."""
    if not pack.gpu:
        return None
    if pack.gpu.isdigit():  # As release 0.1.0 stored an adapter.
        return int(pack.gpu)
    present = calls_for(pack.provider, pack).device_identities()
    return present.index(pack.gpu) if pack.gpu in present else None


def attach_plugin(
    ort: Any, pack: InstalledPack, options: Any, provider_options: dict[str, Any], device: int | None = None
) -> None:
    devices = plugin_devices(ort, pack.provider, pack)
    index = _plugin_index(pack, devices) if device is None else device
    if not 0 <= index < len(devices):
        raise NoDevice(f"{pack.provider} has no device {index}: it offers {len(devices)}")
    settings = {**pack.options, **provider_options}
    options.add_provider_for_devices([devices[index]], {key: str(value) for key, value in settings.items()})


def built_in_options(pack: InstalledPack, given: dict[str, Any], device: int | None = None) -> dict[str, Any]:
    """The options for a pack's provider that is no plugin: the pack's own and its device, under those `given`."""
    index = device_index(pack) if device is None and "device_id" not in given else device
    # With no index DirectML takes the fastest adapter, which need not be the first.
    return {**pack.options, **({} if index is None else {"device_id": index}), **given}


def open_session(
    ort: Any,
    model: str | bytes,
    provider: str,
    pack: InstalledPack | None = None,
    options: Any = None,
    provider_options: dict[str, Any] | None = None,
    device: int | None = None,
    **more: Any,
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
        if pack:
            settings = built_in_options(pack, settings, device)
        elif device is not None:
            settings.setdefault("device_id", device)
        if calls_for(provider).sequential_only:
            options.enable_mem_pattern = False
            options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        providers = [(provider, settings)]
    session = ort.InferenceSession(model, options, providers=providers, enable_fallback=False, **more)
    session.disable_fallback()
    if session.get_providers()[0] != provider:
        raise ProviderUnavailable(f"{provider} could not be loaded, and ORT put the session on the CPU")
    return session
