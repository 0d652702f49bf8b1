"""CUDA, TensorRT and TensorRT for RTX."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ortdoctor import words
from ortdoctor.facts.machine import Device, DriverState, Survey, Vendor
from ortdoctor.findings import Component
from ortdoctor.providers.knobs import (
    ARENA,
    CONV_1D,
    CONVOLUTIONS,
    FOLDER,
    PRODUCTS,
    RECURRENT,
    Knob,
    Search,
    SpeedTraits,
)
from ortdoctor.providers.nvidia.libraries import archive_title, major_of, parse_library_name
from ortdoctor.providers.nvidia.releases import UNPUBLISHED
from ortdoctor.providers.provider import Compiler, DriverLink, LibraryGroup, OptionsType, Provider
from ortdoctor.standalone.providers import CUDA_PROVIDER, TENSORRT_PROVIDER

if TYPE_CHECKING:
    from ortdoctor.binaries.library import Library
    from ortdoctor.platforms.loader.process import Process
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
_SEARCH = Search("cudnn_conv_algo_search", "HEURISTIC", "EXHAUSTIVE", "DEFAULT", (1, 20))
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


class DriverDescription(NamedTuple):
    maker: Vendor
    version: str | None
    state: str  # In a word or two.
    working: bool
    supports: str  # "CUDA up to 13.0", or nothing.
    wanted: bool  # Whether anything here needs this driver.
    json: dict[str, str | None]

    @property
    def title(self) -> str:
        return f"{self.maker.label} driver"

    @property
    def line(self) -> str:
        first, space, rest = self.state.partition(" ")
        state = None if self.working else (first.lower() if first.istitle() else first) + space + rest
        return ", ".join(filter(None, (self.version, self.supports and f"for {self.supports}", state)))


def describe_driver(survey: Survey) -> DriverDescription:
    """NVIDIA's is the one driver that the survey asks about itself."""
    from ortdoctor.providers.nvidia.driver_findings import has_nvidia

    driver = survey.driver
    cuda = words.dotted(driver.cuda) if driver.cuda else None
    return DriverDescription(
        maker=Vendor.NVIDIA,
        version=driver.version,
        state=DRIVER_STATES[driver.state],
        working=driver.state is DriverState.WORKING,
        supports=f"CUDA up to {cuda}" if cuda else "",
        wanted=has_nvidia(survey),
        json={"state": driver.state.value, "version": driver.version, "cuda": cuda},
    )


class _Nvidia(Provider):
    driver_lists_users = True
    vendor = Vendor.NVIDIA

    def archive_title(self, filename: str) -> str | None:
        return archive_title(filename)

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
        jetpack = f"JetPack {survey.jetson.jetpack}" if survey.jetson and survey.jetson.jetpack else None
        if jetpack:
            lines.append(f"It comes with this Jetson's {jetpack}.")
        return DriverLink(
            jetpack or driver.version or state, tuple(lines), working, driver.state is not DriverState.ABSENT
        )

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
    name = CUDA_PROVIDER
    title = "CUDA"
    project = "onnxruntime-gpu"
    unpublished = UNPUBLISHED
    library_groups = (_CUDA, _CUDNN)
    default_for = "nvidia"
    archive_parts = ("cuda", "cudnn")
    knobs = (
        Knob("heuristic search", {_SEARCH.option: _SEARCH.quick}, operators=CONVOLUTIONS, cures=True),
        Knob("NHWC layout", {"prefer_nhwc": "1"}, operators=CONVOLUTIONS, since=(1, 21)),
        Knob("other 1-D padding", {"cudnn_conv1d_pad_to_nc1d": "1"}, operators=(CONV_1D,)),
        Knob("no TF32", {"use_tf32": "0"}, operators=PRODUCTS + RECURRENT, float32=True, since=(1, 18), cures=True),
    )
    speed = SpeedTraits(_SEARCH, pool=ARENA)
    options_type = OptionsType("cuda", "CUDAProviderOptions", "CUDA", "CUDA_V2")

    def open_parts(self, process: Process, library: Library) -> None:
        from ortdoctor.providers.nvidia import cudnn

        if cudnn.is_front(library.path.name):
            cudnn.load_parts(process, library, major_of(library.path.name), _CUDNN.component)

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
    short_name = "NvTensorRtRtx"
    compiles_whole_graphs = True
    compiler = Compiler(
        title,
        "providers.tensorrt_rtx",
        "tensorrt-rtx-cu13-bindings",
        ("nv_profile_min_shapes", "nv_profile_opt_shapes", "nv_profile_max_shapes"),
    )
    library_groups = (_CUDA,)
    family = "tensorrt"
    knobs = (Knob("kernel cache", {"nv_runtime_cache_path": FOLDER}),)


class TensorRt(Provider):
    """It comes with CUDA's builds, whose rules speak for it."""

    name = TENSORRT_PROVIDER
    title = "TensorRT"
    compiles_whole_graphs = True
    knobs = (
        Knob("engine cache", {"trt_engine_cache_enable": "True", "trt_engine_cache_path": FOLDER}),
        Knob("float16", {"trt_fp16_enable": "True"}, float32=True),
    )
    speed = SpeedTraits(compiles_for_shapes=True)
    options_type = OptionsType("trt", "TensorRTProviderOptions", "Tensorrt", "TensorRT_V2")
