"""What a build of ONNX Runtime for CUDA needs, and where to get it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.specifiers import SpecifierSet

from ortdoctor.actions import Action, Command
from ortdoctor.facts.machine import Survey, Vendor
from ortdoctor.facts.pack import Archive, ArchivePart, Licence, PackSpec
from ortdoctor.facts.requirements import contains
from ortdoctor.facts.target import LoadPurpose, OrtBuild, Target
from ortdoctor.findings import Cause, Finding, info
from ortdoctor.platforms import Platform
from ortdoctor.providers.fix_rules import FixCase, FixRules, Runtime, Supplier, Supply
from ortdoctor.providers.nvidia import add_ons, arm_releases, cudnn, drivers, releases
from ortdoctor.providers.nvidia.facts import cuda_facts
from ortdoctor.providers.nvidia.jetpacks import own_jetpack
from ortdoctor.providers.nvidia.libraries import Need, in_load_order, is_used, need_of
from ortdoctor.providers.nvidia.pack_fit import gpu_code
from ortdoctor.providers.nvidia.resolving import Demand, Hardware, Resolver
from ortdoctor.providers.pages import driver_page_here
from ortdoctor.standalone.providers import TENSORRT_PROVIDER
from ortdoctor.versions import version_numbers


class CudaFixRules(FixRules):
    depends_on_gpu = True
    release_ranges = tuple(releases.ORT_FOR_CUDA.values())
    maker = "NVIDIA"

    def supplier(self, case: FixCase) -> Supplier:
        return _CudaSupplier(self, case)

    def project_of_files(self, build: OrtBuild) -> str | None:
        return build.package if build.core_lacks_provider else self.project

    def may_offer(self, pack: PackSpec, release: str) -> bool:
        published = SpecifierSet(releases.ORT_FOR_CUDA.get(pack.cuda or 0, "==0"))
        return super().may_offer(pack, release) or contains(published, release)

    def pack_like(self, release: str, packs: Iterable[PackSpec]) -> PackSpec | None:
        """The next one up for the same CUDA, or else the last."""
        same = [pack for pack in packs if pack.cuda == releases.cuda_of_release(release) and not pack.plugin]
        last = max(same, key=lambda pack: version_numbers(pack.ort_version), default=None)
        return super().pack_like(release, same) or last

    def lacks_wheel(self, release: str, platform: Platform, survey: Survey) -> bool:
        capability = next((gpu.capability for gpu in survey.cuda_gpus), None)
        return arm_releases.rules_out(release, platform, capability)

    def supplies(self, project: str) -> bool:
        return project.startswith("nvidia-")

    def licences(self, archives: Sequence[Archive], packs: Iterable[PackSpec]) -> tuple[Licence, ...]:
        if not any(archive.part in (ArchivePart.CUDA, ArchivePart.CUDNN) for archive in archives):
            return ()
        return next((pack.licences for pack in packs if pack.licences and pack.provider == self.provider), ())

    def set_of(self, name: str) -> Need | None:
        """An app may train, and a part of cuDNN that is left out ends the process when it is asked for."""
        return need_of(name) if is_used(name) or "_train" in name else None

    def preloads(self, at_hand: Sequence[Path], added: Mapping[Path, Path]) -> list[Path]:
        return in_load_order([*at_hand, *(place for place in added if is_used(place.name))], added)

    def unusable_providers(self, target: Target) -> list[str]:
        has_tensorrt = any("nvinfer" in path.name for path in cuda_facts(target).nearby)
        return [] if has_tensorrt else [TENSORRT_PROVIDER]

    def startup_settings(self, target: Target) -> dict[str, object]:
        facts = cuda_facts(target)
        torch = facts.torch
        if not (torch and torch.cudnn_folder):
            return {}
        beside = (path for path in facts.nearby if path.parent == torch.cudnn_folder)
        if cudnn.intruders(torch.cudnn, (*beside, *facts.within_reach)):
            # PyTorch's cuDNN would load a part of another release, so a later one has to stand in for it.
            # The text identifies this PyTorch. One that is installed later keeps its own cuDNN.
            return {"before_torch": True, "over_torch": (torch.folder / "version.py").read_bytes().decode("latin-1")}
        return {"before_torch": _has_rival(target, torch.cudnn_folder)}


def _has_rival(target: Target, own: Path) -> bool:
    """Whether the search path has a cuDNN that PyTorch would get in place of its own."""
    loads = [load for load in target.loads if cudnn.is_cudnn(load.name)]
    paths = [path for load in loads if load.library for path in (load.library.path, *load.hidden)]
    rivals = {os.path.realpath(path.parent) for path in paths if os.path.exists(own / path.name)}
    return bool(rivals - {os.path.realpath(own)})


class _CudaSupplier(Supplier):
    def __init__(self, rules: FixRules, case: FixCase) -> None:
        super().__init__(rules, case)
        survey, torch = case.survey, cuda_facts(case.target).torch
        gpu = next((gpu for gpu in survey.cuda_gpus or survey.gpus if gpu.capability), None)
        self._hardware = Hardware(gpu.capability, survey.driver.cuda) if gpu else Hardware()
        # With no GPU in sight, nobody can tell which libraries would help. But a folder for the other system is usually
        # meant for another computer, so it is mended for any GPU.
        self._has_gpu = gpu is not None or case.target.foreign
        self._pytorchs_cuda = torch.cuda_major if torch else None
        self._resolver = Resolver(case, self._hardware)

    def _demand(self, runtime: Runtime) -> Demand | None:
        return self._demand_of_wheel(runtime) if runtime.archive else self._demand_of_build()

    def _demand_of_build(self) -> Demand | None:
        facts = cuda_facts(self.case.target)
        if not (facts.library and facts.cuda_major):
            return None
        at_import = _needs_of(load.name for load in self.case.target.loads_of(LoadPurpose.RUNTIME))
        theirs = [add_on for _, add_on in add_ons.in_use(self.case.target)]
        imported = (load.name for load in self.case.target.loads if load.asked_by in theirs)
        needs = tuple(dict.fromkeys((*_needs_of((*facts.needs, *facts.optional, *imported)), *at_import)))
        return Demand(facts.cuda_major, needs, at_import, facts.provider_code)

    def _demand_of_wheel(self, runtime: Runtime) -> Demand | None:
        sources = self.case.sources
        pinning = (pack for pack in sources.packs if runtime.archive in pack.archives)
        pack = next(pinning, None) or self.rules.pack_like(runtime.version, sources.packs)
        if not (pack and pack.cuda):
            return None
        release = version_numbers(runtime.version)[:2], pack.cuda, sources.system
        code = next((code for name, code in gpu_code(pack, sources.platform).items() if "onnxruntime" in name), None)
        code = arm_releases.code_of(runtime.version, sources.platform) or code
        return Demand(pack.cuda, releases.needs_of(*release), releases.needs_at_import(*release), code)

    def gpu_wishes(self) -> Sequence[Callable[[Runtime], bool]]:
        """PyTorch's CUDA if possible, since a process holds only one."""
        majors = dict.fromkeys((self._pytorchs_cuda, None)) if self._has_gpu else ()
        return [partial(self._serves, cuda=cuda) for cuda in majors]

    def _serves(self, runtime: Runtime, cuda: int | None) -> bool:
        demand = self._demand(runtime)
        if demand is None:
            return cuda is None
        return cuda in (None, demand.cuda) and self._hardware.serves(demand)

    def supply(self, runtime: Runtime, *, for_gpu: bool) -> Supply | None:
        demand = self._demand(runtime)
        if demand is None:
            return None if runtime.archive else Supply()
        if for_gpu:
            return self._resolver.for_gpu(demand) or self._without_cufft(runtime, demand)
        # Where the provider loads and then cannot work, a program that falls back to the CPU today would fail instead.
        if self._hardware.capability or version_numbers(runtime.version)[:2] == releases.CRASHES_WITHOUT_DRIVER:
            return self._resolver.for_import(demand)
        return self._resolver.from_what_is_at_hand(demand)

    def _without_cufft(self, runtime: Runtime, demand: Demand) -> Supply | None:
        """A release that opens it only for a Fourier transform. No pack pins one for Arm, so a mirror may lack it."""
        if version_numbers(runtime.version)[:2] < releases.FIRST_WITH_LATE_LOADS:
            return None
        return self._resolver.for_gpu(replace(demand, needs=tuple(need for need in demand.needs if need[0] != "cufft")))

    def reason_for(self, runtime: Runtime) -> str | None:
        if (demand := self._demand(runtime)) is None:
            return None
        reason = f"is built for CUDA {demand.cuda}"
        return f"{reason}, as PyTorch is" if demand.cuda == self._pytorchs_cuda else reason

    def left_out(self, runtime: Runtime, supply: Supply, pins: Sequence[str]) -> Finding | None:
        if (demand := self._demand(runtime)) is None or own_jetpack(self.case.survey):  # There the findings say it all.
            return None
        driver = drivers.driver_for_major(demand.cuda, self.case.sources.system)
        needed = f"NVIDIA driver {driver} or later" if driver else f"an NVIDIA driver for CUDA {demand.cuda}"
        if self.case.survey.jetson:
            needed = f"a JetPack with CUDA {demand.cuda}"
        elif self.case.survey.container:
            needed += " on the container's host"
        again = f"Once there is {needed}, run this fix again."
        page = driver_page_here(self.case.survey, Vendor.NVIDIA)
        if not self._has_gpu:
            summary = f"ONNX Runtime {runtime.version} uses CUDA {demand.cuda}, which needs {needed}."
            supplied = {*_needs_of(path.name for path in supply.files), *demand.at_import}
            if supplied.issuperset(demand.needs):
                return info(Cause.DRIVER_MISSING, summary)
            why = "the GPU's libraries are left for later, since without a driver it is not known which ones it can run"
            return info(Cause.DRIVER_MISSING, summary, why, remedy=again, page=page)
        summary = "Nothing is downloaded for the GPU, because nothing that a fix could install would make it work."
        served = self._hardware.serves(demand)
        if not served and Hardware(self._hardware.capability).serves(demand):
            return info(Cause.DRIVER_TOO_OLD, summary, *pins, remedy=again, page=page)
        others = Action(Command.PLAN, purpose="To see what else can use this GPU")
        return info(Cause.LIBRARY_MISSING if served else Cause.GPU_UNSUPPORTED, summary, *pins, action=others)


def _needs_of(names: Iterable[str]) -> tuple[Need, ...]:
    return tuple(dict.fromkeys(filter(None, map(need_of, names))))
