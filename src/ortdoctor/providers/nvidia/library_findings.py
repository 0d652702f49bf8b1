"""Rules about NVIDIA's libraries that are absent, or of another major version."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.facts.target import LoadPurpose, Target
from ortdoctor.findings import Cause, Finding, error, warning
from ortdoctor.platforms.loader.process import Load
from ortdoctor.providers.nvidia.cudnn import ZLIB, is_cudnn, is_front
from ortdoctor.providers.nvidia.facts import CUDA_PART, cuda_facts, cuda_release
from ortdoctor.providers.nvidia.libraries import (
    cuda_of_library,
    family_of,
    is_cuda_library,
    major_of,
    majors_of,
    parse_library_name,
    product_of,
)
from ortdoctor.providers.wording import fix, searched, sentence, where, who_asks
from ortdoctor.versions import version_numbers

_PLACES = "the loader's path, the target, and every CUDA Toolkit and cuDNN folder"
_CANNOT_FIND_WHEELS = {
    "1.27.0": (
        "`pip install onnxruntime-gpu[cuda]==1.27.0` fails: the extra names packages that are only placeholders",
        "its preload_dlls() does not know the folder that CUDA 13's wheels use",
    ),
}


def explain_absent(target: Target, loads: list[Load]) -> tuple[list[Finding], list[Load]]:
    cudnn = [load for load in loads if is_cudnn(load.name)]
    cuda = [load for load in loads if is_cuda_library(load.name) and load not in cudnn]
    zlib = [load for load in loads if load.name.lower() == ZLIB]
    kinds = (("cuda", cuda, _no_cuda), ("cudnn", cudnn, _no_cudnn), ("cudnn", zlib, _no_zlib))
    findings = [replace(explain(target, absent), component=component) for component, absent, explain in kinds if absent]
    return findings, [load for load in loads if load not in (*cuda, *cudnn, *zlib)]


def _no_zlib(target: Target, loads: list[Load]) -> Finding:
    summary = "zlibwapi.dll is missing. This cuDNN needs it, and ends the process at the first convolution without it."
    newer = "use a newer cuDNN 8.9 (8.9.4 or later), which needs no zlibwapi.dll"
    action = fix(target, f"{newer}, or put the x64 build of that file in a folder on PATH.")
    return error(Cause.LIBRARY_MISSING, summary, *who_asks(loads), searched(target, _PLACES), action=action)


def _other_majors(target: Target, loads: list[Load]) -> dict[Path, tuple[str, int]]:
    wanted = majors_of(load.name for load in loads)
    parsed = ((path, parse_library_name(path.name)) for path in cuda_facts(target).nearby)
    return {path: found for path, found in parsed if found and wanted.get(found[0], found[1]) != found[1]}


def _no_cuda(target: Target, loads: list[Load]) -> Finding:
    needed = f"CUDA {cuda_facts(target).cuda_major}" if cuda_facts(target).cuda_major else "CUDA"
    others = _other_majors(target, loads)
    # A stray runtime library alone is no installation of CUDA.
    telling = [(family, major) for family, major in others.values() if family != "cudart" or len(loads) == 1]
    majors = sorted({cuda for family, major in telling if (cuda := cuda_of_library(family, major))})
    products = words.listing(dict.fromkeys(product_of(family_of(load.name)) for load in loads))
    if majors:
        installed = words.listing(map(str, majors))
        summary = f"{cuda_release(target)} needs {needed}, but the installed libraries are for CUDA {installed}."
        by_hand = f"install an ONNX Runtime built for CUDA {majors[-1]}, or add {needed} beside what is there."
    else:
        summary = f"{needed} libraries are not installed: {products}."
        by_hand = f"install {needed}. No other major version will do."
    evidence = (*who_asks(loads), *where(list(others), "holds only"), searched(target, _PLACES))
    return error(Cause.LIBRARY_MISSING, sentence(summary), *evidence, action=fix(target, by_hand))


def _no_cudnn(target: Target, loads: list[Load]) -> Finding:
    front = [load for load in loads if is_front(load.name)]
    needed = f"cuDNN {major_of(loads[0].name)}"
    suits = f" for CUDA {cuda_facts(target).cuda_major}" if cuda_facts(target).cuda_major else ""
    if not front:
        summary = f"{needed} is incomplete, and fails or ends the process when it first needs a part that is missing."
        action = fix(target, "copy every file of cuDNN, not just the first.")
        return error(Cause.LIBRARY_MISSING, summary, *who_asks(loads), searched(target, _PLACES), action=action)
    if others := _other_majors(target, front):
        installed = words.listing(map(str, sorted({major for _, major in others.values()})))
        summary = sentence(f"{cuda_release(target)} needs {needed}, but cuDNN {installed} is installed.")
        seen = where(list(others), "holds only")
    else:
        summary, seen = f"{needed} is not installed.", [searched(target, _PLACES)]
    action = fix(target, f"install {needed}{suits}.")
    return error(Cause.LIBRARY_MISSING, summary, *who_asks(front), *seen, action=action)


def preload_dlls_helps(target: Target, paths: list[Path]) -> bool:
    """It came with 1.21, and knows CUDA 13's wheels from 1.28."""
    facts = cuda_facts(target)
    if target.sole_user or not (target.python and facts.cuda_major and all("nvidia" in path.parts for path in paths)):
        return False
    first = (1, 21) if facts.cuda_major == 12 else (1, 28)
    return facts.cuda_major >= 12 and version_numbers(facts.release or "") >= first


def release_findings(target: Target) -> Iterator[Finding]:
    """Why the usual ways to supply them fail in particular releases, which no file of theirs gives away."""
    version = cuda_facts(target).release
    faults = _CANNOT_FIND_WHEELS.get(version or "") if target.python else None
    if not faults:
        return
    if not any(load.failed and is_cuda_library(load.name) for load in target.loads_of(CUDA_PART)):
        return
    at_import = [load.name for load in target.loads_of(LoadPurpose.RUNTIME) if is_cuda_library(load.name)]
    yield warning(
        Cause.LIBRARY_MISSING,
        f"The usual ways to supply CUDA are broken in onnxruntime-gpu {version}.",
        *faults,
        *(f"without {name} it cannot be imported at all, even for the CPU" for name in at_import),
        component="cuda",
        action=fix(target, "use 1.28.0 or later."),
    )
