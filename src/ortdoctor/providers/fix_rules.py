"""What `fix` asks of a provider. These answers suit one whose wheel holds all that it needs."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class FixRules:
    provider: str
    project: str | None
