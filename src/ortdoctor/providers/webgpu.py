"""WebGPU, which reaches a GPU of any maker through its graphics driver."""

from __future__ import annotations

from ortdoctor.findings import Component
from ortdoctor.providers.provider import Provider


class WebGpu(Provider):
    name = "WebGpuExecutionProvider"
    title = "WebGPU"
    project = "onnxruntime-webgpu"

    def component_of(self, library: str) -> str | None:
        return Component.DRIVER if library.lower().startswith(("libvulkan", "vulkan")) else None
