"""Runs pip or uv as a helper, so that it cannot outlive a killed `fix` and write on while that is being undone."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import Any

from .channel import Channel


def main(request: dict[str, Any], channel: Channel) -> None:
    command = request["command"]
    if sys.platform == "win32":  # Children join this process's job.
        subprocess.run(command, check=True)
    else:
        os.execv(command[0], command)  # The signal at the parent's death is kept by exec, and not by fork.
