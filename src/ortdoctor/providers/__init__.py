"""Every provider that ortdoctor knows. The rest of the program reaches them through this module alone."""

from __future__ import annotations

from ortdoctor.findings import Component
from ortdoctor.providers.cpu import Cpu
from ortdoctor.providers.directml import DirectMl
from ortdoctor.providers.nvidia.providers import Cuda, TensorRtForRtx
from ortdoctor.providers.provider import Provider
from ortdoctor.providers.webgpu import WebGpu

__all__ = ["CPU", "PROVIDERS", "Provider", "component_of", "provider_named"]

CPU = Cpu()
# Where a build has several, the first is the one that it is for. They are imported by name so that a freezer sees them.
PROVIDERS: tuple[Provider, ...] = (Cuda(), TensorRtForRtx(), DirectMl(), WebGpu(), CPU)


def provider_named(name: str) -> Provider:
    """One that ortdoctor does not know, as an app's own pack may hold, has the plain rules."""
    if known := next((provider for provider in PROVIDERS if provider.name == name), None):
        return known
    other = Provider()
    other.name, other.title = name, name.removesuffix("ExecutionProvider")
    return other


def component_of(library: str) -> str:
    """The link of the chain that a library of this file name belongs to."""
    claims = (provider.component_of(library) for provider in PROVIDERS)
    return next(filter(None, claims), Component.RUNTIME)
