"""The survey's helper: NVIDIA's driver, then the graphics adapters, in one process since each start costs time."""

from __future__ import annotations

from . import adapters, nvidia
from .channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main(request: dict[str, Any], channel: Channel) -> None:
    nvidia.main(request, channel)
    adapters.main(request, channel)
