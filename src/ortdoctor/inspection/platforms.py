"""Tells a target that is made for neither Windows nor glibc Linux on x86."""

from __future__ import annotations

import re
from pathlib import Path

from ortdoctor.binaries.library import FOR_MACOS, BadBinary, Format, Library
from ortdoctor.facts.target import OtherPlatform
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.process import describe_machine

X86_MACHINES = ("x86-64", "x86")
_MUSL = re.compile(r"(?:ld-musl|libc\.musl)-.*")


def other_platform(disk: Disk, *paths: Path | None) -> OtherPlatform | None:
    """The first of these files that tells decides. A .NET program for any processor does not tell."""
    for path in filter(None, paths):
        file = disk.library(path)
        if isinstance(file, BadBinary) and file.reason == FOR_MACOS:
            return OtherPlatform("macOS", path)
        if isinstance(file, Library) and not file.any_cpu:
            name = _name(file)
            return OtherPlatform(name, path) if name else None
    return None


def _name(file: Library) -> str | None:
    if file.machine not in X86_MACHINES:
        return describe_machine(file.machine)
    if file.format is Format.ELF and any(map(_MUSL.fullmatch, file.imports)):
        return "Linux with musl"
    return "Linux without glibc" if file.format is Format.ELF and "libc.so" in file.imports else None
