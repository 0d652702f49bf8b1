"""MIGraphX, and the ROCm provider that it replaced in ONNX Runtime 1.23."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ortdoctor.facts.machine import Device, Survey, Vendor
from ortdoctor.providers.amd.libraries import ROCM, parse_library_name
from ortdoctor.providers.knobs import ARENA, FOLDER, SpeedTraits
from ortdoctor.providers.provider import DriverLink, LibraryGroup, Provider
from ortdoctor.standalone.providers import MIGRAPHX_PROVIDER, ROCM_PROVIDER

if TYPE_CHECKING:
    from ortdoctor.providers.build_rules import BuildRules
    from ortdoctor.providers.fix_rules import FixRules


class _OnRocm(Provider):
    vendor = Vendor.AMD
    library_groups = (LibraryGroup(ROCM, "ROCm", "AMD's libraries, which compile a model for the GPU and run it."),)

    def component_of(self, library: str) -> str | None:
        return ROCM if parse_library_name(library) else None

    def driver_link(self, survey: Survey, device: Device | None) -> DriverLink:
        return DriverLink("amdgpu", ("ROCm reaches the GPU through AMD's driver in the kernel.",))

    @property
    def fixes(self) -> FixRules:
        from ortdoctor.providers.amd.fix_rules import AmdFixRules

        return AmdFixRules(self.name, self.project)


class RocmProvider(_OnRocm):
    name = ROCM_PROVIDER
    title = "ROCm"
    project = "onnxruntime-rocm"
    speed = SpeedTraits(pool=ARENA)
    options_only_in_python = True  # ORT has dropped it, and its C++ options were never texts.

    @property
    def builds(self) -> BuildRules:
        from ortdoctor.providers.amd.build_rules import RocmBuildRules

        return RocmBuildRules(self.name, self.project)


class MiGraphX(_OnRocm):
    name = MIGRAPHX_PROVIDER
    title = "MIGraphX"
    project = "onnxruntime-migraphx"
    compiles_whole_graphs = True
    speed = SpeedTraits(compiles_for_shapes=True, cache={"migraphx_model_cache_dir": FOLDER})

    @property
    def builds(self) -> BuildRules:
        from ortdoctor.providers.amd.build_rules import AmdBuildRules

        return AmdBuildRules(self.name, self.project)
