"""Faults of particular releases that no file of theirs gives away."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.facts.target import LoadPurpose, Target
from ortdoctor.findings import Cause, Finding, warning
from ortdoctor.providers.nvidia.facts import CUDA_PART, cuda_facts
from ortdoctor.providers.nvidia.libraries import is_cuda_library
from ortdoctor.providers.wording import fix

_CANNOT_FIND_WHEELS = {
    "1.27.0": (
        "`pip install onnxruntime-gpu[cuda]==1.27.0` fails: the extra names packages that are only placeholders",
        "its preload_dlls() does not know the folder that CUDA 13's wheels use",
    ),
}


def release_findings(target: Target) -> Iterator[Finding]:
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
