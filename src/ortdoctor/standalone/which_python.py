"""Says which packs can serve the Python that runs it."""

from __future__ import annotations

import os
import sys

from .channel import Channel
from .installed import python_abi, python_architecture
from .providers import pytorch

TYPE_CHECKING = False  # Every `run` waits for this helper.
if TYPE_CHECKING:
    from typing import Any


def main(request: dict[str, Any], channel: Channel) -> None:
    channel.send(
        "python",
        abi=python_abi(),
        architecture=python_architecture(),
        executable=os.path.abspath(sys.executable),
        prefix=sys.prefix,
        # A ._pth file, as embedded Pythons have, turns this off.
        reads_environment=not (sys.flags.ignore_environment or sys.flags.no_site),
        **pytorch.facts(),
    )
