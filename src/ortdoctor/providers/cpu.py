"""The CPU, which every build has and which takes over when a GPU fails."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ortdoctor.providers.provider import Provider
from ortdoctor.standalone.installed import CPU_PROVIDER

if TYPE_CHECKING:
    from ortdoctor.providers.pack_rules import PackRules


class Cpu(Provider):
    name = CPU_PROVIDER
    title = "CPU"
    project = "onnxruntime"
    on_cpu = True
    default_for = "none"

    @property
    def packs(self) -> PackRules:
        from ortdoctor.providers.pack_rules import CpuPackRules

        return CpuPackRules(self.name)
