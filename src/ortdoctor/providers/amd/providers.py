"""MIGraphX, and the ROCm provider that it replaced in ONNX Runtime 1.23."""

from __future__ import annotations

from collections.abc import Mapping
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

    def log_values(self, stated: Mapping[str, str], versions: Mapping[str, str]) -> dict[str, str]:
        values = {"gfx_override": _override(stated.get("gfx_target", ""))}
        if library := parse_library_name(stated.get("library", "")):
            values |= {"rocm_package": library.product.package, "rocm_major": str(library.rocm or "")}
        return values

    @property
    def builds(self) -> BuildRules:
        from ortdoctor.providers.amd.build_rules import AmdBuildRules

        return AmdBuildRules(self.name, self.project)


def _override(target: str) -> str:
    """The value of HSA_OVERRIDE_GFX_VERSION that runs a supported relative's code on this GPU."""
    if not target:
        return ""
    from ortdoctor.providers.amd.gpu_code import overrides_for, posing_as  # Few logs need its readers of binaries.

    usual = overrides_for(f"gfx{target}")[-1:]  # A log does not tell which code is there.
    return next((value for value in usual if posing_as(value) != f"gfx{target}"), "")
