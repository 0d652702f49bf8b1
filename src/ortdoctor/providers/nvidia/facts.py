"""What the inspection of a target finds about CUDA, cuDNN and PyTorch."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ortdoctor.facts.target import Target
from ortdoctor.providers.nvidia.fatbin import GpuCode
from ortdoctor.providers.wording import release_named
from ortdoctor.versions import Version

CUDA_PART, TENSORRT_PART, TORCH_PART = "cuda", "tensorrt", "torch"  # What loads are filed under.


class Cudnn(NamedTuple):
    """The cuDNN that would be used. Its file names are the same for every CUDA, so `cuda` is read from its code."""

    front: Path
    major: int
    cuda: int | None
    parts: tuple[tuple[Path, Version | None], ...]  # The front and its sub-libraries, each with its version if known.
    intruders: tuple[Path, ...] = ()  # Parts that it loads although its release has none, and so are another's.

    @property
    def version(self) -> Version | None:
        return next((version for _, version in self.parts if version), None)

    def without_intruders(self) -> Cudnn:
        return self._replace(parts=tuple(part for part in self.parts if part[0] not in self.intruders), intruders=())


class Torch(NamedTuple):
    version: str
    folder: Path
    cuda: Version | None  # None for a build without CUDA.
    cudnn: Version | None = None  # The one that came with it.
    cudnn_folder: Path | None = None

    @property
    def cuda_major(self) -> int | None:
        return self.cuda[0] if self.cuda else None


class CudaFacts(NamedTuple):
    """Every target has them. Those about the provider are empty unless its build is for CUDA."""

    library: Path | None = None  # The CUDA provider, or where it should be if a GPU build has lost it.
    cuda_major: int | None = None
    cudnn_major: int | None = None
    needs: tuple[str, ...] = ()  # The NVIDIA libraries without which CUDA cannot be used.
    optional: tuple[str, ...] = ()  # Those that it opens by name for a few operators.
    # The CUDA provider outlives a package that overwrites the rest, so its release may not be the build's.
    release: str | None = None
    torch: Torch | None = None
    only_through_torch: tuple[str, ...] = ()  # What ORT finds only if PyTorch is imported first.
    cudnn: Cudnn | None = None
    cudnn_without_torch: Cudnn | None = None  # The one that ORT loads if it comes before PyTorch.
    gpu_code: tuple[tuple[Path, GpuCode], ...] = ()
    nearby: tuple[Path, ...] = ()  # Every NVIDIA library in a searched or a spare folder, of any version.
    within_reach: tuple[Path, ...] = ()  # Those in a searched folder, or loaded.
    add_on_majors: Mapping[str, int] = {}  # The CUDA that each wrapper's add-on imports, by the wrapper's module.

    @property
    def provider_code(self) -> GpuCode | None:
        return next((code for path, code in self.gpu_code if path == self.library), None)

    @property
    def depends_on_torch(self) -> bool:
        """With a PyTorch for another CUDA, that mismatch is the fault to name."""
        return bool(self.only_through_torch and self.torch and self.torch.cuda_major == self.cuda_major)


def cuda_facts(target: Target) -> CudaFacts:
    return target.facts(CudaFacts) or CudaFacts()


def cuda_release(target: Target) -> str:
    """The release whose CUDA provider this is, which is the one that needs CUDA."""
    return release_named(cuda_facts(target).release)
