"""Linux."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ortdoctor.binaries.headers import Format, Library
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.glibc import CACHE_FILE, GlibcProcess, read_cache
from ortdoctor.platforms.loader.process import Load, Process, ProcessStart
from ortdoctor.platforms.platform import CLibrary, Platform, System, is_the_systems
from ortdoctor.standalone.installed import ARM64, X86_64

_KERNEL_NAMES = {X86_64: "x86_64", ARM64: "aarch64", "x86": "i686"}
_OLD_WHEEL_NAMES = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}
_USUAL_GLIBC = (2, 28)
_FIRST_TO_REFUSE_EXECUTABLE_STACKS = (2, 41)
_MUSL, _ANOTHER_LIBC = re.compile(r"(?:ld-musl|libc\.musl)-.*"), re.compile(r"libc\.(?!so\.6$).*")
_C_RUNTIME = re.compile(r"lib(?:stdc\+\+|gcc_s|c|m)\.so\.\d+")


class Linux(Platform):
    system = System.LINUX
    title = "Linux"
    label_prefix = "linux"
    usual_libc = CLibrary("glibc")
    binary_format = Format.ELF
    embeds_search_paths = True

    @classmethod
    def of_file(cls, file: Library) -> Platform:
        if any(map(_MUSL.fullmatch, file.imports)):
            return cls(file.machine, CLibrary("musl"))
        return cls(file.machine, None if any(map(_ANOTHER_LIBC.fullmatch, file.imports)) else cls.usual_libc)

    @property
    def _has_glibc(self) -> bool:
        return self.libc is not None and self.libc.name == "glibc"

    @property
    def _machine(self) -> str:
        return _KERNEL_NAMES.get(self.architecture, self.architecture)

    @property
    def has_packs(self) -> bool:
        return self.architecture in (X86_64, ARM64) and self._has_glibc

    def describe(self) -> str:
        libc = f", with {self.libc.name} in place of glibc" if self.libc else ", without glibc"
        return super().describe() + ("" if self._has_glibc else libc)

    def is_c_runtime(self, name: str) -> bool:
        return bool(_C_RUNTIME.fullmatch(name))

    def embedded_folders(self, binary: Library, entries: Iterable[str]) -> list[Path]:
        origin = str(binary.path.parent)
        return [Path(os.path.normpath(re.sub(r"\$\{?ORIGIN\}?", lambda _: origin, entry))) for entry in entries]

    @property
    def refuses_executable_stack(self) -> bool:
        return self.glibc is not None and self.glibc >= _FIRST_TO_REFUSE_EXECUTABLE_STACKS

    def site_folders(self, disk: Disk, prefix: Path, version: str) -> list[Path]:
        name = f"python{version}"
        # Debian's own Python calls them dist-packages, and Fedora's divides them between lib and lib64.
        places = [
            f"local/lib/{name}/dist-packages",
            f"local/lib64/{name}/site-packages",
            f"local/lib/{name}/site-packages",
        ]
        places += [f"lib/{name}/site-packages", f"lib64/{name}/site-packages", "lib/python3/dist-packages"]
        found: dict[str, Path] = {}
        for place in places:
            if os.path.isdir(prefix / place):
                found.setdefault(os.path.realpath(prefix / place), prefix / place)
        folders = list(found.values())
        # Packages installed for another version are still read, so that the mismatch can be named.
        others = (
            prefix / "lib" / other / "site-packages"
            for other in disk.names(prefix / "lib")
            if other.startswith("python3.")
        )
        return folders or [folder for folder in others if os.path.isdir(folder)][:1]

    def user_site(self, environment: Mapping[str, str], version: str) -> Path | None:
        home = environment.get("HOME")
        base = environment.get("PYTHONUSERBASE") or (home and os.path.join(home, ".local"))
        return Path(base, f"lib/python{version}/site-packages") if base else None

    def wheel_platforms(self) -> list[str]:
        minors = range(5, (self.glibc or _USUAL_GLIBC)[1] + 1) if self._has_glibc else ()
        names = [*(f"manylinux_2_{minor}" for minor in minors), *filter(None, map(_OLD_WHEEL_NAMES.get, minors))]
        return [f"{name}_{self._machine}" for name in names]

    def markers(self) -> dict[str, str]:
        return {
            "sys_platform": "linux",
            "platform_system": "Linux",
            "os_name": "posix",
            "platform_machine": self._machine,
        }

    def new_process(self, disk: Disk, launch: ProcessStart) -> Process:
        settings = dict(launch.environment or {})
        if launch.bundle and launch.program:  # PyInstaller's launcher does this before it starts Python.
            settings["LD_LIBRARY_PATH"] = ":".join(filter(None, (str(launch.bundle), settings.get("LD_LIBRARY_PATH"))))
        root = None if launch.environment is None else Path("/")
        return GlibcProcess(disk, launch.machine, launch.program, settings, root, launch.spare)

    def registered_libraries(self, part_of_name: str) -> list[Path]:
        cache = read_cache(Path("/", CACHE_FILE))
        return [Path(path) for name, paths in cache.items() if part_of_name in name for path in paths]

    def runtime_findings(
        self, release: str, natives: Sequence[Library], loads: Sequence[Load], bundled: Sequence[Library]
    ) -> Iterator[Finding]:
        for supplier in loads:
            if finding := _too_old(supplier, loads):
                yield finding


def _too_old(supplier: Load, loads: Sequence[Load]) -> Finding | None:
    """For a library that lacks a version of its symbols which another of the `loads` needs."""
    library = supplier.library
    if not library or not library.defined_versions:
        return None
    lacking = {
        version: load.name
        for load in loads
        for name, version in (load.library.needed_versions if load.library else ())
        if name == supplier.name and version not in library.defined_versions
    }
    if not lacking:
        return None
    newest = max(lacking, key=lambda version: [int(number) for number in re.findall(r"\d+", version)])
    evidence = (f"{lacking[newest]} needs {newest}", f"{library.path}, found through {supplier.via}, lacks it")
    if newest.startswith("GLIBC_"):
        remedy = "Use a newer Linux release or container, or an older ONNX Runtime."
        return error(Cause.SYSTEM_RUNTIME, "The system's C library (glibc) is too old.", *evidence, remedy=remedy)
    cause = Cause.SYSTEM_RUNTIME if newest.startswith(("GLIBCXX", "CXXABI", "GCC")) else Cause.LIBRARY_CONFLICT
    what = f"the system's package for {supplier.name}" if is_the_systems(library.path) else library.path
    remedy = f"Update {what}" + (f", or let {supplier.hidden[0]} win." if supplier.hidden else ".")
    return error(cause, f"The {supplier.name} that is loaded is too old.", *evidence, remedy=remedy)
