"""DirectML, whose devices are DXGI's adapters."""

from __future__ import annotations

from .plain import ProviderCalls


class DirectMlCalls(ProviderCalls):
    sequential_only = True
    c_appender = "OrtSessionOptionsAppendExecutionProvider_DML"

    def device_identities(self) -> list[str]:
        from ..adapters import identities
        from ..platforms import hardware

        return identities(hardware.graphics_adapters())
