"""CUDA and TensorRT for RTX."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ortdoctor import words
from ortdoctor.facts.machine import Device, DriverState, Survey
from ortdoctor.findings import Component
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.providers.provider import DriverLink, LibraryGroup, Provider

if TYPE_CHECKING:
    from ortdoctor.providers.build_rules import BuildRules
    from ortdoctor.providers.fix_rules import FixRules
    from ortdoctor.providers.pack_rules import PackRules

_CUDA = LibraryGroup("cuda", "CUDA", "NVIDIA's libraries for computing on its GPUs.")
_CUDNN = LibraryGroup("cudnn", "cuDNN", "NVIDIA's library of building blocks for neural networks.")
# In a pinned archive's name, or else in that of a borrowed library, which shows the major version alone.
_VERSION_PATTERNS = {
    _CUDA: (r"cuda_runtime\w*-(\d+\.\d+)", r"cublas(?:64_|\.so\.)(\d+)"),
    _CUDNN: (r"cudnn.*?-(\d+\.\d+)", r"cudnn(?:64_|\.so\.)(\d+)"),
}
DRIVER_STATES = {
    DriverState.WORKING: "Working",
    DriverState.ABSENT: "Not installed",
    DriverState.NOT_LOADED: "Not running",
    DriverState.MISMATCH: "Mismatched",
    DriverState.STUB: "Only a stub",
    DriverState.HIDDEN: "GPUs hidden",
    DriverState.NO_PERMISSION: "No permission",
    DriverState.NO_CUDA_LIBRARY: "Incomplete",
    DriverState.NO_FABRIC: "Waiting",
    DriverState.NO_MIG_INSTANCE: "No MIG instance",
    DriverState.FAILED: "Fails to start",
    DriverState.UNKNOWN: "Not known",
}


class _Nvidia(Provider):
    def component_of(self, library: str) -> str | None:
        name = library.lower()
        if name.startswith(("libcuda.", "nvcuda")):
            return Component.DRIVER
        if "cudnn" in name:
            return _CUDNN.component
        return _CUDA.component if parse_library_name(name) else None

    def driver_link(self, survey: Survey, device: Device | None) -> DriverLink:
        driver = survey.driver
        state = DRIVER_STATES[driver.state]
        lines = [f"NVIDIA's driver: {state}"]
        if driver.cuda:
            lines.append(f"It supports CUDA up to {words.dotted(driver.cuda)}, whichever CUDA is installed.")
        working = None if driver.state is DriverState.UNKNOWN else driver.state is DriverState.WORKING
        return DriverLink(driver.version or state, tuple(lines), working, driver.state is not DriverState.ABSENT)

    def pack_versions(self, files: Sequence[str]) -> dict[str, str]:
        versions = {}
        for group in self.library_groups:
            matches = (re.search(pattern, name) for pattern in _VERSION_PATTERNS[group] for name in files)
            if match := next(filter(None, matches), None):
                versions[group.component] = match[1]
        return versions

    @property
    def packs(self) -> PackRules:
        from ortdoctor.providers.nvidia.pack_rules import NvidiaPackRules

        return NvidiaPackRules(self.name)


class Cuda(_Nvidia):
    name = "CUDAExecutionProvider"
    title = "CUDA"
    project = "onnxruntime-gpu"
    library_groups = (_CUDA, _CUDNN)

    def log_values(self, stated: Mapping[str, str], versions: Mapping[str, str]) -> dict[str, str]:
        from ortdoctor.providers.nvidia.log_values import log_values

        return log_values(stated, versions)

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
    compiles_whole_graphs = True
    library_groups = (_CUDA,)
