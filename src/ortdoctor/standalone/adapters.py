"""A helper that lists the GPUs and NPUs of every maker: those on the PCI bus, then the graphics adapters."""

from __future__ import annotations

from .platforms import hardware

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .channel import Channel


def identities(adapters: list[dict[str, Any]]) -> list[str]:
    """A lasting name for each. DXGI's order follows the primary display and each program's GPU preference."""
    kinds = ["{vendor:04x}:{model:04x}:{name}".format(**adapter) for adapter in adapters]
    return [f"adapter:{kind}:{kinds[:number].count(kind)}" for number, kind in enumerate(kinds)]


def main(request: dict[str, Any], channel: Channel) -> None:
    channel.send("pci", devices=hardware.pci_devices())  # First, since a broken driver may end us in the next.
    channel.send("adapters", adapters=hardware.graphics_adapters())
