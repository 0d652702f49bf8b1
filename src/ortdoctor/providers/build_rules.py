"""What `check` asks of a provider. These answers suit one that is built into ONNX Runtime and needs no library."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class BuildRules:
    provider: str
    project: str | None
