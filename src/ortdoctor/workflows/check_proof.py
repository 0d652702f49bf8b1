"""Proves a target as it stands: under its own Python, or through the C API of its own ONNX Runtime."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ortdoctor.children import child_environment
from ortdoctor.diagnosis.static.packages import is_gutted
from ortdoctor.errors import FindingError
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.proof import Proof
from ortdoctor.facts.target import LoadPurpose, OrtBuild, Target, TargetKind
from ortdoctor.findings import Cause, Finding, Severity, error, info, warning
from ortdoctor.inspection.builds import C_LIBRARY, is_cuda_library
from ortdoctor.platforms.loader.process import LoadState
from ortdoctor.platforms.loader.windows import MSVC_RUNTIME
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import Subject, prove, supervise
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.standalone.loader import CUDA_PROVIDER
from ortdoctor.workflows.check_remedies import with_next_step

_MACHINES = {"amd64": "x86-64", "x86_64": "x86-64", "arm64": "arm64", "aarch64": "arm64"}
_UNRECOGNISED = (Cause.PROVIDER_LOAD_FAILED, Cause.SESSION_FAILED, Cause.RUN_FAILED)


def why_not_provable(target: Target) -> str | None:
    build = target.build
    if target.foreign:
        return f"it is for {target.system.title()}, and can be run only there"
    if build is None or build.core is None or (target.python and target.python.lost_base):
        return "there is nothing here that could be started"
    if target.python:
        return None
    if build.c_library is None:
        return "its Python is built into the program, and this ONNX Runtime has no C library"
    core = target.library(build.core)
    if core and core.machine != _MACHINES.get(sysconfig.get_platform().partition("-")[2]):
        return "it is built for another processor than ortdoctor is"
    return None


def prove_target(target: Target, timeout: float, progress: Progress) -> Proof:
    """For a target that is provable. Raises FindingError if its Python cannot be started."""
    build, python, environment = target.build, target.python, child_environment()
    assert build is not None
    if python is None:
        return _prove_native(target, build, environment, timeout, progress)
    if target.kind is TargetKind.CONDA and sys.platform == "win32":  # As activating it does.
        _prepend(environment, "PATH", [python.prefix, python.prefix / "Library" / "bin"])
    # Programs that have both import PyTorch first, and ORT then gets PyTorch's libraries.
    first = ("torch",) if target.torch and target.torch.cuda and build.provider == CUDA_PROVIDER else ()
    subject = Subject(str(target.path), build.provider, python.executable, import_first=first, environment=environment)
    try:
        return prove(subject, timeout, progress)
    except OSError as failure:
        summary, remedy = f"{python.executable} cannot be started.", "Repair that Python, or make the environment anew."
        raise FindingError(error(Cause.FILE_ACCESS, summary, str(failure), remedy=remedy)) from failure


def _prove_native(
    target: Target, build: OrtBuild, environment: dict[str, str], timeout: float, progress: Progress
) -> Proof:
    """The helper is our own Python, so it is given what the app's program would have brought to the search."""
    import tempfile  # A static check has no time for it.

    program = target.program
    folder = program.path.parent if program else build.folder
    inherited = [build.folder.parent.parent] if target.kind is TargetKind.FROZEN and program else []
    if program and not program.runpath:
        inherited += [
            Path(entry.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", str(folder))) for entry in program.rpath
        ]
    _prepend(environment, "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH", inherited)
    linked = [
        load for load in target.loads_of(LoadPurpose.PROGRAM, LoadPurpose.RUNTIME) if load.state is LoadState.FOUND
    ]
    paths = [load.library.path for load in linked if load.library]
    request = {
        # The copy that wins, which need not be the app's own.
        "library": str(next((path for path in paths if C_LIBRARY.fullmatch(path.name)), build.c_library)),
        "provider": build.provider,
        "folder": str(folder),
        "preload": [str(path) for path in reversed(paths) if _is_shared(path.name)],
    }
    with tempfile.TemporaryDirectory(prefix="ortdoctor-", ignore_cleanup_errors=True) as scratch:
        subject = Subject(str(target.path), build.provider, environment=environment)
        return supervise("c_api", {**request, "scratch": scratch}, subject, timeout, progress, isolated=True)


def _is_shared(name: str) -> bool:
    """Whether a provider would be given the program's copy of this library."""
    return is_cuda_library(name) or bool(MSVC_RUNTIME.fullmatch(name)) or name.lower() == "directml.dll"


def _prepend(environment: dict[str, str], name: str, folders: Iterable[Path]) -> None:
    if entries := list(filter(None, (*map(str, folders), environment.get(name)))):
        environment[name] = os.pathsep.join(entries)


def proof_findings(target: Target, survey: Survey, proof: Proof, known: Sequence[Finding]) -> list[Finding]:
    """What the proof adds to the `known` findings. It stops at the first fault, which the files have mostly shown."""
    if proof.passed:
        found = []
        if ran_on_software(survey, proof):
            summary = "The probe ran, but on a software adapter. That is the CPU, not a GPU."
            found.append(warning(Cause.SOFTWARE_ADAPTER, summary, *(gpu.name for gpu in survey.gpus)))
        if target.kind is TargetKind.FROZEN:
            summary = "The proof used the C library beside the Python extension, which holds a copy of its own."
            found.append(info(Cause.NOT_CHECKED, summary))
        return found
    from ortdoctor.diagnosis.proofs import judge  # Its rules take time to read, and most proofs pass.

    causes = {finding.cause for finding in known if finding.severity is Severity.ERROR}
    explained = {*causes, *_UNRECOGNISED} if causes else set()
    if is_gutted(target):  # ORT reports one of its own deleted files as it would any other library.
        explained.add(Cause.LIBRARY_MISSING)
    judged = map(with_next_step, judge(proof, survey, target.build.cuda if target.build else None))
    # Its usual remedies would be guesses beside a known fault, on which ORT or cuDNN often ends the process.
    first = "Mend the faults above first: they can cause this."
    return [
        replace(finding, severity=Severity.WARNING, remedy=first)
        if causes and finding.cause is Cause.PROCESS_CRASH
        else finding
        for finding in judged
        if finding.cause not in explained
    ]


def ran_on_software(survey: Survey, proof: Proof) -> bool:
    adapters = [gpu for gpu in survey.gpus if gpu.adapter is not None]
    only_software = bool(adapters) and all(gpu.software for gpu in adapters)
    return proof.provider not in (CPU_PROVIDER, CUDA_PROVIDER) and only_software
