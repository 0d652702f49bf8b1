"""The survey's helper: the makers' drivers, then the graphics adapters, in one process since each start costs time."""

from __future__ import annotations

from . import adapters, providers
from .channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main(request: dict[str, Any], channel: Channel) -> None:
    providers.ask_drivers(channel)
    adapters.main(request, channel)
