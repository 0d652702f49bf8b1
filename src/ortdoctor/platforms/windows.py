"""Windows."""

from __future__ import annotations

from pathlib import Path

from ortdoctor.binaries.headers import Format
from ortdoctor.platforms.loader.windows import MSVC_RUNTIME
from ortdoctor.platforms.platform import X86_64, Platform, System

_MACHINES = {X86_64: "AMD64", "arm64": "ARM64"}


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
    venv_scripts = "Scripts"
    venv_headers = "Include"

    @property
    def has_packs(self) -> bool:
        return self.architecture == X86_64

    def library_file(self, stem: str) -> str:
        return f"{stem}.dll"

    def is_c_runtime(self, name: str) -> bool:
        return bool(MSVC_RUNTIME.fullmatch(name))

    def prefix_of_site(self, site: Path) -> Path:
        return site.parent

    def wheel_platforms(self) -> list[str]:
        machine = _MACHINES.get(self.architecture)
        return [f"win_{machine.lower()}" if machine else "win32"]

    def markers(self) -> dict[str, str]:
        machine = _MACHINES.get(self.architecture, self.architecture)
        return {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt", "platform_machine": machine}
