"""Which adapters DirectML is proven on."""

from __future__ import annotations

from collections.abc import Sequence

from ortdoctor.facts.machine import Device, Survey
from ortdoctor.providers.pack_rules import DeviceChoice, Fit, PackRules


class DirectMlPackRules(PackRules):
    steerable = True
    notable_names = ("directml",)

    def to_prove(self, fit: Fit, survey: Survey, wanted: Sequence[Device]) -> list[DeviceChoice]:
        """DXGI's order depends on the program, so each adapter goes by its name."""
        largest_first = sorted(fit.gpus, key=lambda gpu: -(gpu.memory or 0))
        return [DeviceChoice(gpu, name=self.name_of(gpu)) for gpu in largest_first] or [DeviceChoice()]

    def name_of(self, device: Device) -> str | None:
        return device.adapter_identity or str(device.adapter)
