"""What `check` asks of a provider. These answers suit one that is built into ONNX Runtime, or has one library."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import Target, Version


class GroupVersion(NamedTuple):
    """Of one of `Provider.library_groups`."""

    needed: int | None
    found: Version | None = None


@dataclass(frozen=True)
class BuildRules:
    """Only the provider that a build is for is asked (`providers.rules_of`), unless a method says otherwise."""

    provider: str
    project: str | None

    # Further providers that come with its builds, by the NAME in `providers_NAME`. Few people use them.
    side_parts: ClassVar[tuple[str, ...]] = ()
    import_titles: ClassVar[Mapping[str, str]] = {}  # For each of `imports_first`, which is also its loads' part.

    @property
    def part(self) -> str:
        """The NAME in its library's `providers_NAME`, and the part that its loads are filed under."""
        return self.provider.removesuffix("ExecutionProvider").lower()

    # What `check` shows.

    def json_keys(self, target: Target) -> dict[str, Any]:
        """Its keys in the JSON of a target. Every provider is asked."""
        return {}

    def lines(self, target: Target) -> Iterable[tuple[str, str]]:
        """Labelled lines about a target. Every provider is asked."""
        return ()

    def shows_package(self, name: str) -> bool:
        """Whether an installed distribution is worth listing. Every provider is asked."""
        return name == self.part

    def shows_library(self, name: str) -> bool:
        """Whether a library is worth listing even when it is in order. Every provider is asked."""
        return self.is_own_library(name)

    def group_versions(self, target: Target) -> dict[str, GroupVersion]:
        """By component, for each group of libraries that this build needs."""
        return {}

    def library_versions(self, target: Target) -> Mapping[Path, Version | None]:
        """Those that are known better than a file's header tells."""
        return {}

    # What a proof of the target needs.

    def imports_first(self, target: Target) -> tuple[str, ...]:
        """The modules that programs import ahead of ONNX Runtime, and whose libraries it then gets."""
        return ()

    def provider_options(self, target: Target) -> dict[str, str]:
        """Those with which a pass shows that the device works."""
        return {}

    def is_own_library(self, name: str) -> bool:
        """Whether the provider is given the process's copy of this library, which a helper must then preload."""
        return self.part in name.lower() and "onnxruntime" not in name.lower()

    def needed_major(self, target: Target) -> int | None:
        """The major version of its libraries that the driver has to support."""
        return None

    def ran_on_software(self, survey: Survey) -> bool:
        """Whether a pass on this computer can only have been on a software adapter."""
        return False

    def as_proven(self, target: Target, loaded: Iterable[str]) -> Target:
        """The target, corrected by the paths of the libraries that a passing proof had loaded."""
        return target


class AdapterBuildRules(BuildRules):
    """For a provider that reaches a GPU through the system's graphics API."""

    def ran_on_software(self, survey: Survey) -> bool:
        adapters = [gpu for gpu in survey.gpus if gpu.adapter is not None]
        return bool(adapters) and all(gpu.software for gpu in adapters)
