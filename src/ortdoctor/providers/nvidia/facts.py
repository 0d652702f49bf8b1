"""What the inspection of a target finds about CUDA, cuDNN and PyTorch."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ortdoctor.facts.target import Cudnn as Cudnn
from ortdoctor.facts.target import Target
from ortdoctor.facts.target import Torch as Torch
from ortdoctor.providers.nvidia.fatbin import GpuCode

CUDA_PART, TENSORRT_PART, TORCH_PART = "cuda", "tensorrt", "torch"  # What loads are filed under.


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


def cuda_facts(target: Target) -> CudaFacts:
    build = target.build
    own = (build.cuda_provider, build.cuda, build.cudnn, build.needs, build.optional) if build else CudaFacts()[:5]
    seen = target.only_through_torch, target.cudnn, target.cudnn_without_torch, target.gpu_code
    return CudaFacts(*own, target.cuda_provider_version, target.torch, *seen, target.nearby, target.within_reach)
