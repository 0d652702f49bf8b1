"""Linux."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ortdoctor.binaries.headers import Format, Library
from ortdoctor.platforms.platform import X86_64, CLibrary, Platform, System

_KERNEL_NAMES = {X86_64: "x86_64", "arm64": "aarch64", "x86": "i686"}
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
        return self.architecture == X86_64 and self._has_glibc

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
