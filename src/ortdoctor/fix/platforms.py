"""Which wheels suit a target, and why none does."""

from __future__ import annotations

import re

from packaging import tags

from ortdoctor.binaries.library import BadBinary, Format, Library, read_library
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.target import Target
from ortdoctor.findings import Cause, Finding, error
from ortdoctor.platforms import System

_OLD_NAMES = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}
_USUAL_GLIBC = 28
_OTHER_LIBC = re.compile(r"ld-musl.*|libc\.(?!so\.6$).*")


def _sample(target: Target) -> Library | None:
    """The file that tells what the target is built for. A .NET program can be for any processor, and its ORT cannot."""
    if target.python or not target.build:
        return target.program
    return target.library(target.build.core) or target.library(target.build.cuda_provider) or target.program


def _misfit(target: Target, sample: Library) -> str | None:
    """Completes the sentence "The file ..."."""
    if sample.machine != "x86-64":
        return f"is for {sample.machine}"
    if (sample.format is Format.PE) != (target.system is System.WINDOWS):
        return f"is for {'Windows' if sample.format is Format.PE else 'Linux'}, unlike the folder that it is in"
    if libc := next(filter(_OTHER_LIBC.fullmatch, sample.imports if sample.format is Format.ELF else ()), None):
        return f"uses {libc} in place of glibc"
    if target.python and any(name.startswith(("pypy", "libpypy")) for name in (sample.path.name, *sample.imports)):
        return "is PyPy, for which ONNX Runtime has no wheel"
    return None


def target_finding(target: Target) -> Finding | None:
    """Why a fix must leave this target alone; None if it is of a kind that the wheels are made for."""
    python = target.python
    if sample := _sample(target):
        if (misfit := _misfit(target, sample)) is None:
            return None
        evidence = f"{sample.path} {misfit}"
    elif python and not python.lost_base:
        evidence = f"{python.executable} starts a Python that cannot be read"
        try:
            read_library(python.executable)
        except BadBinary as failure:
            evidence = str(failure)
        except OSError as failure:
            evidence = f"{python.executable} cannot be read: {failure.strerror}"
    else:
        return None  # What it has lost is for `check` to name. No wheel is offered for it.
    return error(
        Cause.PLATFORM_UNSUPPORTED,
        f"No wheel that a fix can install is known to suit {target.path}, so it has been left as it is.",
        evidence,
        "a fix serves 64-bit Windows and glibc Linux on x86-64",
        remedy="Install ONNX Runtime and its libraries with the target's own tools, on the system that it is made for.",
    )


def accepted_tags(target: Target, survey: Survey) -> set[tags.Tag]:
    sample = _sample(target)
    if sample is None or _misfit(target, sample):
        return set()
    platforms = ["win_amd64"]
    if target.system is System.LINUX:
        minors = range(5, (survey.glibc[1] if survey.glibc else _USUAL_GLIBC) + 1)
        names = [*(f"manylinux_2_{minor}" for minor in minors), *filter(None, map(_OLD_NAMES.get, minors))]
        platforms = [f"{name}_x86_64" for name in names]
    python = target.python
    if not (python and python.version and python.abi):
        return {tags.Tag("py3", "none", platform) for platform in platforms}
    abi = python.abi + "m" * (python.version < (3, 8))
    pure = tags.compatible_tags(python.version, python.abi, platforms)
    return {*tags.cpython_tags(python.version, [abi], platforms), *pure}
