"""What `check` asks of a provider. These answers suit one that is built into ONNX Runtime, or has one library."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ortdoctor.binaries.symbols import exports
from ortdoctor.facts.machine import DeviceKind, Survey
from ortdoctor.findings import Finding
from ortdoctor.platforms import platform_of_format
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import Load, Process
from ortdoctor.versions import Version

if TYPE_CHECKING:  # `watch` and `Session` would pay for it.
    from ortdoctor.facts.target import OrtBuild, Target, Wrapper

Explain = Callable[["Target", list[Load]], Iterable[Finding]]  # The general rules for loads that have failed.


class GroupVersion(NamedTuple):
    """Of one of `Provider.library_groups`."""

    needed: int | None
    found: Version | None = None


class ForcedDevice(NamedTuple):
    """A kind of device, or None for the processor, and the provider's options that leave it no other."""

    kind: DeviceKind | None = DeviceKind.GPU
    options: Mapping[str, str] = {}


class SideProvider(NamedTuple):
    """One of `side_parts` whose libraries are there, so that it is worth a proof of its own."""

    name: str
    title: str
    part: str
    imports_first: str | None = None  # The Python module that loads them.


@dataclass(frozen=True)
class BuildRules:
    """Only the provider that a build is for is asked (`providers.rules_of`), unless a method says otherwise."""

    provider: str
    project: str | None
    through_graphics_api: bool = False

    # Further providers that come with its builds, by the NAME in `providers_NAME`. Few people use them.
    side_parts: ClassVar[tuple[str, ...]] = ()
    driver_libraries: ClassVar[tuple[str, ...]] = ()  # The survey judges these, so that their absence is no finding.
    system_libraries: ClassVar[tuple[str, ...]] = ()  # Others that a computer has, and so need be in no app's folder.
    variables: ClassVar[tuple[str, ...]] = ()  # Those that steer it, which a start script may set.
    has_no_pack: ClassVar[bool] = False  # If so, where its findings offer a move it is to another provider.
    signs: ClassVar[Mapping[str, re.Pattern[bytes]]] = {}  # What to look for in an app's own code: `Target.signs`.
    has_library: ClassVar[bool] = False  # Whether it is never built in, so that a build without one has lost it.
    nuget_advice: ClassVar[str] = ""
    import_titles: ClassVar[Mapping[str, str]] = {}  # For each of `imports_first`, which is also its loads' part.

    @property
    def part(self) -> str:
        """The NAME in its library's `providers_NAME`, and the part that its loads are filed under."""
        return self.provider.removesuffix("ExecutionProvider").lower()

    @property
    def export(self) -> str:
        """What a C library exports if it is built with the provider."""
        return f"OrtSessionOptionsAppendExecutionProvider_{self.provider.removesuffix('ExecutionProvider')}"

    # Reading a build, and playing the loader.

    def is_in(self, disk: Disk, build: OrtBuild) -> bool:
        """Whether the files hold it. Every provider is asked. A plugin that lies there is not the build's own."""
        library = build.libraries.get(self.part)
        return bool(library) and set(exports(disk.sound_library(library), "GetProvider|CreateEpFactories")) != {
            "CreateEpFactories"
        }

    def is_declared(self, disk: Disk, build: OrtBuild) -> bool:
        """Whether the build says that it is for it. Every provider is asked, if the files hold none."""
        return build.package is not None and build.package == self.project

    def claim(self, disk: Disk, build: OrtBuild) -> OrtBuild:
        library = build.libraries.get(self.part)
        offered = exports(
            disk.sound_library(build.core) if library else None, r"OrtSessionOptionsAppendExecutionProvider_\w+"
        )
        if build.core == build.c_library:
            without = "OrtSessionOptionsAppendExecutionProvider_CPU" in offered and self.export not in offered
            # A provider without GetProvider is a plugin, which any build can load.
            lacks = without and bool(exports(disk.sound_library(library), "GetProvider"))
        else:
            lacks = build.package == "onnxruntime" and bool(disk.sound_library(library))
        if self.has_library and not library and (core := disk.sound_library(build.core)):
            library = build.folder / platform_of_format(core.format).library_file(f"onnxruntime_providers_{self.part}")
        return replace(
            build, provider=self.provider, part=self.part, provider_library=library, core_lacks_provider=lacks
        )

    def with_facts(self, disk: Disk, target: Target, sites: Sequence[Path]) -> Target:
        """Add what is known before any library is looked for. Every provider is asked."""
        return target

    def spare_folders(
        self, disk: Disk, target: Target, environment: Mapping[str, str], known: list[Path]
    ) -> list[Path]:
        """Where its libraries may lie unseen by the loader, the likeliest first. Every provider is asked in turn."""
        sites = target.python.sites if target.python and self.is_for(target) else ()
        return [*known, *(site / self.part / name for site in sites for name in ("lib", "libs"))]

    def is_for(self, target: Target) -> bool:
        """Whether the target's build is for this provider."""
        return target.build is not None and target.build.provider == self.provider

    def play_imports_first(self, process: Process, target: Target) -> None:
        """Load what `imports_first` would."""

    def opened_before_core(self, disk: Disk, build: OrtBuild) -> Path | None:
        return None

    def play_provider(self, process: Process, target: Target, build: OrtBuild) -> None:
        if build.provider_library:
            self._open(process, target, build.provider_library, self.part)

    def _open(self, process: Process, target: Target, library: Path, part: str) -> Load:
        shared = target.platform.library_file("onnxruntime_providers_shared")
        process.open(process.disk.find(library.parent, shared) or library.parent / shared, part)
        return process.open(library, part)

    def after_play(self, target: Target, process: Process, alone: Sequence[Load], *, gpu_code: bool) -> Target:
        """Add what the loads show. `alone` are those without `imports_first`, if any. Every provider is asked."""
        return target

    def with_surroundings(self, disk: Disk, target: Target, environment: Mapping[str, str]) -> Target:
        """Add what only this provider needs to know of the computer, once the loads are known."""
        return target

    # Its own static findings.

    def hardware_findings(self, target: Target, survey: Survey) -> Iterable[Finding]:
        """What no library can mend. It is also asked if its package is installed, but overwritten."""
        return ()

    def explain_absent(self, target: Target, loads: list[Load]) -> tuple[list[Finding], list[Load]]:
        """Its findings about libraries that are nowhere, and the loads that it leaves to the general rules."""
        return [], loads

    def title_of(self, library: str) -> str:
        return library

    def how_to_reach(self, target: Target, paths: list[Path]) -> str | None:
        """Its own way to load libraries that are out of the loader's sight, to follow "Or, by hand:"."""
        return None

    def findings(self, target: Target, explain: Explain) -> Iterable[Finding]:
        return ()

    def clash_with(self, target: Target, wrapper: Wrapper, release: str | None = None) -> str | None:
        """A sentence, if the wrapper's build for this provider cannot work with the target's, or with that release."""
        return None

    def beyond_a_fix(self, target: Target, survey: Survey, finding: Finding) -> str | None:
        """What to advise instead, if a fix would leave this finding as it is."""
        return None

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

    def forced_devices(self, target: Target, survey: Survey) -> list[ForcedDevice]:
        """At least one. They are tried in turn, until one passes. A plugin's is the start-up file's choice."""
        steering = target.python and target.python.steering
        return [ForcedDevice(DeviceKind((steering and steering.plugin_device) or DeviceKind.GPU))]

    def side_providers(self, target: Target) -> list[SideProvider]:
        """They are proven once the build's own provider is."""
        return []

    def is_own_library(self, name: str) -> bool:
        """Whether the provider is given the process's copy of this library, which a helper must then preload."""
        return self.part in name.lower() and "onnxruntime" not in name.lower()

    def ran_on_software(self, survey: Survey) -> bool:
        """Whether a pass on this computer can only have been on a software adapter."""
        return self.through_graphics_api and bool(survey.sole_software_adapters)

    def as_proven(self, target: Target, loaded: Iterable[str]) -> Target:
        """The target, corrected by the paths of the libraries that a passing proof had loaded."""
        return target

    def needs_imports_first(self, target: Target) -> bool:
        """Whether its findings say that libraries are found only through `imports_first`."""
        return False

    def as_proven_alone(self, target: Target) -> Target:
        """The target, corrected by a proof that has passed without `imports_first`."""
        return target
