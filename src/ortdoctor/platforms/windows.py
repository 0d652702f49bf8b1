"""Windows."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ortdoctor import words
from ortdoctor.binaries.headers import Format
from ortdoctor.binaries.library import Library
from ortdoctor.findings import Cause, Finding, MakersPage, error, info, warning
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import SYSTEM_FOLDER, Load, LoadState, Process, ProcessStart
from ortdoctor.platforms.loader.windows import MSVC_RUNTIME, WindowsFolders, WindowsProcess, windows_folder
from ortdoctor.platforms.platform import Platform, System
from ortdoctor.standalone.installed import ARM64, X86_64

_MACHINES = {X86_64: "AMD64", ARM64: "ARM64"}
# Its std::mutex no longer initialises as older runtimes expect, which is what turns an old copy into a crash.
BREAKING_MSVC = (14, 40)
MSVC_ABSENT = "The Microsoft Visual C++ runtime is not installed."
MSVC_TOO_OLD = "The Microsoft Visual C++ runtime is older than this ONNX Runtime needs."
MSVC_PAGE = MakersPage(
    "Microsoft's Visual C++ Redistributable", "https://learn.microsoft.com/en-us/cpp/windows/latest-supported-vc-redist"
)
_QT_FOLDERS = ("PyQt5/Qt5/bin", "PyQt5/Qt/bin", "PyQt6/Qt6/bin", "shiboken2", "shiboken6")
_REDISTRIBUTABLE = "the latest Microsoft Visual C++ Redistributable for x64"


class Windows(Platform):
    system = System.WINDOWS
    title = "Windows"
    label_prefix = "win"
    binary_format = Format.PE
    folds_case = True
    search_variable = "PATH"
    path_separator = ";"
    graphics_api = "Direct3D"
    drivers_bring_graphics_api = True
    python_in_venv = "Scripts/python.exe"
    searches_beside_program = True
    has_own_onnxruntime = True
    how_to_get_a_library = "Put it beside the program."
    without_packs = "On Arm, pip has onnxruntime for the CPU, and onnxruntime-qnn adds Qualcomm's NPU."
    file_endings = (".exe", ".dll", ".pyd")
    launcher_endings = (".bat", ".cmd", ".ps1", ".lnk")
    python_at_top = True
    venv_scripts = "Scripts"
    venv_headers = "Include"

    @property
    def has_packs(self) -> bool:
        return self.architecture == X86_64

    @property
    def is_unserved(self) -> bool:
        """An x64 Python is emulated there with all that it loads, and so is served as on any other Windows."""
        return self.architecture == ARM64

    def library_file(self, stem: str) -> str:
        return f"{stem}.dll"

    def is_c_runtime(self, name: str) -> bool:
        return bool(MSVC_RUNTIME.fullmatch(name))

    def prefix_of_site(self, site: Path) -> Path:
        return site.parent

    def site_folders(self, disk: Disk, prefix: Path, version: str) -> list[Path]:
        return [disk.descend(prefix, "Lib/site-packages") or prefix / "Lib/site-packages"]

    def user_site(self, environment: Mapping[str, str], version: str) -> Path | None:
        home = environment.get("APPDATA")
        base = environment.get("PYTHONUSERBASE") or (home and os.path.join(home, "Python"))
        return Path(base, f"Python{version.replace('.', '')}", "site-packages") if base else None

    def wheel_platforms(self) -> list[str]:
        machine = _MACHINES.get(self.architecture)
        return [f"win_{machine.lower()}" if machine else "win32"]

    def markers(self) -> dict[str, str]:
        machine = _MACHINES.get(self.architecture, self.architecture)
        return {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt", "platform_machine": machine}

    def new_process(self, disk: Disk, launch: ProcessStart) -> Process:
        entries = (entry.strip().strip('"') for entry in (launch.environment or {}).get("PATH", "").split(";"))
        conda = [launch.conda / "Library/bin"] if launch.conda else []
        folders = WindowsFolders(
            program=launch.home,
            windows=_windows_folder(launch),
            current=None if launch.is_python else launch.home,
            # A conda environment is used activated.
            path=(*map(str, (*launch.preloaded_from, *conda)), *filter(None, entries)),
            dll_directory=launch.bundle,
            added=tuple(conda),
            packaged=launch.packaged,
        )
        unsearched = map(Path, folders.path if folders.packaged else ())
        return WindowsProcess(disk, launch.machine, folders, (*launch.spare, *unsearched))

    def bundled_runtimes(self, disk: Disk, sites: Sequence[Path]) -> tuple[Library, ...]:
        beside_qt = (disk.descend(site, f"{place}/msvcp140.dll") for site in sites for place in _QT_FOLDERS)
        return tuple(filter(None, map(disk.sound_library, beside_qt)))

    def absent_runtime(self, name: str, *evidence: str) -> Finding:
        return error(
            Cause.SYSTEM_RUNTIME, MSVC_ABSENT, *evidence, remedy=f"Install {_REDISTRIBUTABLE}.", page=MSVC_PAGE
        )

    def runtime_findings(
        self, release: str, natives: Sequence[Library], loads: Sequence[Load], bundled: Sequence[Library]
    ) -> Iterator[Finding]:
        linker = max((library.linker_version or (0, 0) for library in natives), default=(0, 0))
        load = next((load for load in loads if load.name.lower() == "msvcp140.dll"), None)
        if load is None or linker[0] != BREAKING_MSVC[0]:
            return
        needs = f"{release} was linked with version {words.dotted(linker)}, and needs a runtime as new"
        if load.state is LoadState.SYSTEM:
            summary = "Whether the Windows that runs this has a new enough Visual C++ runtime cannot be seen from here."
            yield info(Cause.NOT_CHECKED, summary, needs)
        elif load.library and (version := _older(load.library, linker)):
            install = "Install" if load.via == SYSTEM_FOLDER else f"Replace or delete {load.library.path}, and install"
            evidence = f"{load.library.path} is version {words.dotted(version)}"
            remedy = f"{install} {_REDISTRIBUTABLE}."
            make = error if msvc_crashes(version, linker) else warning
            yield make(Cause.SYSTEM_RUNTIME, MSVC_TOO_OLD, evidence, needs, remedy=remedy, page=MSVC_PAGE)
        for copy in bundled:
            if (version := _older(copy, linker)) and msvc_crashes(version, linker):
                summary = "Qt brings an old Visual C++ runtime, with which ONNX Runtime fails if Qt is imported first."
                remedy = "Import onnxruntime before Qt, or update the Qt package."
                evidence = f"{copy.path} is version {words.dotted(version)}"
                yield warning(Cause.SYSTEM_RUNTIME, summary, evidence, needs, remedy=remedy)


def msvc_crashes(runtime: tuple[int, ...], linker: tuple[int, int]) -> bool:
    """Whether code from that linker fails with that version of the Visual C++ runtime."""
    return runtime[:2] < BREAKING_MSVC <= linker


def _older(library: Library, than: tuple[int, int]) -> tuple[int, ...] | None:
    return library.file_version[:2] if library.file_version and library.file_version[:2] < than else None


def _windows_folder(launch: ProcessStart) -> Path | None:
    if launch.environment is not None:
        return windows_folder(launch.environment)
    # From Linux it is still in sight if the whole drive is, as under /mnt/c in WSL.
    drives = (parent / name for parent in launch.home.parents for name in ("Windows", "windows"))
    return next(
        (folder for folder in drives if any(map(os.path.isdir, (folder / "System32", folder / "system32")))), None
    )
