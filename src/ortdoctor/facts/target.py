"""What the inspection of a target finds, as plain data.

The small records are named tuples, which cost a tenth of a dataclass at import: that shows in a static check.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, TypeVar

from packaging.utils import canonicalize_name

from ortdoctor.binaries.library import Library
from ortdoctor.platforms import Platform, this_platform
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import Load
from ortdoctor.versions import version_numbers

_Facts = TypeVar("_Facts")


class TargetKind(StrEnum):
    VENV = "venv"
    CONDA = "conda"
    INTERPRETER = "interpreter"  # Installed, portable or embedded.
    FROZEN = "frozen"  # Python packages with no interpreter to run, as PyInstaller leaves them.
    APP = "app"  # C#, C++ or any other user of ORT's C API.


class LoadPurpose(StrEnum):
    """What a library is loaded for, in the order of loading. Providers add parts of their own."""

    PROGRAM = "program"
    PRELOAD = "preload"
    RUNTIME = "runtime"


class Steering(NamedTuple):
    """Which ONNX Runtime an environment's start-up file serves, and where it sends sessions."""

    provider: str
    redirects: bool  # Sessions that ask for any GPU provider get this one.
    prefers_gpu: bool  # Sessions that ask for no GPU get it too.
    overlay: Path | None  # A folder of packages whose ONNX Runtime is imported in place of the installed one.
    plugin_device: str | None  # The kind of device, if the provider is a plugin in that folder.
    device: str | None  # The lasting name of the plugin's device.
    made_for: str  # The release that was installed when the overlay was made.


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
    user_site: Path | None = None  # Where `pip install --user` would write to.
    stray_ort: Path | None = None  # One in `user_site` that a portable Python would import ahead of its own.
    hook_site: Path | None = None  # The folder of the start-up file that a fix has written, if Python runs that.
    preloads: tuple[Path, ...] = ()  # The libraries that the file opens ahead of ONNX Runtime.
    preloads_come_first: bool = False  # Also ahead of a package such as PyTorch, if that is imported earlier.
    steering: Steering | None = None

    @property
    def overlay(self) -> Path | None:
        return self.steering.overlay if self.steering else None

    @property
    def abi(self) -> str | None:
        return f"cp{self.version[0]}{self.version[1]}{'t' * self.free_threaded}" if self.version else None


class Unreachable(NamedTuple):
    """An app's ONNX Runtime that is no file of its own, so that it can be neither checked nor replaced."""

    file: Path  # The one that gives it away.
    reason: str
    advice: str


class AppFacts(NamedTuple):
    """Of a target that has no Python environment."""

    kind: str  # The name of one of `app_kinds`.
    title: str
    home: Path  # Where its program is, or would be.
    root: Path  # Holds every file that a fix may change.
    in_project: bool = False  # Whether that folder outlives a build or an install.
    unreachable: Unreachable | None = None
    unsearched: str | None = None  # How the search for its ORT stopped short, if it did.


class CpuSetting(NamedTuple):
    """An argument or a variable with which a launcher keeps its app on the CPU."""

    file: Path
    line: int | None  # None in a file that has no lines.
    text: str  # Such as `--device cpu`.
    device: str | None = None  # The value in it that names the CPU. None if the whole has to go.
    hides_gpu: bool = False  # It acts on the driver, so that nothing can overrule it.


class StartScript(NamedTuple):
    """What was learnt by reading the file that starts an app: a script, a shortcut or a kernelspec."""

    file: Path
    cpu_settings: tuple[CpuSetting, ...] = ()
    gpu_twin: Path | None = None  # A script beside it that starts the app without them.
    variables: Mapping[str, str] = {}  # Those that it sets, of the ones by which packages and libraries are found.
    # Python's `-S`, `-I` or `-s`, if that keeps a fix's start-up file from running.
    hook_flag: CpuSetting | None = None


class Distribution(NamedTuple):
    name: str  # In lower case, with hyphens.
    version: str
    folder: Path  # Its .dist-info.
    requires: tuple[str, ...] = ()


def required_name(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement, maxsplit=1)[0])


def recorded_files(disk: Disk, distribution: Distribution) -> dict[str, int | None]:
    """Each file that it installed, relative to site-packages, with its size."""
    files: dict[str, int | None] = {}
    try:
        for row in csv.reader(disk.text(distribution.folder / "RECORD").replace("\0", "").splitlines()):
            if len(row) == 3:
                files[row[0].replace("\\", "/")] = int(row[2]) if re.fullmatch("[0-9]{1,18}", row[2]) else None
    except csv.Error:
        return {}
    return files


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
    provider: str  # ORT's name for the one that this build is for.
    libraries: Mapping[str, Path]  # Each `providers_NAME` library in the folder, by its NAME.
    part: str = LoadPurpose.RUNTIME  # What its provider's loads are filed under.
    provider_library: Path | None = None  # Where it should be, if it is lost. None for a provider that is built in.
    package: str | None = None  # The distribution that the files say they belong to.
    abi: str | None = None  # Such as "cp311".
    numpy1_only: bool = False
    core_lacks_provider: bool = False  # It is built without the provider whose library lies beside it.
    bundled_in: Path | None = None  # For the C library that another Python package holds, that package's site.

    @property
    def site(self) -> Path:
        """For a Python package, the folder that holds it: site-packages, or a frozen app's own."""
        return self.bundled_in or self.folder.parent.parent


