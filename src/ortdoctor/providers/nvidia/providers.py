"""CUDA and TensorRT for RTX."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ortdoctor.findings import Component
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.providers.provider import LibraryGroup, Provider

if TYPE_CHECKING:
    from ortdoctor.providers.build_rules import BuildRules
    from ortdoctor.providers.fix_rules import FixRules
    from ortdoctor.providers.pack_rules import PackRules

_CUDA = LibraryGroup("cuda", "CUDA", "NVIDIA's libraries for computing on its GPUs.")
_CUDNN = LibraryGroup("cudnn", "cuDNN", "NVIDIA's library of building blocks for neural networks.")


class _Nvidia(Provider):
    def component_of(self, library: str) -> str | None:
        name = library.lower()
        if name.startswith(("libcuda.", "nvcuda")):
            return Component.DRIVER
        if "cudnn" in name:
            return _CUDNN.component
        return _CUDA.component if parse_library_name(name) else None

    @property
    def packs(self) -> PackRules:
        from ortdoctor.providers.nvidia.pack_rules import NvidiaPackRules

        return NvidiaPackRules(self.name)


class Cuda(_Nvidia):
    name = "CUDAExecutionProvider"
    title = "CUDA"
    project = "onnxruntime-gpu"
    library_groups = (_CUDA, _CUDNN)

    @property
    def builds(self) -> BuildRules:
        from ortdoctor.providers.nvidia.build_rules import CudaBuildRules

        return CudaBuildRules(self.name, self.project)

    @property
    def fixes(self) -> FixRules:
        from ortdoctor.providers.nvidia.fix_rules import CudaFixRules

        return CudaFixRules(self.name, self.project)


class TensorRtForRtx(_Nvidia):
    name = "NvTensorRTRTXExecutionProvider"
    title = "TensorRT for RTX"
    library_groups = (_CUDA,)
