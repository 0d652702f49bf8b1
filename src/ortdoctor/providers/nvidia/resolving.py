"""Finds each NVIDIA library that a runtime needs: among the copies at hand if one fits, else in a wheel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet

from ortdoctor import words
from ortdoctor.download.wheel_sources import WheelSources, project_of, version_of
from ortdoctor.facts.machine import Capability
from ortdoctor.facts.pack import Archive, ArchivePart
from ortdoctor.facts.requirements import Pins, contains
from ortdoctor.facts.target import Target, Version, version_numbers
from ortdoctor.fix.runtimes import Runtime, exactly
from ortdoctor.providers.nvidia.cudnn import open_to_intruders
from ortdoctor.providers.nvidia.fatbin import GpuCode, Support
from ortdoctor.providers.nvidia.inventory import Copy, Need, Origin, need_of

_PROJECTS = {"cudart": "cuda-runtime", "nvrtc": "cuda-nvrtc"}
_FIRST_WITHOUT_SUFFIX = 13
_CRASHES_WITHOUT_DRIVER = (1, 20)  # In InferenceSession(), once it finds cuDNN 9.
# The first cuDNN that dropped Kepler, and the first that dropped all before Turing.
_CUDNN_LIMITS = (((5, 0), "<8.8"), ((7, 5), "<9.11"))


@dataclass(frozen=True)
class Resolution:
    copies: tuple[Copy, ...] = ()
    wheels: tuple[Archive, ...] = ()  # Installed as distributions.
    unpacked: tuple[Archive, ...] = ()  # Only their libraries are taken: for an app, or where a pin is in the way.
    displaced: tuple[str, ...] = ()  # Distributions that have the same files as one of the `wheels`.

    @property
    def archives(self) -> tuple[Archive, ...]:
        return (*self.wheels, *self.unpacked)


@dataclass(frozen=True)
class Hardware:
    """The GPU that ORT uses unless it is told otherwise. With no `capability`, any code is taken to serve."""

    capability: Capability | None = None
    driver_cuda: tuple[int, int] | None = None

    def runs(self, code: GpuCode | None) -> bool:
        if code is None or self.capability is None:
            return True
        return code.support(self.capability, self.driver_cuda) in (Support.NATIVE, Support.JIT)

    def serves(self, runtime: Runtime) -> bool:
        return self.runs(runtime.code) and not (self.driver_cuda and self.driver_cuda[0] < (runtime.cuda or 0))


def project_for(product: str, cuda: int) -> str:
    suffix = f"-cu{cuda}" if cuda < _FIRST_WITHOUT_SUFFIX or product == "cudnn" else ""
    return f"nvidia-{_PROJECTS.get(product, product)}{suffix}"


@dataclass(frozen=True)
class Resolver:
    target: Target
    inventory: Sequence[Copy]
    sources: WheelSources
    pins: Pins
    hardware: Hardware

    def supply(self, runtime: Runtime, *, for_gpu: bool) -> Resolution | None:
        """None if something that it needs cannot be had. Unless `for_gpu`, only what its import needs is downloaded."""
        cuda, resolution = runtime.cuda, Resolution()
        if cuda is None:
            return resolution
        # Where the provider loads and then cannot work, a program that falls back to the CPU today would fail instead.
        harmful = self.hardware.capability or version_numbers(runtime.version)[:2] == _CRASHES_WITHOUT_DRIVER
        whole = for_gpu or not harmful
        blas = self._copy(("cublas", cuda), cuda, None) if whole else None
        for need in dict.fromkeys(runtime.needs if whole else runtime.at_import):
            copy = blas if need[0] == "cublas" else self._copy(need, cuda, blas)
            # A stray part of some Toolkit is not mixed into a CUDA that comes from wheels.
            if copy and not (for_gpu and not blas and copy.origin is Origin.OUTSIDE and need[0] != "cudnn"):
                resolution = replace(resolution, copies=(*resolution.copies, copy))
            elif for_gpu or need in runtime.at_import:
                if (more := self._with_download(resolution, need, cuda)) is None:
                    return None
                resolution = more
        # cuDNN and cuBLAS open NVRTC by name, and cuFFT opens nvJitLink. No import table shows that.
        for need in (("nvrtc", cuda), ("nvjitlink", cuda)) if whole else ():
            if need in runtime.needs or not (resolution.copies or resolution.archives):
                continue
            if copy := self._copy(need, cuda, blas):
                resolution = replace(resolution, copies=(*resolution.copies, copy))
            elif need[0] == "nvrtc" and any(archive.part is ArchivePart.CUDNN for archive in resolution.archives):
                resolution = self._with_download(resolution, need, cuda) or resolution
        return resolution

    def _copy(self, need: Need, cuda: int, blas: Copy | None) -> Copy | None:
        copies = [copy for copy in self.inventory if copy.need == need]
        # A process holds one library of each name, so where PyTorch has one there is no other choice.
        theirs = [copy for copy in copies if copy.origin is Origin.TORCH]
        fitting = [copy for copy in theirs or copies if self.hardware.runs(copy.code)]
        fitting = [copy for copy in fitting if theirs or copy.cuda in (None, cuda)]
        fitting = [copy for copy in fitting if not copy.version or copy.version >= self._oldest_cudnn(need)]
        if cuda < _FIRST_WITHOUT_SUFFIX:  # cuRAND has one name under every CUDA.
            fitting = [copy for copy in fitting if "cu13" not in copy.folder.parts[-3:]]
        with_torch = bool(self.target.torch and self.target.torch.cuda)
        leave_be = not with_torch and (blas is None or blas.loaded or need[0] == "cudnn")

        def rank(copy: Copy) -> tuple[bool, Origin, bool]:
            return not (leave_be and copy.loaded), copy.origin, not (blas and copy.folder == blas.folder)

        return min(fitting, key=rank, default=None)

    def _oldest_cudnn(self, need: Need) -> Version:
        """PyTorch accepts a later minor release than its own, and refuses an earlier one."""
        theirs = (self.target.torch and self.target.torch.cudnn) or ()
        return theirs[:2] if theirs[:1] == need[1:] else need[1:]

    def _with_download(self, resolution: Resolution, need: Need, cuda: int) -> Resolution | None:
        if any(copy.need == need and copy.origin is Origin.TORCH for copy in self.inventory):
            return None
        project = project_for(need[0], cuda)
        if self.target.python:
            archive = self._archive(need, project, self.pins.versions(project))
            rivals = self._same_files(need, project)
            if archive and not any(map(self.pins.on, rivals)):
                return replace(
                    resolution, wheels=(*resolution.wheels, archive), displaced=(*resolution.displaced, *rivals)
                )
        archive = self._archive(need, project, SpecifierSet())
        return replace(resolution, unpacked=(*resolution.unpacked, archive)) if archive else None

    def _archive(self, need: Need, project: str, allowed: SpecifierSet) -> Archive | None:
        product, major = need
        versions = allowed & f"=={major}.*"
        if product == "cudnn":
            versions &= f">={words.dotted(self._oldest_cudnn(need))}"
            versions &= ",".join(f"!={words.dotted(one)}.*" for one in open_to_intruders(self.target.within_reach))
        for pack, archive in self.sources.pinned(project, versions):
            codes = [code for name, code in pack.gpu_code(self.target.system).items() if need_of(name) == need]
            if all(map(self.hardware.runs, codes)):
                return archive
        installed = self.target.distribution(project)
        if installed and contains(versions, installed.version) and any(copy.need == need for copy in self.inventory):
            return None  # It is pinned to a release that is here, whole, and of no use.
        capability = self.hardware.capability
        if product == "cudnn" and capability:
            versions &= ",".join(limit for first, limit in _CUDNN_LIMITS if capability < first)
        return next(
            self.sources.published(project, versions, ArchivePart.CUDNN if product == "cudnn" else ArchivePart.CUDA),
            None,
        )

    def _same_files(self, need: Need, project: str) -> list[str]:
        """cuDNN's wheels for different CUDA versions install the same files."""
        return [
            found.name
            for found in self.target.distributions
            if need[0] == "cudnn" and found.name.startswith("nvidia-cudnn") and found.name != project
            if version_numbers(found.version)[:1] == need[1:]
        ]

    def with_jit_linker(self, resolution: Resolution, cuda: int | None) -> Resolution:
        """cuFFT's wheel requires nvJitLink's, which no pack needs. It is released with NVRTC, under the same number."""
        if cuda is None or cuda < 12 or project_for("cufft", cuda) not in map(project_of, resolution.wheels):
            return resolution
        project = project_for("nvjitlink", cuda)
        if self.target.distribution(project):
            return resolution
        nvrtc = self.sources.pinned(project_for("nvrtc", cuda), SpecifierSet())
        wishes = [*(str(exactly(version_of(archive))) for _, archive in nvrtc), f"=={cuda}.*"]
        found = (self.sources.find(project, self.pins.versions(project, wish), ArchivePart.CUDA) for wish in wishes)
        archive = next(filter(None, found), None)
        copies = tuple(copy for copy in resolution.copies if copy.need[0] != "nvjitlink")
        return replace(resolution, copies=copies, wheels=(*resolution.wheels, archive)) if archive else resolution
