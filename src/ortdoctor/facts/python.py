"""The Python that a pack has to serve, and the names that the store and the user know it by."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ortdoctor.platforms import X86_64, this_platform
from ortdoctor.standalone.installed import python_key


@dataclass(frozen=True)
class Python:
    executable: Path
    abi: str
    answer: Mapping[str, Any] = field(default_factory=dict, compare=False)  # All that it told; providers read theirs.
    reads_environment: bool = True
    prefix: Path | None = None  # None for our own.
    architecture: str = field(default_factory=lambda: this_platform().architecture)

    @property
    def key(self) -> str:
        """What the store keeps its state under."""
        return python_key(self.abi, self.architecture)

    def folder_prefix(self, pack_id: str) -> str:
        return folder_prefix(pack_id, self.abi, self.architecture)


def folder_prefix(pack_id: str, abi: str, architecture: str) -> str:
    """What the folders of one pack for one Python begin with.

    Release 0.1.0 takes every `PACK-ABI-` folder for an x86-64 Python's, and deletes those that it cannot read.
    """
    python = abi if architecture == X86_64 else f"{abi}_{architecture.replace('-', '')}"
    return f"{pack_id}-{python}-"


def describe_abi(abi: str) -> str:
    """`cp313t` as "Python 3.13t"."""
    match = re.fullmatch(r"cp(\d)(\d+t?)(-32bit)?", abi)
    return f"{'32-bit ' if match[3] else ''}Python {match[1]}.{match[2]}" if match else abi
