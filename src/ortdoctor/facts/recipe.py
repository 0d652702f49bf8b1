"""What one installed pack is made of: pinned archives for one system and Python, and what is borrowed instead."""

from __future__ import annotations

import hashlib
import os

from pydantic import BaseModel, ConfigDict

from ortdoctor.facts.pack import Archive, ArchivePart, PackSpec
from ortdoctor.facts.python import folder_prefix
from ortdoctor.packs.superseded import is_superseded
from ortdoctor.platforms import X86_64, Platform, System, platform_of_system


class Loan(BaseModel):
    """Libraries that the machine already has, which stand in for every archive of one part."""

    model_config = ConfigDict(frozen=True)

    part: ArchivePart
    folder: str
    names: tuple[str, ...]

    @property
    def paths(self) -> list[str]:
        return [os.path.join(self.folder, name) for name in self.names]

    @property
    def intact(self) -> bool:
        return all(map(os.path.isfile, self.paths))


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True)

    spec: PackSpec
    system: System
    abi: str
    architecture: str = X86_64
    loans: tuple[Loan, ...] = ()

    @classmethod
    def of(cls, pack: PackSpec, platform: Platform, abi: str) -> Recipe:
        """The pack with nothing borrowed, for a platform that it has archives for."""
        assert platform.system
        spec = pack.as_built_for(platform, abi)
        return cls(spec=spec, system=platform.system, abi=abi, architecture=platform.architecture)

    @property
    def platform(self) -> Platform:
        return platform_of_system(self.system, self.architecture)

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def archives(self) -> tuple[Archive, ...]:
        borrowed = {loan.part for loan in self.loans}
        return tuple(one for one in self.spec.archives_for(self.platform, self.abi) if one.part not in borrowed)

    @property
    def name(self) -> str:
        """Its folder's name: short, for Windows' sake, and different whenever its content would be."""
        parts = [self.spec.provider, *sorted(one.sha256 for one in self.archives)]
        parts += [path for loan in self.loans for path in loan.paths]
        return (
            folder_prefix(self.id, self.abi, self.architecture) + hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]
        )

    @property
    def has_stand_in_cudnn(self) -> bool:
        """Whether its cuDNN is borrowed or superseded, so that set-up has another to offer."""
        superseded = (one for one in self.archives if is_superseded(one))
        return ArchivePart.CUDNN in {one.part for one in self.loans} | {one.part for one in superseded}

    def pinned(self) -> Recipe:
        return self.model_copy(update={"loans": ()})
