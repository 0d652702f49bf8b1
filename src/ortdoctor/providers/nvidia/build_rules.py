"""Reading and judging a build of ONNX Runtime for CUDA."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ortdoctor import words
from ortdoctor.binaries.symbols import exports, search_constants
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import OrtBuild, Target, Wrapper
from ortdoctor.findings import Finding
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import Load, Process
from ortdoctor.providers.build_rules import BuildRules, Explain, GroupVersion, SideProvider
from ortdoctor.providers.nvidia import add_ons, library_findings, mendable, reading
from ortdoctor.providers.nvidia.conflict_findings import conflict_findings
from ortdoctor.providers.nvidia.cudnn import cuda_of, is_front, load_parts
from ortdoctor.providers.nvidia.facts import CUDA_PART, TENSORRT_PART, TORCH_PART, CudaFacts, cuda_facts
from ortdoctor.providers.nvidia.gpu_findings import gpu_findings
from ortdoctor.providers.nvidia.libraries import family_of, is_cuda_library, major_of, product_of
from ortdoctor.providers.nvidia.pytorch import import_torch, read_torch
from ortdoctor.providers.nvidia.tensorrt import reading as tensorrt
from ortdoctor.providers.nvidia.tensorrt.findings import driver_findings, tensorrt_findings
from ortdoctor.providers.nvidia.tensorrt.installed import unpacked_folders
from ortdoctor.providers.nvidia.toolkits import folders_here
from ortdoctor.standalone.providers import TENSORRT_PROVIDER
from ortdoctor.versions import Version

_SHOWN_LIBRARIES = re.compile(r"^(lib)?(cu(?!rl|ps)|nv)|zlibwapi", re.IGNORECASE)
_SHOWN_PACKAGES = re.compile(r"^nvidia-|^cuda-|tensorrt|^torch$")


class CudaBuildRules(BuildRules):
    side_parts = (TENSORRT_PART,)
    signs: ClassVar = tensorrt.SIGNS
    import_titles: ClassVar = {TORCH_PART: "PyTorch"}
    driver_libraries = ("libcuda.so.1", "nvcuda.dll")
    system_libraries = ("nvml.dll",)
    has_library = True
    nuget_advice = "With NuGet, reference only Microsoft.ML.OnnxRuntime.Gpu."

    def is_in(self, disk: Disk, build: OrtBuild) -> bool:
        return self.part in build.libraries

    def is_declared(self, disk: Disk, build: OrtBuild) -> bool:
        """A GPU build that was copied or frozen without its provider is broken, and must not pass for a CPU build."""
        core = disk.sound_library(build.core)
        if core is None or build.core == build.c_library:
            return bool(exports(core, self.export))
        if build.package:
            return build.package == self.project
        return search_constants(core, rb"CUDA-ExecutionProvider\.html#requirements") is not None

    def claim(self, disk: Disk, build: OrtBuild) -> OrtBuild:
        build = super().claim(disk, build)
        # A wheel that someone has built for CUDA may have the CPU package's name.
        return replace(build, core_lacks_provider=False) if reading.declared_cuda(disk, build) else build

    def with_facts(self, disk: Disk, target: Target, sites: Sequence[Path]) -> Target:
        facts = reading.read_needs(disk, target, target.build) if target.build and self.is_for(target) else CudaFacts()
        torch, majors = read_torch(disk, sites, target.distributions), add_ons.imported_majors(disk, target)
        return target.with_facts(facts._replace(torch=torch, add_on_majors=majors))

    def spare_folders(
        self, disk: Disk, target: Target, environment: Mapping[str, str], known: list[Path]
    ) -> list[Path]:
        facts = cuda_facts(target)
        spare = [*reading.package_folders(disk, target.python.sites if target.python else ()), *known]
        if facts.library and not target.foreign:
            spare += [folder.path for folder in folders_here(target.platform, environment)]
            spare += unpacked_folders(disk, environment)
        if (major := facts.cudnn_major) is None:
            return spare
        # cuDNN for one CUDA has the same names as for another, and its installer may have put both on the disk.
        return sorted(
            dict.fromkeys(spare), key=lambda folder: cuda_of(disk, folder, major) not in (None, facts.cuda_major)
        )

    def play_imports_first(self, process: Process, target: Target) -> None:
        if torch := cuda_facts(target).torch:
            import_torch(process, torch, target.distributions)

    def play_provider(self, process: Process, target: Target, build: OrtBuild) -> None:
        facts, preloaded = cuda_facts(target), reading.preloaded_names(process.disk, build.folder)
        for name in preloaded:
            if not tensorrt.is_tensorrt(name):
                process.open_name(name, CUDA_PART, None)
        for _, add_on in add_ons.in_use(target):
            process.open(add_on, CUDA_PART)
        provider = self._open(process, target, facts.library, CUDA_PART).library if facts.library else None
        for name in facts.needs:  # Those that it imports have been answered, and are not asked for again.
            load = process.open_name(name, CUDA_PART, provider)
            if load.library and is_front(name):
                load_parts(process, load.library, major_of(name), CUDA_PART)
        for name in facts.optional:
            process.open_name(name, CUDA_PART, provider, optional=True)
        if TENSORRT_PART in build.libraries and tensorrt.is_wanted(process, target):
            tensorrt.play_first_imports(process, target, build)
            self._open(process, target, build.libraries[TENSORRT_PART], TENSORRT_PART)

    def after_play(self, target: Target, process: Process, alone: Sequence[Load], *, gpu_code: bool) -> Target:
        code = tuple(reading.gpu_code_of(process.disk, target)) if gpu_code else ()
        target = target.with_facts(reading.read_loads(target, process, alone)._replace(gpu_code=code))
        if target.build and self.is_for(target) and tensorrt.is_wanted(process, target):
            return target.with_facts(tensorrt.read_facts(process, target, target.build))
        return target

    def hardware_findings(self, target: Target, survey: Survey) -> Iterable[Finding]:
        yield from gpu_findings(target, survey)
        yield from driver_findings(target, survey)

    def explain_absent(self, target: Target, loads: list[Load]) -> tuple[list[Finding], list[Load]]:
        return library_findings.explain_absent(target, loads)

    def title_of(self, library: str) -> str:
        return product_of(family_of(library)) or library

    def how_to_reach(self, target: Target, paths: list[Path]) -> str | None:
        call = "call onnxruntime.preload_dlls() before the first session. If your program does, all is well."
        return call if library_findings.preload_dlls_helps(target, paths) else None

    def findings(self, target: Target, explain: Explain) -> Iterator[Finding]:
        yield from tensorrt_findings(target, explain)
        yield from conflict_findings(target)
        yield from library_findings.release_findings(target)

    def clash_with(self, target: Target, wrapper: Wrapper, release: str | None = None) -> str | None:
        return add_ons.clash(target, wrapper, release)

    def beyond_a_fix(self, target: Target, survey: Survey, finding: Finding) -> str | None:
        return mendable.beyond_a_fix(target, survey, finding)

    def json_keys(self, target: Target) -> dict[str, Any]:
        facts = cuda_facts(target)
        cudnn, torch, side = facts.cudnn, facts.torch, target.facts(tensorrt.TensorRtFacts)
        return {
            "needs_cuda": facts.cuda_major,
            "needs_cudnn": facts.cudnn_major,
            "cudnn": words.dotted(cudnn.version) if cudnn and cudnn.version else None,
            "needs_tensorrt": words.dotted(side.needed) if side and side.needed else None,
            "tensorrt": words.dotted(side.chosen.version) if side and side.chosen else None,
            "tensorrt_cuda": side.cuda if side else None,
            "torch": torch.version if torch else None,
            "torch_cuda": words.dotted(torch.cuda) if torch and torch.cuda else None,
        }

    def lines(self, target: Target) -> Iterator[tuple[str, str]]:
        if torch := cuda_facts(target).torch:
            purpose = f"for CUDA {words.dotted(torch.cuda)}" if torch.cuda else "no CUDA"
            yield "PyTorch", f"{torch.version}, {purpose}"
        if (side := target.facts(tensorrt.TensorRtFacts)) and side.chosen:
            purpose = f", for CUDA {side.cuda}" if side.cuda else ""
            built = f"the provider was built with {words.dotted(side.needed)}"
            yield "TensorRT", f"{words.dotted(side.chosen.version)}{purpose}; {built}"

    def shows_package(self, name: str) -> bool:
        return bool(_SHOWN_PACKAGES.search(name))

    def shows_library(self, name: str) -> bool:
        return bool(_SHOWN_LIBRARIES.search(name))

    def group_versions(self, target: Target) -> dict[str, GroupVersion]:
        facts = cuda_facts(target)
        cudnn = GroupVersion(facts.cudnn_major, facts.cudnn.version if facts.cudnn else None)
        groups = {"cuda": GroupVersion(facts.cuda_major), "cudnn": cudnn}
        return {component: version for component, version in groups.items() if any(version)}

    def library_versions(self, target: Target) -> Mapping[Path, Version | None]:
        cudnn, side = cuda_facts(target).cudnn, target.facts(tensorrt.TensorRtFacts)
        return dict(cudnn.parts if cudnn else ()) | {copy.path: copy.version for copy in (side.copies if side else ())}

    def side_providers(self, target: Target) -> list[SideProvider]:
        side = target.facts(tensorrt.TensorRtFacts)
        if target.sole_user or not (side and side.chosen and tensorrt.is_loadable(target, side)):
            return []
        return [SideProvider(TENSORRT_PROVIDER, side.chosen.title, TENSORRT_PART, side.module)]

    def imports_first(self, target: Target) -> tuple[str, ...]:
        torch = cuda_facts(target).torch
        return (TORCH_PART,) if torch and torch.cuda else ()

    def needs_imports_first(self, target: Target) -> bool:
        return cuda_facts(target).depends_on_torch

    def as_proven_alone(self, target: Target) -> Target:
        facts = cuda_facts(target)
        return target.with_facts(facts._replace(only_through_torch=())) if facts.only_through_torch else target

    def is_own_library(self, name: str) -> bool:
        return is_cuda_library(name)

    def as_proven(self, target: Target, loaded: Iterable[str]) -> Target:
        """A part of another release may fail to load at all, and cuDNN then does without it."""
        facts, held = cuda_facts(target), set(map(os.path.realpath, loaded))
        cudnn = facts.cudnn
        if not (target.python and cudnn and cudnn.intruders and held):
            return target
        if not held.isdisjoint(map(os.path.realpath, cudnn.intruders)):
            return target
        return target.with_facts(facts._replace(cudnn=cudnn.without_intruders()))
