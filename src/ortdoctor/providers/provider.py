"""A provider is a value: one way in which ONNX Runtime reaches a device, with the rules that are its own."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ortdoctor.providers.build_rules import BuildRules
    from ortdoctor.providers.fix_rules import FixRules
    from ortdoctor.providers.pack_rules import PackRules


class LibraryGroup(NamedTuple):
    """Libraries of a provider's that are one link of the chain. A finding about them has that `component`."""

    component: str
    title: str
    meaning: str


class Provider:
    """Each set of rules is imported when it is first used, so that a command pays only for its own."""

    name: str  # ONNX Runtime's.
    title: str
    project: str | None = None  # The distribution of ONNX Runtime that has it built in.
    on_cpu = False
    library_groups: tuple[LibraryGroup, ...] = ()

    def component_of(self, library: str) -> str | None:
        """The component that a library of this file name belongs to, if it is the provider's or its driver's."""
        return None

    @property
    def packs(self) -> PackRules:
        """What set-up asks."""
        from ortdoctor.providers.pack_rules import PackRules

        return PackRules(self.name)

    @property
    def builds(self) -> BuildRules:
        """What `check` asks."""
        from ortdoctor.providers.build_rules import BuildRules

        return BuildRules(self.name, self.project)

    @property
    def fixes(self) -> FixRules:
        """What `fix` asks."""
        from ortdoctor.providers.fix_rules import FixRules

        return FixRules(self.name, self.project)
