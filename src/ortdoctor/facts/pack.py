"""The format of a pack file. docs/packs.md describes it for those who write their own."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from ortdoctor.facts.machine import DeviceKind
from ortdoctor.platforms import X86_64, Platform, System

FORMAT = 1
# Release 0.1.0 did not record which packs it had chosen among.
FIRST_PACKS = (
    *("cuda13", "cuda13-latest", "cuda12", "cuda12-wide", "cuda11"),
    *("tensorrt-rtx", "directml", "webgpu", "cpu"),
)
STORED = object()  # The context in which an installed pack's description is validated.

Abi = Annotated[str, Field(pattern=r"^cp3\d+t?$")]
MajorMinor = Annotated[str, Field(pattern=r"^\d+\.\d+$")]
FileName = Annotated[str, Field(pattern=r"^[\w+-][\w.+!-]*$", max_length=200)]
OrtVersion = Annotated[str, Field(pattern=r"^\d+\.\d+\.\d+\S*$")]
PlatformKey = Annotated[str, Field(pattern=rf"^({'|'.join(System)})(-[a-z0-9-]{{1,16}})?$")]
Address = Annotated[str, Field(pattern=r"^(https?|file)://\S+$")]


class ArchivePart(StrEnum):
    """What an archive is for. CUDA and cuDNN can each be borrowed from the machine, whole or not at all."""

    RUNTIME = "runtime"
    NUMPY = "numpy"
    CUDA = "cuda"
    CUDNN = "cudnn"

    @property
    def label(self) -> str:
        return {"runtime": "ONNX Runtime", "numpy": "NumPy", "cuda": "CUDA", "cudnn": "cuDNN"}[self.value]

    @property
    def folder(self) -> str:
        """Only `site` goes ahead of a program's own packages, so it must hold neither NumPy nor `nvidia`."""
        return {"runtime": "site", "numpy": "spare"}.get(self.value, "lib")


class _Strict(BaseModel):
    """An unknown key in a pack file is a mistake. In what was `STORED`, it is a newer release's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _read_past_unknown_keys(cls, data: Any, info: ValidationInfo) -> Any:
        if info.context is STORED and isinstance(data, dict):
            return {key: value for key, value in data.items() if key in cls.model_fields}
        return data


class Archive(_Strict):
    """A wheel that the index serves under `project`, or a wheel, zip or tar at `url`."""

    part: ArchivePart
    system: System
    architecture: str = Field(default=X86_64, pattern=r"^[a-z0-9-]{1,16}$")
    pythons: tuple[Abi, ...] = ()  # Empty: any.
    project: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*$")] | None = None
    url: Address | None = None
    filename: FileName
    size: int = Field(gt=0, lt=2**36)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    unpacked: int = Field(gt=0)  # Of every member. Unpacking refuses to go past it.
    kept: int | None = Field(default=None, gt=0)  # Of the members that are written to disk.
    libraries: tuple[FileName, ...] = ()
    ort_version: OrtVersion | None = None  # Where an older Python has to make do with an older release.

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.project is None) == (self.url is None):
            raise ValueError("give either `project` or `url`")
        return self

    @property
    def disk_size(self) -> int:
        return self.kept or self.unpacked

    def is_for(self, platform: Platform) -> bool:
        return (self.system, self.architecture) == (platform.system, platform.architecture)


def download_size(archives: Iterable[Archive]) -> int:
    return sum(archive.size for archive in archives)


class Licence(_Strict):
    name: str
    url: Address


class Plugin(_Strict):
    """A provider that comes as a Python package with `get_library_path()`, and is registered at run time."""

    module: str = Field(pattern=r"^[A-Za-z_]\w*$")
    software_switch: str | None = Field(default=None, pattern=r"^\w+$")
    device_kinds: tuple[DeviceKind, ...] = ()  # Of the devices that it offers, only these count. Empty: any.


class Build(_Strict):
    """What the pack's binaries for one platform need and hold."""

    min_glibc: MajorMinor | None = None
    gpu_code: dict[str, tuple[str, ...]] = {}  # For each library, the targets of each kind of module in it.


class PackSpec(_Strict):
    format: Literal[1]
    id: str = Field(pattern=r"^[a-z0-9][a-z0-9-]{0,31}$")
    title: str
    summary: str = ""
    rank: int = 0  # Of the packs that can work, the lowest is tried first.
    provider: str = Field(pattern=r"^\w+ExecutionProvider$")
    ort_version: OrtVersion
    gpu: Literal["nvidia", "amd", "intel", "any", "none"]  # The maker whose devices it is for.
    cuda: int | None = Field(default=None, ge=10)
    min_capability: MajorMinor | None = None  # Only for a provider that compiles its own kernels.
    plugin: Plugin | None = None
    options: dict[str, str] = {}  # The provider's options in every session.
    licences: tuple[Licence, ...] = ()  # To be accepted before NVIDIA's files are fetched.
    requires: dict[ArchivePart, tuple[str, ...]] = {}  # What scripts/relock.py pins the archives from.
    builds: dict[PlatformKey, Build] = {}
    archives: tuple[Archive, ...]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.gpu == "nvidia") != (self.cuda is not None):
            raise ValueError('`cuda` goes with gpu = "nvidia", and only with that')
        if not any(archive.pythons for archive in self.archives if archive.part is ArchivePart.RUNTIME):
            raise ValueError("no `runtime` archive names a Python")
        return self

    @property
    def on_cpu(self) -> bool:
        return self.gpu == "none"

    @property
    def device_kinds(self) -> tuple[DeviceKind, ...]:
        return (self.plugin and self.plugin.device_kinds) or (DeviceKind.GPU,)

    def pythons(self, platform: Platform) -> tuple[str, ...]:
        runtimes = (archive for archive in self.archives if archive.part is ArchivePart.RUNTIME)
        return tuple(dict.fromkeys(abi for archive in runtimes if archive.is_for(platform) for abi in archive.pythons))

    def archives_for(self, platform: Platform, abi: str) -> tuple[Archive, ...]:
        here = (archive for archive in self.archives if archive.is_for(platform))
        return tuple(archive for archive in here if abi in archive.pythons or not archive.pythons)

    def as_built_for(self, platform: Platform, abi: str) -> PackSpec:
        """With the `ort_version` that this Python gets."""
        own = next(filter(None, (archive.ort_version for archive in self.archives_for(platform, abi))), None)
        return self.model_copy(update={"ort_version": own}) if own else self

    def build_for(self, platform: Platform) -> Build:
        return self.builds.get(platform.key, Build())
