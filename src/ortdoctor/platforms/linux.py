"""Linux."""

from __future__ import annotations

from ortdoctor.binaries.headers import Format
from ortdoctor.platforms.platform import X86_64, CLibrary, Platform, System

_KERNEL_NAMES = {X86_64: "x86_64", "arm64": "aarch64", "x86": "i686"}
_OLD_WHEEL_NAMES = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}
_USUAL_GLIBC = (2, 28)
_FIRST_TO_REFUSE_EXECUTABLE_STACKS = (2, 41)


class Linux(Platform):
    system = System.LINUX
    title = "Linux"
    label_prefix = "linux"
    usual_libc = CLibrary("glibc")
    binary_format = Format.ELF
    embeds_search_paths = True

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
        return super().describe() + ("" if self._has_glibc else ", without glibc")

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
