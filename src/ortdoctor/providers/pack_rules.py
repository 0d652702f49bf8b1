"""What set-up asks of a provider. These answers suit one that needs only the GPU's graphics driver."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class PackRules:
    provider: str
    gpu_fields: ClassVar[tuple[str, ...]] = ("any", "amd", "intel")  # The packs that these rules are for.


class CpuPackRules(PackRules):
    gpu_fields = ("none",)
