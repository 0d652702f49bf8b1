"""A provider is a value: one way in which ONNX Runtime reaches a device, with the rules that are its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ortdoctor.providers.build_rules import BuildRules
from ortdoctor.providers.knobs import Knob, SpeedTraits
from ortdoctor.providers.pack_rules import PackRules

if TYPE_CHECKING:
    from ortdoctor.binaries.library import Library
    from ortdoctor.facts.machine import Device, Survey
    from ortdoctor.platforms import Platform
    from ortdoctor.platforms.loader.process import Process
    from ortdoctor.providers.companion import Companion
    from ortdoctor.providers.fix_rules import FixRules


class LibraryGroup(NamedTuple):
    """Libraries of a provider's that are one link of the chain. A finding about them has that `component`."""

    component: str
    title: str
    meaning: str


class DriverLink(NamedTuple):
    """The driver through which a provider reaches its device, as the chain shows it."""

    value: str  # Its version, or else its name or its state.
    lines: tuple[str, ...]
    working: bool | None = None  # None where only a proof can tell.
    present: bool = False  # Whether the survey itself has found it.


class Compiler(NamedTuple):
    """A provider's own parser and builder, which a helper can ask about a model with no device."""

    title: str
    helper: str  # A module of `standalone`.
    project: str  # The wheel in its pack that the helper needs.
    size_options: tuple[str, ...]  # The provider's options for the least, the usual and the largest input shapes.


class OptionsType(NamedTuple):
    """The object in which C# and C++ take a provider's options, where other providers take a dictionary."""

    variable: str
    name: str
    csharp_call: str
    cpp_call: str


class Provider:
    """A large set of rules is imported when it is first used, so that a command pays only for its own."""

    name: str  # ONNX Runtime's.
    title: str
    project: str | None = None  # The distribution of ONNX Runtime that has it built in.
    # Releases of the CPU's distribution that `project` lacks, each with the later patch that it has, if any.
    unpublished: Mapping[str, str | None] = {}
    vendor: str | None = None  # The only maker whose devices it reaches.
    on_cpu = False
    through_graphics_api = False  # Whether it reaches a GPU of any maker through Direct3D or Vulkan.
    compiles_whole_graphs = False  # If so, it has no fixed set of operators.
    compiler: Compiler | None = None
    driver_lists_users = False  # Whether the helper `gpu_listing` names the processes that compute through it.
    library_groups: tuple[LibraryGroup, ...] = ()
    telltales: tuple[str, ...] = ()  # If it is built in, parts of the names of libraries that it cannot work without.
    knobs: tuple[Knob, ...] = ()  # What `model tune` tries.
    speed = SpeedTraits()
    # How C# and C++ ask for it, if not by `name` without its ending and with a dictionary of options.
    short_name: str | None = None
    options_type: OptionsType | None = None
    options_only_in_python = False
    # For an app's own pack of a provider that ortdoctor does not know.
    default_for: str | None = None  # With this `gpu` field, the pack gets these rules.
    family: str | None = None  # With this word in its name, that provider compiles as this one does.
    archive_parts: tuple[str, ...] = ()  # With archives of these parts, it gets these rules for its libraries.

    def reaches_a_gpu(self, device: str | None) -> bool | None:
        """Whether a session on it uses a GPU or an NPU, given the device that its options name. None if it may."""
        named = (device or "").lower()
        return "cpu" not in named or (None if "gpu" in named or "npu" in named else False)

    def component_of(self, library: str) -> str | None:
        """The component that a library of this file name belongs to, if it is the provider's or its driver's."""
        return None

    def open_parts(self, process: Process, library: Library) -> None:
        """Have a model of the loader open what this library opens by name, and ends its process for want of."""

    def log_values(self, stated: Mapping[str, str], versions: Mapping[str, str]) -> dict[str, str]:
        """Further values for the texts of its log rules, from those of a message and the versions in its log."""
        return {}

    def driver_link(self, survey: Survey, device: Device | None) -> DriverLink:
        if device and not self.through_graphics_api:
            return DriverLink(device.vendor.label, (f"{device.name} is reached through its maker's driver.",))
        api = survey.platform.graphics_api
        return DriverLink(api, (f"The GPU is reached through {api}.",))

    def archive_title(self, filename: str) -> str | None:
        """What to call a download of its libraries."""
        return None

    def pack_versions(self, files: Sequence[str]) -> dict[str, str]:
        """The versions of its library groups, by component, that the names of a pack's archives and libraries show."""
        return {}

    def companions(self, version: str, platform: Platform) -> Sequence[Companion]:
        """The further wheels that this release of its `project` needs."""
        return ()

    @property
    def packs(self) -> PackRules:
        """What set-up asks."""
        return PackRules(self.name)

    @property
    def builds(self) -> BuildRules:
        """What `check` asks."""
        return BuildRules(self.name, self.project, self.through_graphics_api)

    @property
    def fixes(self) -> FixRules:
        """What `fix` asks."""
        from ortdoctor.providers.fix_rules import FixRules  # It takes pydantic and the downloader.

        return FixRules(self.name, self.project, self.companions)
