"""PyTorch brings its own CUDA and cuDNN, and whatever it has loaded is what ORT gets."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ortdoctor.facts.target import Distribution, recorded_files, required_name
from ortdoctor.platforms.loader.disk import Disk, assigned
from ortdoctor.platforms.loader.process import Process
from ortdoctor.providers.nvidia import cudnn
from ortdoctor.providers.nvidia.facts import TORCH_PART, Torch
from ortdoctor.providers.nvidia.libraries import is_cuda_library, major_of
from ortdoctor.versions import version_numbers


def read_torch(disk: Disk, sites: Sequence[Path], distributions: Sequence[Distribution]) -> Torch | None:
    source = next(filter(None, (disk.descend(site, "torch/version.py") for site in sites)), None)
    if source is None:
        return None
    text, folder = disk.text(source), source.parent
    version, cuda = assigned(text, "__version__") or "", version_numbers(assigned(text, "cuda") or "")
    for path in _own_libraries(disk, folder, distributions) if cuda else ():
        if cudnn.is_front(path.name):
            major = major_of(path.name)
            found = cudnn.version_in(disk, path.parent, major) or (major,)
            return Torch(version, folder, cuda, found, path.parent)
    return Torch(version, folder, cuda or None)


def _own_libraries(disk: Disk, folder: Path, distributions: Sequence[Distribution]) -> list[Path]:
    """Those in torch/lib, as on Windows, and those of the NVIDIA wheels that it requires, as on Linux."""
    paths = [folder / "lib" / name for name in disk.names(folder / "lib")]
    wanted = {"torch"}
    for _ in range(2):  # Recent releases require `cuda-toolkit`, which requires the wheels.
        requirers = [found for found in distributions if found.name in wanted]
        wanted |= {required_name(text) for found in requirers for text in found.requires}
    for found in distributions:
        if found.name in wanted and found.name.startswith("nvidia-"):
            paths += [found.folder.parent / name for name in recorded_files(disk, found) if ".so." in name]
    return [path for path in paths if is_cuda_library(path.name)]


def import_torch(process: Process, torch: Torch, distributions: Sequence[Distribution]) -> None:
    """Load what `import torch` does."""
    for name in ("libtorch_global_deps.so", "libtorch_cuda.so"):
        if path := process.disk.find(torch.folder / "lib", name):
            process.open(path, TORCH_PART)
    for path in _own_libraries(process.disk, torch.folder, distributions):
        # On Windows it opens every DLL that it has. On Linux, cuDNN is left to find its own parts.
        if path.suffix.lower() == ".dll" or cudnn.is_front(path.name) or not cudnn.is_cudnn(path.name):
            process.open(path, TORCH_PART)
