"""Says which packs can serve the Python that runs it."""

from __future__ import annotations

import os
import sys
from typing import Any

from . import pytorch
from .channel import Channel
from .installed import python_abi


def main(request: dict[str, Any], channel: Channel) -> None:
    torch = pytorch.torch_folder()
    channel.send(
        "python",
        abi=python_abi(),
        executable=os.path.abspath(sys.executable),
        prefix=sys.prefix,
        torch_cuda=pytorch.torch_cuda(torch) if torch else None,
        # A ._pth file, as embedded Pythons have, turns this off.
        reads_environment=not (sys.flags.ignore_environment or sys.flags.no_site),
    )
