"""A platform is a value: a system, an architecture and a C library. It may be this computer's, a pack's or an app's.

Calls into the system that this process runs on are in `standalone/platforms`, since helpers need them too.
"""

from __future__ import annotations

import os
import sysconfig
from functools import cache

from ortdoctor.binaries.headers import Format
from ortdoctor.findings import Finding
from ortdoctor.platforms.linux import Linux
from ortdoctor.platforms.macos import MacOs
from ortdoctor.platforms.platform import WITH_PACKS, CLibrary, Platform, System
from ortdoctor.platforms.windows import MSVC_PAGE, Windows
from ortdoctor.standalone.installed import ARCHITECTURES, ARM64, X86_64

__all__ = [
    "ARM64",
    "MSVC_PAGE",
    "WITH_PACKS",
    "X86_64",
    "CLibrary",
    "MacOs",
    "Platform",
    "System",
    "described_platform",
    "platform_of_format",
    "platform_of_name",
    "platform_of_system",
    "platform_of_wheel",
    "platform_to_export_for",
    "this_platform",
    "unserved",
]

_KINDS = (Windows, Linux)


def platform_of_system(system: System, architecture: str = X86_64) -> Platform:
    """As it usually is. Its C library is of no particular version."""
    kind = next(kind for kind in _KINDS if kind.system is system)
    return kind(architecture, kind.usual_libc)


def platform_of_format(binary_format: Format, architecture: str = X86_64) -> Platform:
    kind = next(kind for kind in _KINDS if kind.binary_format is binary_format)
    return kind(architecture, kind.usual_libc)


def platform_of_name(file_name: str) -> Platform:
    """The one whose programs and libraries are named like this. The last kind takes any name."""
    kind = next(kind for kind in _KINDS if file_name.lower().endswith(kind.file_endings))
    return kind(X86_64, kind.usual_libc)


def platform_of_wheel(file_name: str) -> Platform | None:
    """By the last tag in its name. None for a wheel that runs anywhere, and for any other file."""
    if not file_name.endswith(".whl"):
        return None
    tag = file_name.removesuffix(".whl").rpartition("-")[2].rpartition(".")[2]
    machine = next((name for name in (*ARCHITECTURES, ARM64) if tag.endswith(name)), tag.rpartition("_")[2])
    architecture = ARCHITECTURES.get(machine, machine)
    if tag.startswith("musl"):
        return Linux(architecture, CLibrary("musl"))
    kinds = (kind for kind in (*_KINDS, MacOs) if tag.removeprefix("many").startswith(kind.label_prefix))
    return next((kind(architecture, kind.usual_libc) for kind in kinds), None)


def described_platform(own: Platform, system: System | None, architecture: str | None) -> Platform:
    """What is not given is taken from `own` where that leaves a platform with packs, and else is Linux or x86-64."""
    systems = [system] if system else [own.nearest_system if own.has_packs else System.LINUX, System.LINUX]
    architectures = [architecture] if architecture else [own.architecture if own.has_packs else X86_64, X86_64]
    meant = [platform_of_system(one, other) for one in systems for other in architectures]
    best = next((platform for platform in meant if platform.has_packs), meant[0])
    return own if own.has_packs and own.key == best.key else best


def platform_to_export_for(system: System | None, architecture: str | None = None) -> Platform:
    return described_platform(this_platform(), system, architecture)


@cache
def this_platform() -> Platform:
    """That of this Python, which under emulation is not the processor's."""
    label = sysconfig.get_platform()
    machine = label.rpartition("-")[2]
    kind = next((kind for kind in (*_KINDS, MacOs) if label.startswith(kind.label_prefix)), Platform)
    return kind(ARCHITECTURES.get(machine, machine), _glibc() if kind is Linux else None, label)


def unserved() -> Finding | None:
    """On such a system, what all but `explain` and `model check` answer, before they look at or write anything."""
    return this_platform().refusal() if this_platform().is_unserved else None


def _glibc() -> CLibrary | None:
    try:
        name, version = (getattr(os, "confstr")("CS_GNU_LIBC_VERSION") or "").split()  # noqa: B009 - Windows has none
        major, minor = version.split(".")[:2]
        return CLibrary(name, (int(major), int(minor)))
    except (OSError, ValueError):
        return None
