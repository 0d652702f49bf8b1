"""What set-up asks of a provider. These answers suit one that needs only the GPU's graphics driver."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class PackRules:
    provider: str
