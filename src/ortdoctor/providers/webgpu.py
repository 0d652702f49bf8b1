"""WebGPU, which reaches a GPU of any maker through its graphics driver."""

from __future__ import annotations

from ortdoctor.findings import Component
from ortdoctor.providers.knobs import CONVOLUTIONS, Knob
from ortdoctor.providers.provider import Provider


class WebGpu(Provider):
    name = "WebGpuExecutionProvider"
    title = "WebGPU"
    project = "onnxruntime-webgpu"
    through_graphics_api = True
    telltales = ("vulkan", "d3d12")
    knobs = (Knob("NCHW layout", {"preferredLayout": "NCHW"}, operators=CONVOLUTIONS, cures=True),)
    short_name = title

    def component_of(self, library: str) -> str | None:
        return Component.DRIVER if library.lower().startswith(("libvulkan", "vulkan")) else None