class WrapperState(StrEnum):
    SOUND = "sound"
    SHARED = "shared"  # Another of its builds is installed too, and has been overwritten.
    BROKEN = "broken"  # Its files are gone, or are another build's.
    OUTDATED = "outdated"  # It has changed since a fix, which no longer suits it.
    OVERLOOKED = "overlooked"  # The start-up file of a fix does not act on its import.


class Wrapper(NamedTuple):
    """A Python package that opens ONNX Runtime's C library itself: a `bundled` one, or else that of `onnxruntime`."""

    name: str  # With `version`, the distribution that it is meant to be.
    version: str
    module: str  # What programs import.
    provider: str  # The one that it can use as things are meant to be. Empty if that is not known.
    # The providers that a fix can give it, each with its distribution for that one, or None if it needs no other.
    follows: Mapping[str, str | None] = {}
    oldest: str = ""  # The oldest ONNX Runtime that it takes.
    bundled: OrtBuild | None = None
    add_on: Path | None = None  # A library with GPU code of its own, which it opens for a model that asks for a GPU.
    owners: tuple[OrtPackage, ...] = ()  # The distributions that claim its folder.
    state: WrapperState = WrapperState.SOUND
    is_served: bool = False  # The start-up file gives a copy of it, or another ORT in place of the `bundled` one.
    how_to_ask: str = ""  # What a program has to do for the GPU.
    otherwise: str = ""  # How to get the GPU where a fix cannot give it.

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}".strip()

    def accepts(self, release: str | None) -> bool:
        return not release or version_numbers(release) >= version_numbers(self.oldest)


@dataclass(frozen=True)
class Target:
    path: Path  # As the user gave it, made absolute.
    kind: TargetKind
    platform: Platform  # As its program shows it, or else its ONNX Runtime. Its C library is of no particular version.
    program: Library | None = None
    python: Interpreter | None = None
    distributions: tuple[Distribution, ...] = ()
    ort_packages: tuple[OrtPackage, ...] = ()
    build: OrtBuild | None = None
    has_numpy: bool = False
    loads: tuple[Load, ...] = ()
    bundled_runtimes: tuple[Library, ...] = ()  # Copies of the C++ runtime that other packages would load.
    provider_facts: tuple[object, ...] = ()  # What providers have found, each as a type of its own.
    unreadable: tuple[tuple[Path, str], ...] = ()
    other_builds: tuple[Path, ...] = ()  # Folders in an app's that hold another ORT for the same system.
    namesake: Path | None = None  # An `onnxruntime.py` that Python imports in place of the package.
    linked_programs: tuple[Path, ...] = ()  # Commands of its packages that have an ORT of their own linked in.
    platform_file: Path | None = None  # The one that shows the platform, if any can be read.
    app: AppFacts | None = None
    start: StartScript | None = None
    leads_to: Path | None = None  # The folder or the program that a launcher in `path` stands for.
    wrappers: tuple[Wrapper, ...] = ()
    signs: Mapping[str, Path] = field(default_factory=dict)  # For each of `BuildRules.signs`, a file that shows it.

    @property
    def holder(self) -> Wrapper | None:
        """The package that bundles `build`, if that is not `onnxruntime`."""
        return next((wrapper for wrapper in self.wrappers if self.build and wrapper.bundled == self.build), None)

    @property
    def sole_user(self) -> Wrapper | None:
        """The package that `build` is there for, where no program imports it: it is bundled, or stands in for that."""
        served = (wrapper for wrapper in self.wrappers if wrapper.bundled and wrapper.is_served)
        return self.holder or (None if self.installed_ort else next(served, None))

    @property
    def subject(self) -> Path:
        return self.leads_to or self.path

    @property
    def folder(self) -> Path:
        """The one that was given, or that holds what was given or what that starts."""
        return self.subject if self.subject.is_dir() else self.subject.parent

    @property
    def start_variables(self) -> Mapping[str, str]:
        return self.start.variables if self.start else {}

    @property
    def foreign(self) -> bool:
        """Made for another system, so that it cannot be run here and its search path is unknown."""
        return self.platform.system is not this_platform().system

    @property
    def needed_loads(self) -> list[Load]:
        """The libraries of ONNX Runtime and of the provider that it is built for."""
        return self.loads_of(LoadPurpose.RUNTIME, *([self.build.part] if self.build else []))

    def facts(self, kind: type[_Facts]) -> _Facts | None:
        return next((facts for facts in reversed(self.provider_facts) if isinstance(facts, kind)), None)

    def with_facts(self, facts: object) -> Target:
        return replace(self, provider_facts=(*self.provider_facts, facts))

    @property
    def is_gutted(self) -> bool:
        return any(package.missing for package in self.ort_packages)

    @property
    def installed_ort(self) -> list[Distribution]:
        """Those that installers know of, which an overlay's are not."""
        overlay = self.python and self.python.overlay
        return [found.distribution for found in self.ort_packages if found.distribution.folder.parent != overlay]

    @property
    def plugins(self) -> list[str]:
        """The names of the distributions that hold a provider apart from ONNX Runtime."""
        return [found.name for found in self.distributions if found.name.startswith("onnxruntime-ep-")]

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
