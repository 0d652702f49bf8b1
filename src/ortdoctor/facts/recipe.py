"""What one installed pack is made of: pinned archives for one system and Python, and what is borrowed instead."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from ortdoctor.actions import Action, Command
from ortdoctor.facts.pack import STORED, Archive, ArchivePart, PackSpec
from ortdoctor.facts.python import describe_abi, folder_prefix
from ortdoctor.facts.superseded import is_superseded
from ortdoctor.platforms import X86_64, Platform, System, platform_of_system
from ortdoctor.standalone.installed import CPU_PACK, python_abi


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
        return tuple(archive for archive in self._pinned_archives if archive.part not in borrowed)

    @property
    def _pinned_archives(self) -> tuple[Archive, ...]:
        return self.spec.archives_for(self.platform, self.abi)

    @property
    def name(self) -> str:
        """Its folder's name: short, for Windows' sake, and different whenever its content would be."""
        parts = [self.spec.provider, *sorted(archive.sha256 for archive in self.archives)]
        parts += [path for loan in self.loans for path in loan.paths]
        parts += [f"{option}={value}" for option, value in sorted(self.spec.options.items())]
        digest = hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]
        return folder_prefix(self.id, self.abi, self.architecture) + digest

    @property
    def stand_ins(self) -> set[ArchivePart]:
        """The parts that are borrowed or superseded, for which set-up has others to offer."""
        return {loan.part for loan in self.loans} | {archive.part for archive in filter(is_superseded, self.archives)}

    def to_stored(self) -> dict[str, Any]:
        """Only what is installed. Release 0.1.0, which may share the store, refuses any other platform's archives."""
        builds = {key: build for key, build in self.spec.builds.items() if key == self.platform.key}
        spec = self.spec.model_copy(update={"archives": self._pinned_archives, "builds": builds, "requires": {}})
        return self.model_copy(update={"spec": spec}).model_dump(mode="json", exclude_defaults=True)

    @classmethod
    def from_stored(cls, data: dict[str, Any]) -> Recipe:
        """Reads past the keys and systems of newer releases. Raises ValueError, KeyError, TypeError, AttributeError."""
        spec, system = data["spec"], data["system"]
        archives = [archive for archive in spec["archives"] if archive["system"] == system]
        builds = {key: build for key, build in spec.get("builds", {}).items() if key.partition("-")[0] == system}
        own = spec | {"archives": archives, "builds": builds, "requires": {}}
        return cls.model_validate(data | {"spec": own}, context=STORED)


@dataclass(frozen=True)
class Install:
    folder: Path
    recipe: Recipe
    libraries: tuple[Path, ...]  # Those to load before ONNX Runtime, in that order.

    @property
    def id(self) -> str:
        return self.recipe.id

    @property
    def site(self) -> Path:
        return self.folder / ArchivePart.RUNTIME.folder

    @property
    def mending(self) -> Action:
        return mending(self.id, self.recipe.abi)


def mending(pack_id: str, abi: str) -> Action:
    """What mends a pack. Every set-up mends the CPU pack, and naming it would turn the GPU off."""
    pack = None if pack_id == CPU_PACK else pack_id
    if abi == python_abi():
        return Action(Command.SETUP, pack=pack)
    return Action(Command.SETUP, pack=pack, python="PATH", purpose=f"With the path of a {describe_abi(abi)}")


class Fault(NamedTuple):
    """A file of a pack, by its path in the pack or its full path if borrowed, and what is wrong with it."""

    name: str
    reason: str
    missing: bool = False
