"""Which packs NVIDIA's GPUs and driver can run."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ortdoctor.actions import Action, Command
from ortdoctor.facts.machine import Device, Survey, Vendor
from ortdoctor.facts.strength import best_first
from ortdoctor.findings import Cause, Component, Finding, Severity
from ortdoctor.folders import is_in_a_pack
from ortdoctor.platforms import System
from ortdoctor.providers.nvidia import driver_findings, jetson_findings, pack_fit, surveying
from ortdoctor.providers.nvidia.fatbin import GpuCode
from ortdoctor.providers.nvidia.jetpacks import is_orin
from ortdoctor.providers.nvidia.libraries import family_of, in_load_order, parse_library_name
from ortdoctor.providers.nvidia.toolkits import USER_FOLDER, folders_here
from ortdoctor.providers.pack_rules import DeviceChoice, Fit, PackLibraries, PackRules
from ortdoctor.versions import version_numbers

if TYPE_CHECKING:
    from ortdoctor.children import HelperRun
    from ortdoctor.facts.pack import PackSpec
    from ortdoctor.facts.python import Python

_FOR_WANT_OF_CODE = (Cause.GPU_UNSUPPORTED, Cause.CUDNN_FAILURE)
_THE_PACKS_OWN_FAULT = (Cause.PACK_INVALID, Cause.PACKAGE_CONFLICT, Cause.PYTHON_ABI, Cause.PROVIDER_LOAD_FAILED)


class NvidiaPackRules(PackRules):
    gpu_fields = ("nvidia",)
    notable_names = ("libcuda.", "nvcuda", "tensorrt")
    crashes = (Cause.PROCESS_CRASH, Cause.CUDNN_FAILURE)

    def surveyed(self, survey: Survey, run: HelperRun) -> Survey:
        return surveying.with_driver(survey, run)

    def described(self, survey: Survey, capability: str | None, driver: str | None) -> Survey:
        return surveying.with_described(survey, capability, driver)

    def architecture_with(self, capability: str, system: System | None, named: str | None) -> str | None:
        return surveying.architecture_with(capability, system, named)

    def described_by_maker(self, survey: Survey, maker: Vendor, capability: str | None, driver: str | None) -> Survey:
        """This computer's own GPU, or else a GeForce RTX 40, which every current pack serves."""
        if capability is None and not survey.cuda_gpus:
            capability = "8.9"
        return survey if (capability, driver) == (None, None) else self.described(survey, capability, driver)

    def problems(self, pack: PackSpec) -> list[str]:
        for system, build in pack.builds.items():
            try:
                for lines in build.gpu_code.values():
                    GpuCode.from_text(lines)
            except ValueError as failure:
                return [f"builds.{system}.gpu_code: {failure}"]
        return []

    def has_hardware(self, pack: PackSpec, survey: Survey) -> bool:
        return driver_findings.has_nvidia(survey)

    def rules_out(self, survey: Survey) -> Finding | None:
        no_pack = jetson_findings.no_pack(survey)
        return no_pack and replace(no_pack, severity=Severity.ERROR)

    def fit(self, pack: PackSpec, survey: Survey, wanted: Sequence[Device]) -> Fit:
        return pack_fit.fit_of(pack, survey, wanted)

    def suits_python(self, pack: PackSpec, python: Python) -> bool:
        """A process holds one library of each name, so a pack should share PyTorch's CUDA."""
        return version_numbers(python.answer.get("torch_cuda") or "")[:1] == (pack.cuda,) and not pack.plugin

    def speaks_for(self, device: Device) -> bool:
        return device.vendor is Vendor.NVIDIA

    def reasons(self, survey: Survey, fits: Sequence[Fit], choice: PackSpec, others: Sequence[Device]) -> list[Finding]:
        remarks = [finding.at_most(Severity.INFO) for finding in driver_findings.remarks(survey)]
        if no_pack := jetson_findings.no_pack(survey):
            return [*filter(None, [driver_findings.driver_finding(survey)]), no_pack, *remarks]
        remarks += filter(None, [jetson_findings.if_its_jetpack_is_older(survey)])
        return [*pack_fit.reasons(survey, fits, choice), *remarks]

    def foreseen(self, survey: Survey, served: Sequence[Device]) -> Finding | None:
        if not (served and is_orin(survey)):
            return None
        names = (name for folder in folders_here(survey.platform) for name in folder.names)
        return None if {"cublas", "cudnn"} <= set(map(family_of, names)) else jetson_findings.wheels_lack_code(survey)

    def could_cure(self, pack: PackSpec, failures: Sequence[tuple[PackSpec, Cause]]) -> bool:
        if len({cause for _, cause in failures}) < len(failures):
            return False  # Two packs failed alike, so the pack is not the reason.
        return all(_could_cure(pack, failed, cause) for failed, cause in failures)

    def is_steerable(self, pack: PackSpec) -> bool:
        return True

    def to_prove(self, fit: Fit, survey: Survey, wanted: Sequence[Device]) -> list[DeviceChoice]:
        """A pack that the user insists on is tried on a GPU that it does not fit."""
        gpus = best_first(fit.gpus) or best_first(gpu for gpu in wanted if gpu.cuda_index is not None)[:1]
        return [DeviceChoice(gpu, gpu.cuda_index) for gpu in gpus] or [DeviceChoice()]

    def name_of(self, device: Device) -> str | None:
        return device.uuid

    def measured(self, finding: Finding, survey: Survey, loaded: Sequence[str]) -> Finding:
        """The text of one of CUDA's errors can stand for several faults."""
        if is_orin(survey) and finding.cause in _FOR_WANT_OF_CODE and any(map(_is_from_a_wheel, loaded)):
            evidence = "NVIDIA's wheels of cuBLAS and cuDNN have no code for Orin, and one of them was loaded"
            finding = finding.with_evidence(evidence).with_page(None)
            return finding.advising(jetson_findings.get_libraries(survey), Action(Command.SETUP))
        if finding.cause is Cause.GPU_UNSUPPORTED and survey.cuda_gpus:
            return finding.with_evidence(*map(driver_findings.capability_line, survey.cuda_gpus))
        if finding.cause in (Cause.LIBRARY_MISSING, Cause.SYSTEM_RUNTIME):
            return finding
        # Without a working driver CUDA fails in many words, such as error 801 or 999.
        better, needed, supported = driver_findings.driver_finding(survey), _cuda_major(loaded), survey.driver.cuda
        if better is None and finding.component == Component.DRIVER and supported and supported[0] < needed:
            better = driver_findings.driver_too_old(survey, f"CUDA {needed}", (needed, 0))
        if better is None and survey.jetson and finding.component == Component.DRIVER:
            return finding.advising(jetson_findings.on_the_jetson(survey)).with_page(None)
        return better.with_evidence(*finding.evidence) if better else finding

    def is_notable(self, library: str) -> bool:
        return bool(family_of(library)) or super().is_notable(library)

    def load_order(self, carried: Sequence[Path], in_runtime: Sequence[Path]) -> list[Path]:
        """A plugin's wheel may bring a CUDA runtime under a name that it does not find, as TensorRT for RTX does."""
        return in_load_order([*carried, *(path for path in in_runtime if family_of(path.name))])

    def folder_for_import(self, names: Collection[str]) -> str | None:
        return f"{USER_FOLDER}/cudnn" if "cudnn" in map(family_of, names) else None

    def libraries(self, survey: Survey | None) -> PackLibraries:
        from ortdoctor.providers.nvidia.pack_libraries import NvidiaPackLibraries  # It takes pydantic.

        return NvidiaPackLibraries(survey)


def _could_cure(pack: PackSpec, failed: PackSpec, cause: Cause) -> bool:
    if cause in (Cause.DRIVER_TOO_OLD, Cause.GPU_UNSUPPORTED):
        return (pack.cuda or 0) < (failed.cuda or 0)
    if cause is Cause.CUDNN_FAILURE:
        return pack.provider != failed.provider
    return cause in _THE_PACKS_OWN_FAULT


def _is_from_a_wheel(path: str) -> bool:
    return family_of(os.path.basename(path)) in ("cublas", "cudnn") and is_in_a_pack(Path(path))


def _cuda_major(loaded: Iterable[str]) -> int:
    names = filter(None, (parse_library_name(os.path.basename(path)) for path in loaded))
    return max((major for family, major in names if family in ("cudart", "cublas")), default=0)
