"""What differs from one platform to another. The base class stands for a system that ortdoctor does not know."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import ClassVar, NamedTuple

from ortdoctor.binaries.headers import Format, Library, describe_architecture
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import Load, Process, ProcessStart
from ortdoctor.standalone.installed import X86_64

WITH_PACKS = "Windows on x86-64, and glibc Linux on x86-64 or 64-bit Arm"
_SYSTEMS_OWN = re.compile(r"^(?:/usr)?/lib(?:32|64|x32)?/(?!python)|/windows/(?:system32|syswow64)/", re.IGNORECASE)


def is_the_systems(path: Path) -> bool:
    """Whether the file is in the system's own folders, where nobody should replace or delete it by hand."""
    return bool(_SYSTEMS_OWN.search(path.as_posix()))


class System(StrEnum):
    """As pack files and `--os` name them."""

    WINDOWS = "windows"
    LINUX = "linux"


class CLibrary(NamedTuple):
    name: str
    version: tuple[int, int] | None = None


@dataclass(frozen=True)
class Platform:
    architecture: str  # By the name that `binaries` gives it.
    libc: CLibrary | None = None
    label: str = field(default="", compare=False)  # As Python's sysconfig names it, if it is this process's.

    system: ClassVar[System | None] = None
    title: ClassVar[str] = "another system"
    label_prefix: ClassVar[str] = ""
    usual_libc: ClassVar[CLibrary | None] = None
    binary_format: ClassVar[Format | None] = None
    folds_case: ClassVar[bool] = False  # Whether file names that differ in case are one.
    search_variable: ClassVar[str] = "LD_LIBRARY_PATH"  # Where the loader looks for libraries.
    path_separator: ClassVar[str] = ":"
    embeds_search_paths: ClassVar[bool] = False  # Whether a binary can say where its libraries are, as RPATH does.
    graphics_api: ClassVar[str] = "Vulkan"
    drivers_bring_graphics_api: ClassVar[bool] = False
    python_in_venv: ClassVar[str] = "bin/python"
    searches_beside_program: ClassVar[bool] = False
    has_own_onnxruntime: ClassVar[bool] = False
    how_to_get_a_library: ClassVar[str] = "Install the system package that provides it."
    without_packs: ClassVar[str] = "Elsewhere, install onnxruntime with pip."
    file_endings: ClassVar[tuple[str, ...]] = ("",)
    launcher_endings: ClassVar[tuple[str, ...]] = (".sh", ".desktop")  # Of start scripts and shortcuts, by preference.
    python_at_top: ClassVar[bool] = False  # Whether a Python lies in its prefix, and a venv has only a launcher for it.
    venv_scripts: ClassVar[str] = "bin"
    venv_headers: ClassVar[str] = "include"

    @classmethod
    def of_file(cls, file: Library) -> Platform:
        return cls(file.machine, cls.usual_libc)

    @property
    def has_packs(self) -> bool:
        return False

    @property
    def is_unserved(self) -> bool:
        """Whether ortdoctor can do nothing on it but read logs and models."""
        return self.system is None

    @property
    def can_be_checked(self) -> bool:
        """A 32-bit program has no pack, but is a usual fault on a platform that has."""
        return self.has_packs or (self.architecture == "x86" and replace(self, architecture=X86_64).has_packs)

    def shares_processor_with(self, other: Platform) -> bool:
        """32-bit and 64-bit x86 count as one."""
        return self.architecture == other.architecture or {self.architecture, other.architecture} == {"x86", X86_64}

    @property
    def nearest_system(self) -> System:
        """For where one has to be named. The files of a system that is not known are read as Linux's are."""
        return self.system or System.LINUX

    def refusal(self, subject: str = "this Python") -> Finding | None:
        """Why ortdoctor can install nothing for this platform. Every command that would is stopped by this."""
        if self.has_packs:
            return None
        is_ours = self.is_unserved and bool(self.label)
        is_named = is_ours and self.title != Platform.title
        return error(
            Cause.PLATFORM_UNSUPPORTED,
            f"There is no pack for {self.short_title if is_named else 'this system'} yet.",
            f"{subject} is for {self.describe()}",
            remedy=f"Packs are for {WITH_PACKS}. {self.without_packs}",
            at_terminal="Here, only `ortdoctor explain` and `ortdoctor model check` work." if is_ours else "",
        )

    @property
    def key(self) -> str:
        """As a pack file's `[builds]` names it: `linux` on x86-64, and elsewhere `linux-arm64`."""
        return str(self.system) if self.architecture == X86_64 else f"{self.system}-{self.architecture}"

    @property
    def short_title(self) -> str:
        """With the architecture only where that is not the usual one."""
        usual = self.architecture == X86_64
        return self.title if usual else f"{self.title} on {describe_architecture(self.architecture)}"

    def describe(self) -> str:
        return self.label or f"{self.title} on {describe_architecture(self.architecture)}"

    @property
    def glibc(self) -> tuple[int, int] | None:
        return self.libc.version if self.libc and self.libc.name == "glibc" else None

    @property
    def refuses_executable_stack(self) -> bool:
        """Whether its loader refuses to open a library that asks for one."""
        return False

    def library_file(self, stem: str) -> str:
        """The file name of the library that a linker knows as `stem`."""
        return f"lib{stem}.so"

    def new_process(self, disk: Disk, launch: ProcessStart) -> Process:
        raise NotImplementedError(f"The loader of {self.describe()} is not known.")

    def registered_libraries(self, part_of_name: str) -> list[Path]:
        """Those that this computer's loader knows by name, wherever they lie."""
        return []

    def bundled_runtimes(self, disk: Disk, sites: Sequence[Path]) -> tuple[Library, ...]:
        """Copies of the C++ runtime that importing another package would load."""
        return ()

    def runtime_findings(
        self, release: str, natives: Sequence[Library], loads: Sequence[Load], bundled: Sequence[Library]
    ) -> Iterable[Finding]:
        """Faults of the C and C++ runtimes that are among the `loads`. `natives` are the files of that `release`."""
        return ()

    def absent_runtime(self, name: str, *evidence: str) -> Finding:
        return error(Cause.SYSTEM_RUNTIME, f"{name} is not installed.", *evidence, remedy=self.how_to_get_a_library)

    def is_c_runtime(self, name: str) -> bool:
        """Whether the library is the C or C++ runtime, of which a process has one copy."""
        return False

    def embedded_folders(self, binary: Library, entries: Iterable[str]) -> list[Path]:
        """The folders that entries of a binary's own search path stand for."""
        return []

    def site_folders(self, disk: Disk, prefix: Path, version: str) -> list[Path]:
        """Those of the Python in `prefix`, whose `version` is such as "3.13t", or empty."""
        return []

    def user_site(self, environment: Mapping[str, str], version: str) -> Path | None:
        return None

    def prefix_of_site(self, site: Path) -> Path:
        """The folder that holds a user's site-packages and their scripts."""
        return site.parents[2] if len(site.parents) > 2 else site  # PYTHONPATH may name a folder near the root.

    def wheel_platforms(self) -> list[str]:
        """The platform tags of the wheels that run here."""
        return []

    def markers(self) -> dict[str, str]:
        """Its values for the markers in a requirement."""
        return {}
