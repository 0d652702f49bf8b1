"""Reading and judging a build of ONNX Runtime for DirectML."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ortdoctor.facts.target import OrtBuild, Target
from ortdoctor.findings import Cause, Finding, warning
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import SYSTEM_FOLDER, LoadState
from ortdoctor.providers.build_rules import AdapterBuildRules, Explain

_LIBRARY = "directml.dll"


class DirectMlBuildRules(AdapterBuildRules):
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
