"""WebGPU, which reaches a GPU of any maker through its graphics driver."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ortdoctor.findings import Component
from ortdoctor.providers.provider import Provider

if TYPE_CHECKING:
    from ortdoctor.providers.build_rules import BuildRules


class WebGpu(Provider):
    name = "WebGpuExecutionProvider"
    title = "WebGPU"
    project = "onnxruntime-webgpu"
    through_graphics_api = True
    telltales = ("vulkan", "d3d12")

    def component_of(self, library: str) -> str | None:
        return Component.DRIVER if library.lower().startswith(("libvulkan", "vulkan")) else None

    @property
    def builds(self) -> BuildRules:
        from ortdoctor.providers.build_rules import AdapterBuildRules

        return AdapterBuildRules(self.name, self.project)
