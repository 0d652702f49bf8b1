"""Every provider that ortdoctor knows. The rest of the program reaches them through this module alone."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ortdoctor.findings import Component
from ortdoctor.providers.amd.providers import MiGraphX, RocmProvider
from ortdoctor.providers.build_rules import BuildRules
from ortdoctor.providers.cpu import Cpu
from ortdoctor.providers.directml import DirectMl
from ortdoctor.providers.nvidia.providers import Cuda, TensorRt, TensorRtForRtx, describe_driver
from ortdoctor.providers.openvino import OpenVino
from ortdoctor.providers.pack_rules import PackLibraries, PackRules
from ortdoctor.providers.provider import Provider
from ortdoctor.providers.webgpu import WebGpu

if TYPE_CHECKING:
    from ortdoctor.facts.machine import Survey
    from ortdoctor.facts.pack import PackSpec  # It takes pydantic, which `Session` does without.
    from ortdoctor.facts.target import Target

__all__ = [
    "CPU",
    "PROVIDERS",
    "Provider",
    "all_pack_rules",
    "component_of",
    "describe_driver",
    "is_notable",
    "libraries_of",
    "provider_named",
    "provider_of",
    "rules_of",
]

CPU = Cpu()
# Where a build has several, the first is the one that it is for. They are imported by name so that a freezer sees them.
PROVIDERS: tuple[Provider, ...] = (
    Cuda(),
    TensorRtForRtx(),
    DirectMl(),
    WebGpu(),
    OpenVino(),
    RocmProvider(),
    MiGraphX(),
    CPU,
)
_OF_NO_BUILD = (TensorRt(),)  # They only come with another's, and so are known by name alone.


def provider_named(name: str) -> Provider:
    """One that ortdoctor does not know, as an app's own pack may hold, has the plain rules."""
    known = (*PROVIDERS, *_OF_NO_BUILD)
    return next((provider for provider in known if provider.name == name), None) or _stand_in(Provider, name)


def provider_of(pack: PackSpec) -> Provider:
    """The pack's provider. An app's own pack of another has the rules that go with its `gpu` field."""
    named = provider_named(pack.provider)
    if pack.gpu in named.packs.gpu_fields:
        return named
    kinds = (type(provider) for provider in PROVIDERS if provider.default_for == pack.gpu)
    provider = _stand_in(next(kinds, Provider), pack.provider)
    provider.knobs, provider.speed = named.knobs, named.speed  # Its options stay its own.
    return provider


def _stand_in(kind: type[Provider], name: str) -> Provider:
    provider = kind()
    provider.name, provider.title = name, name.removesuffix("ExecutionProvider")
    kin = (known for known in PROVIDERS if known.family and known.family in name.lower())
    provider.compiles_whole_graphs = any(known.compiles_whole_graphs for known in kin)
    return provider


def rules_of(target: Target) -> BuildRules:
    """Those of the provider that the target's build is for."""
    provider = provider_named(target.build.provider) if target.build else CPU
    steering = target.python and target.python.steering
    if steering and steering.plugin_device:  # A fix has added it, from a wheel that is whole, so the plain rules do.
        return BuildRules(provider.name, None, provider.through_graphics_api)
    return provider.builds


def all_pack_rules() -> list[PackRules]:
    """One of each kind, for the questions that are about no pack in particular."""
    return list({type(provider.packs): provider.packs for provider in PROVIDERS}.values())


def libraries_of(pack: PackSpec, survey: Survey | None) -> PackLibraries:
    """Any pack may carry another provider's libraries."""
    parts = {archive.part for archive in pack.archives}
    owners = (provider for provider in PROVIDERS if parts.intersection(provider.archive_parts))
    return next(owners, provider_of(pack)).packs.libraries(survey)


def is_notable(path: str) -> bool:
    """Whether a proof records that the library was loaded from there."""
    return any(rules.is_notable(os.path.basename(path)) for rules in all_pack_rules())


def component_of(library: str) -> str:
    """The link of the chain that a library of this file name belongs to."""
    claims = (provider.component_of(library) for provider in PROVIDERS)
    return next(filter(None, claims), Component.RUNTIME)
