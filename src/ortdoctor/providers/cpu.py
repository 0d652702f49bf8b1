"""The CPU, which every build has and which takes over when a GPU fails."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ortdoctor.facts.machine import Device, Survey
from ortdoctor.findings import Finding
from ortdoctor.providers.knobs import CONVOLUTIONS, THREADS, Knob, optimising
from ortdoctor.providers.pack_rules import Fit, PackRules
from ortdoctor.providers.provider import Provider
from ortdoctor.standalone.installed import CPU_PROVIDER

if TYPE_CHECKING:
    from ortdoctor.facts.pack import PackSpec


class Cpu(Provider):
    name = CPU_PROVIDER
    title = "CPU"
    project = "onnxruntime"
    on_cpu = True
    default_for = "none"
    knobs = (
        Knob(THREADS, {"intra_op_num_threads": THREADS}, of_session=True),
        optimising("plain layout", "ORT_ENABLE_EXTENDED", CONVOLUTIONS),  # The last level blocks the channels.
        Knob("no spinning", {"session.intra_op.allow_spinning": "0"}, of_session=True),
    )

    @property
    def packs(self) -> PackRules:
        return CpuPackRules(self.name)


class CpuPackRules(PackRules):
    gpu_fields = ("none",)

    def has_hardware(self, pack: PackSpec, survey: Survey) -> bool:
        return True

    def fit(self, pack: PackSpec, survey: Survey, wanted: Sequence[Device]) -> Fit:
        return Fit(pack)

    def reasons(self, survey: Survey, fits: Sequence[Fit], choice: PackSpec, others: Sequence[Device]) -> list[Finding]:
        return []
