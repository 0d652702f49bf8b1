"""DirectML, which reaches a GPU of any maker on Windows."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ortdoctor.findings import Cause, Finding, warning
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import SYSTEM_FOLDER, LoadState
from ortdoctor.providers.build_rules import BuildRules, Explain
from ortdoctor.providers.knobs import PRODUCTS, Knob, SpeedTraits
from ortdoctor.providers.pack_rules import PackRules
from ortdoctor.providers.provider import Provider
from ortdoctor.standalone.providers import DIRECTML_PROVIDER

if TYPE_CHECKING:  # `watch` and `Session` would pay for them.
    from ortdoctor.facts.pack import PackSpec
    from ortdoctor.facts.target import OrtBuild, Target

_LIBRARY = "directml.dll"


class DirectMl(Provider):
    name = DIRECTML_PROVIDER
    title = "DirectML"
    project = "onnxruntime-directml"
    unpublished = dict.fromkeys(("1.22.1", "1.23.1", "1.23.2"))
    through_graphics_api = True
    telltales = ("directml",)
    knobs = (
        Knob("no graph fusion", {"ep.dml.disable_graph_fusion": "1"}, of_session=True, cures=True),
        Knob("no metacommands", {"disable_metacommands": "True"}, operators=PRODUCTS, since=(1, 16, 2), cures=True),
    )
    speed = SpeedTraits(compiles_for_shapes=True)
    short_name = "DML"

    @property
    def packs(self) -> PackRules:
        return DirectMlPackRules(self.name)

    @property
    def builds(self) -> BuildRules:
        return DirectMlBuildRules(self.name, self.project, self.through_graphics_api)


class DirectMlPackRules(PackRules):
    notable_names = ("directml",)

    def is_steerable(self, pack: PackSpec) -> bool:
        """DXGI's order depends on the program, so each adapter is proven and stored by its name."""
        return True


class DirectMlBuildRules(BuildRules):
    system_libraries = (_LIBRARY,)

    def is_in(self, disk: Disk, build: OrtBuild) -> bool:
        core = disk.sound_library(build.core)
        return core is not None and any(map(self.is_own_library, core.imports + core.delay_imports))

    def opened_before_core(self, disk: Disk, build: OrtBuild) -> Path | None:
        return disk.find(build.folder, "DirectML.dll")

    def findings(self, target: Target, explain: Explain) -> Iterator[Finding]:
        for load in target.needed_loads:
            borrowed = load.state is LoadState.SYSTEM or load.via == SYSTEM_FOLDER
            if target.build and borrowed and self.is_own_library(load.name):
                folder = target.build.folder
                summary = (
                    "There is no DirectML.dll beside ONNX Runtime, so Windows' own is used, which is often too old."
                )
                remedy = f"Copy the DirectML.dll that came with this ONNX Runtime to {folder}."
                yield warning(Cause.LIBRARY_CONFLICT, summary, f"{folder} has no DirectML.dll", remedy=remedy)

    def is_own_library(self, name: str) -> bool:
        return name.lower() == _LIBRARY
