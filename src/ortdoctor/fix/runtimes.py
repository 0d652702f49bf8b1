"""The builds of ONNX Runtime that a target could end up with, and what each would need."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ortdoctor.download.wheel_sources import WheelSources, project_of, version_of
from ortdoctor.facts import pack
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.pack import Archive
from ortdoctor.facts.target import LoadPurpose, OrtPackage, Target, version_numbers
from ortdoctor.platforms import System
from ortdoctor.providers.nvidia.fatbin import GpuCode
from ortdoctor.providers.nvidia.inventory import Need, need_of

GPU_PROJECT, CPU_PROJECT = "onnxruntime-gpu", "onnxruntime"
# A wheel that has not been downloaded cannot be read, so this much has to be known of the published ones.
RELEASES = {13: ">=1.27", 12: ">=1.19,<1.27", 11: "<1.19"}
_FIRST_FOR_NUMPY_2, _FIRST_WITHOUT_EXECUTABLE_STACK, _GLIBC_REFUSING_IT = (1, 19), (1, 17), (2, 41)


@dataclass(frozen=True)
class Runtime:
    """With no `archive`, it is the one that is there."""

    project: str
    version: str
    archive: Archive | None
    numpy1_only: bool
    cuda: int | None = None
    needs: tuple[Need, ...] = ()
    at_import: tuple[Need, ...] = ()  # Without these it cannot even be used on the CPU.
    code: GpuCode | None = None


def _refuses_executable_stack(target: Target, survey: Survey) -> bool:
    return target.system is System.LINUX and (survey.glibc or (0, 0)) >= _GLIBC_REFUSING_IT


def present(target: Target, project: str, version: str) -> Runtime:
    build = target.build
    assert build is not None
    if not build.cuda_provider or project not in (GPU_PROJECT, ""):
        return Runtime(project, version, None, build.numpy1_only)
    needs = tuple(dict.fromkeys(filter(None, map(need_of, (*build.needs, *build.optional)))))
    at_import = tuple(
        dict.fromkeys(filter(None, (need_of(load.name) for load in target.loads_of(LoadPurpose.RUNTIME))))
    )
    code = dict(target.gpu_code).get(build.cuda_provider)
    return Runtime(project, version, None, build.numpy1_only, build.cuda, (*needs, *at_import), at_import, code)


def can_stay(target: Target, survey: Survey, package: OrtPackage | None, rivals: bool) -> bool:
    """Whether the files that Python would import are the package's own, whole, and fit for that Python."""
    build, python = target.build, target.python
    core = target.library(build.core) if build else None
    if not (build and python and core) or (build.abi and python.abi and build.abi != python.abi):
        return False
    if target.program and target.program.machine != core.machine:
        return False
    if core.executable_stack and _refuses_executable_stack(target, survey):
        return False
    if any(
        load.failed and "onnxruntime" in load.name for load in target.loads_of(LoadPurpose.RUNTIME, LoadPurpose.CUDA)
    ):
        return False
    if package is None:
        return True
    # A file that differs, with no other package about, is the user's own edit.
    intruded = rivals or build.package not in (None, package.distribution.name)
    return not package.missing and not (package.overwritten and intruded)


def exactly(version: str) -> SpecifierSet:
    try:
        return SpecifierSet(f"=={version.partition('+')[0]}")
    except InvalidSpecifier:
        return SpecifierSet("==0")


def offered(target: Target, survey: Survey, sources: WheelSources, archives: list[Archive | None]) -> Iterator[Runtime]:
    for archive in dict.fromkeys(filter(None, archives)):
        project, version = project_of(archive), version_of(archive)
        release = version_numbers(version)[:2]
        if release < _FIRST_WITHOUT_EXECUTABLE_STACK and _refuses_executable_stack(target, survey):
            continue
        if project != GPU_PROJECT:
            yield Runtime(project, version, archive, release < _FIRST_FOR_NUMPY_2)
            continue
        pinned = (pack for pack in sources.packs if archive in pack.archives)
        pack = next(pinned, None) or _nearest_pack(sources, version)
        if pack and pack.cuda:
            code = next((code for name, code in pack.gpu_code(target.system).items() if "onnxruntime" in name), None)
            needs = tuple(_needs(release, pack.cuda, target.system))
            at_import = (("cudart", pack.cuda),) if release == (1, 27) and target.system is System.LINUX else ()
            yield Runtime(project, version, archive, release < _FIRST_FOR_NUMPY_2, pack.cuda, needs, at_import, code)


def _nearest_pack(sources: WheelSources, version: str) -> pack.PackSpec | None:
    """The pack whose GPU code is likeliest to be that release's too: the next one up for the same CUDA."""
    cuda = next(major for major, versions in RELEASES.items() if version in SpecifierSet(versions))
    packs = [pack for pack in sources.packs if pack.cuda == cuda and not pack.plugin]
    packs.sort(key=lambda pack: version_numbers(pack.ort_version))
    later = (pack for pack in packs if version_numbers(pack.ort_version) >= version_numbers(version))
    return next(later, packs[-1] if packs else None)


def _needs(release: tuple[int, ...], cuda: int, system: System) -> Iterator[Need]:
    yield from (("cublas", cuda), ("cudart", cuda), ("cufft", cuda - 1), ("cudnn", 8 if cuda < 12 else 9))
    linux = system is System.LINUX
    if linux:
        yield "curand", 10
    if release >= (1, 28) or (linux and (release == (1, 27) or (1, 20) <= release <= (1, 22))):
        yield "nvrtc", cuda
