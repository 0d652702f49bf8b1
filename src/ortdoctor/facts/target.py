"""What the inspection of a target finds, as plain data.

The small records are named tuples, which cost a tenth of a dataclass at import: that shows in a static check.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from ortdoctor.binaries.library import Library
from ortdoctor.platforms import Platform, System, this_platform
from ortdoctor.platforms.loader.process import Load
from ortdoctor.providers.nvidia.fatbin import GpuCode

Version = tuple[int, ...]


def version_numbers(text: str) -> Version:
    """The leading numbers of a version: (2, 5, 1) for "2.5.1+cu124"."""
    match = re.match(r"\d{1,9}(?:\.\d{1,9})*", text, re.ASCII)
    return tuple(map(int, match[0].split("."))) if match else ()


class TargetKind(StrEnum):
    VENV = "venv"
    CONDA = "conda"
    INTERPRETER = "interpreter"  # Installed, portable or embedded.
    FROZEN = "frozen"  # Python packages with no interpreter to run, as PyInstaller leaves them.
    APP = "app"  # C#, C++ or any other user of ORT's C API.


class LoadPurpose(StrEnum):
    """What a library is loaded for, in the order of loading."""

    PROGRAM = "program"
    TORCH = "torch"
    PRELOAD = "preload"
    RUNTIME = "runtime"
    CUDA = "cuda"
    TENSORRT = "tensorrt"


class Interpreter(NamedTuple):
    executable: Path  # As it must be started: a virtual environment's link is not resolved.
    prefix: Path
    version: tuple[int, int] | None
    free_threaded: bool
    sites: tuple[Path, ...]  # Where it imports packages from, in order.
    site_packages: Path | None  # The one that its installer writes to.
    installer: str  # "pip", "uv" or "conda".
    path_file: Path | None = None  # An embedded Python's `._pth`, with which it ignores PYTHONPATH.
    reads_pth_files: bool = True
    lost_base: str | None = None  # The Python that a virtual environment was made from, if that is gone.
    packaged: bool = False  # From the Microsoft Store, so that Windows searches fewer folders for it.
    managed_by: Path | None = None  # The marker that leaves its packages to the system's package manager (PEP 668).

    @property
    def abi(self) -> str | None:
        return f"cp{self.version[0]}{self.version[1]}{'t' * self.free_threaded}" if self.version else None


class Distribution(NamedTuple):
    name: str  # In lower case, with hyphens.
    version: str
    folder: Path  # Its .dist-info.
    requires: tuple[str, ...] = ()


class OrtPackage(NamedTuple):
    """A distribution that installs the `onnxruntime` folder, and which of its files are no longer as it wrote them."""

    distribution: Distribution
    missing: tuple[str, ...]
    overwritten: tuple[str, ...]

    @property
    def accelerated(self) -> bool:
        return self.distribution.name != "onnxruntime"


@dataclass(frozen=True)
class OrtBuild:
    """The ONNX Runtime that would be used. Its files may be damaged: `Target.loads` tells."""

    folder: Path
    version: str | None
    core: Path | None  # The Python extension or the C library; None if it is gone.
    c_library: Path | None
    cuda_provider: Path | None  # Where it should be, if a GPU build has lost it.
    tensorrt_provider: Path | None
    provider: str  # ORT's name for the one that this build is for.
    package: str | None = None  # The distribution that the files say they belong to.
    cuda: int | None = None
    cudnn: int | None = None
    needs: tuple[str, ...] = ()  # The NVIDIA libraries without which CUDA cannot be used.
    optional: tuple[str, ...] = ()  # Those that it opens by name for a few operators.
    abi: str | None = None  # Such as "cp311".
    other_providers: tuple[str, ...] = ()  # Such as "openvino": there, but not examined.
    numpy1_only: bool = False
    core_lacks_cuda: bool = False  # It is a build without CUDA, although the CUDA provider lies beside it.

    @property
    def site(self) -> Path:
        """For a Python package, the folder that holds it: site-packages, or a frozen app's own."""
        return self.folder.parent.parent

    @property
    def provider_library(self) -> Path | None:
        """Where it should be, if the build has lost it. None for a provider that is built in."""
        return self.cuda_provider

    @property
    def core_lacks_provider(self) -> bool:
        return self.core_lacks_cuda

    @property
    def part(self) -> str:
        """What its provider's loads are filed under."""
        return self.provider.removesuffix("ExecutionProvider").lower()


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


@dataclass(frozen=True)
class Target:
    path: Path
    kind: TargetKind
    platform: Platform  # As its program shows it, or else its ONNX Runtime. Its C library is of no particular version.
    program: Library | None = None
    python: Interpreter | None = None
    distributions: tuple[Distribution, ...] = ()
    ort_packages: tuple[OrtPackage, ...] = ()
    build: OrtBuild | None = None
    has_numpy: bool = False
    torch: Torch | None = None
    loads: tuple[Load, ...] = ()
    only_through_torch: tuple[str, ...] = ()  # What ORT finds only if PyTorch is imported first.
    cudnn: Cudnn | None = None
    cudnn_without_torch: Cudnn | None = None  # The one that ORT loads if it comes before PyTorch.
    qt_runtimes: tuple[Library, ...] = ()  # Copies of msvcp140.dll that importing Qt would load.
    gpu_code: tuple[tuple[Path, GpuCode], ...] = ()
    nearby: tuple[Path, ...] = ()  # Every NVIDIA library in a searched or a spare folder, of any version.
    within_reach: tuple[Path, ...] = ()  # Those in a searched folder, or loaded.
    unreadable: tuple[tuple[Path, str], ...] = ()
    other_builds: tuple[Path, ...] = ()  # Folders in an app's that hold another ORT for the same system.
    namesake: Path | None = None  # An `onnxruntime.py` that Python imports in place of the package.
    platform_file: Path | None = (
        None  # The one that shows the platform, if any can be read.
    )

    @property
    def system(self) -> System:
        return self.platform.system or System.LINUX

    @property
    def foreign(self) -> bool:
        """Made for another system, so that it cannot be run here and its search path is unknown."""
        return self.platform.system is not this_platform().system

    @property
    def needed_loads(self) -> list[Load]:
        """The libraries of ONNX Runtime and of the provider that it is built for."""
        return self.loads_of(LoadPurpose.RUNTIME, *([self.build.part] if self.build else []))

    @property
    def cuda_provider_version(self) -> str | None:
        """The CUDA provider outlives a package that overwrites the rest, so its release may not be the build's."""
        if self.build is None:
            return None
        site = self.build.folder.parent.parent
        owners = [one for one in self.distributions if one.name == "onnxruntime-gpu" and one.folder.parent == site]
        return owners[0].version if len(owners) == 1 else self.build.version

    @property
    def is_gutted(self) -> bool:
        return any(package.missing for package in self.ort_packages)

    def distribution(self, name: str) -> Distribution | None:
        return next((found for found in self.distributions if found.name == name), None)

    def library(self, path: Path | None) -> Library | None:
        return next((load.library for load in self.loads if load.library and load.library.path == path), None)

    def loads_of(self, *parts: str) -> list[Load]:
        """The libraries of those parts, each name once."""
        found: dict[str, Load] = {}
        for load in self.loads:
            if load.part in parts:
                found.setdefault(load.name.lower(), load)
        return list(found.values())
