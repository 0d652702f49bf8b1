"""Rules about a wrong copy that wins: mixed cuDNN, PyTorch's libraries, and another ONNX Runtime."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ortdoctor import words
from ortdoctor.diagnosis.static.wording import cuda_release, is_the_systems, run_fix, where
from ortdoctor.facts.target import Cudnn, LoadPurpose, OrtBuild, Target, Torch, Version
from ortdoctor.findings import Cause, Finding, Severity, error, warning
from ortdoctor.inspection.builds import C_LIBRARY
from ortdoctor.platforms.loader.process import LoadState
from ortdoctor.platforms.loader.windows import SYSTEM_FOLDER
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.standalone.providers import DIRECTML_PROVIDER


def conflict_findings(target: Target) -> Iterator[Finding]:
    build, cudnn, torch = target.build, target.cudnn, target.torch
    if build is None:
        return
    yield from _another_runtime(target, build)
    if torch and torch.cuda and build.cuda:
        yield from _pytorch(target, build, torch)
    if cudnn:
        yield from [_intruded(target, cudnn)] if cudnn.intruders else ()
        yield from _mixed_cudnn(target, cudnn._replace(parts=_own_parts(cudnn)))
        if not (torch and torch.cudnn_folder == cudnn.front.parent and torch.cuda_major == cudnn.cuda):
            yield from _cudnn_for_other_cuda(target, build, cudnn)


def _another_runtime(target: Target, build: OrtBuild) -> Iterator[Finding]:
    for load in target.loads_of(LoadPurpose.RUNTIME):
        winner = load.library if load.state is LoadState.FOUND else None
        if winner and C_LIBRARY.fullmatch(load.name):
            version = f", version {words.dotted(winner.file_version[:2])}" if winner.file_version else ""
            same = os.path.realpath(winner.path.parent) == os.path.realpath(build.folder)
            own = [] if same or not build.core else [f"the app's own is {build.core}"]
            evidence = (f"{winner.path}{version}, is found through {load.via}", *own, *where([*load.hidden], "hides"))
            remedy = f"Put the app's own {load.name} and its providers beside the program."
            if load.via == SYSTEM_FOLDER:
                summary = "Windows' own onnxruntime.dll is loaded in place of the app's."
                yield error(Cause.LIBRARY_CONFLICT, summary, *evidence, remedy=f"{remedy} Leave System32 as it is.")
            elif own:
                summary = f"Another {load.name} is loaded in place of the app's."
                remedy = remedy if load.via != "LD_LIBRARY_PATH" else f"Take {winner.path.parent} off LD_LIBRARY_PATH."
                yield error(Cause.LIBRARY_CONFLICT, summary, *evidence, remedy=remedy)
        borrowed = load.state is LoadState.SYSTEM or load.via == SYSTEM_FOLDER
        if load.name.lower() == "directml.dll" and borrowed and build.provider == DIRECTML_PROVIDER:
            summary = "There is no DirectML.dll beside ONNX Runtime, so Windows' own is used, which is often too old."
            remedy = f"Copy the DirectML.dll that came with this ONNX Runtime to {build.folder}."
            yield warning(Cause.LIBRARY_CONFLICT, summary, f"{build.folder} has no DirectML.dll", remedy=remedy)


def _own_parts(cudnn: Cudnn) -> tuple[tuple[Path, Version | None], ...]:
    return tuple((path, version) for path, version in cudnn.parts if path not in cudnn.intruders)


def _intruded(target: Target, cudnn: Cudnn) -> Finding:
    name, stray = f"cuDNN {words.dotted(cudnn.version or ())}", cudnn.intruders[0]
    version = dict(cudnn.parts).get(stray)
    via = next(load.via for load in target.loads if load.library and load.library.path == stray)
    if is_the_systems(stray):
        by_hand = "use a later cuDNN, which has that part itself."
    elif stray.parent == cudnn.front.parent:
        by_hand = f"delete {stray}, which another cuDNN has left there."
    else:
        by_hand = f"take {stray.parent} off the search path, or use a later cuDNN, which has that part itself."
    return error(
        Cause.LIBRARY_CONFLICT,
        f"{name} takes a part from another cuDNN, and that mixture can fail every convolution.",
        f"{name} in {cudnn.front.parent} asks for {stray.name}, which that release does not have",
        f"{stray}{f', of cuDNN {words.dotted(version)},' if version else ''} is found through {via}",
        remedy=run_fix(target, by_hand),
    )


def _mixed_cudnn(target: Target, cudnn: Cudnn) -> Iterator[Finding]:
    known = {(path.parent, version) for path, version in cudnn.parts if version}
    strangers = {
        path for path, _ in cudnn.parts if os.path.realpath(path.parent) != os.path.realpath(cudnn.front.parent)
    }
    unmatched = {path.parent for path, _ in cudnn.parts} - {folder for folder, _ in known}
    if len({version for _, version in known}) < 2 and not (strangers and unmatched):
        return
    groups: dict[str, list[str]] = {}
    for path, version in cudnn.parts:
        name = f"cuDNN {words.dotted(version)}" if version else "cuDNN"
        groups.setdefault(f"{name} in {path.parent}", []).append(path.name)
    evidence = [f"{group} supplies {words.listing(names)}" for group, names in groups.items()]
    displacing = [load for load in target.loads if load.library and load.library.path in strangers]
    evidence += dict.fromkeys(
        f"{load.library.path.parent} is reached through {load.via}" for load in displacing if load.library and load.via
    )
    remedy = run_fix(target, "keep one whole cuDNN, and take the other off the search path.")
    displaced = any(path.parent == cudnn.front.parent for load in displacing for path in load.hidden)
    if len({version for _, version in known}) > 1 or displaced:
        yield error(Cause.LIBRARY_CONFLICT, "Parts of different cuDNN versions are mixed.", *evidence, remedy=remedy)
    else:
        summary = "cuDNN's parts come from several folders, and work only if they are of one version."
        yield warning(Cause.LIBRARY_CONFLICT, summary, *evidence, remedy=remedy)


def _cudnn_for_other_cuda(target: Target, build: OrtBuild, cudnn: Cudnn) -> Iterator[Finding]:
    if not cudnn.cuda or not build.cuda or cudnn.cuda == build.cuda:
        return
    # It has its own CUDA runtime built in, so it can work for as long as its own cuBLAS is at hand.
    served = any(parse_library_name(path.name) == ("cublaslt", cudnn.cuda) for path in target.nearby)
    yield Finding(
        Cause.LIBRARY_CONFLICT,
        Severity.WARNING if served else Severity.ERROR,
        f"cuDNN {cudnn.major} is the build for CUDA {cudnn.cuda}, but {cuda_release(target)} uses CUDA {build.cuda}.",
        (f"the cuDNN in {cudnn.front.parent} loads cuBLAS {cudnn.cuda}; its file names are the same for every CUDA",),
        run_fix(target, f"install cuDNN {cudnn.major} for CUDA {build.cuda}."),
    )


def _pytorch(target: Target, build: OrtBuild, torch: Torch) -> Iterator[Finding]:
    name, cudnn, alone = f"PyTorch {torch.version}".strip(), target.cudnn, target.cudnn_without_torch
    theirs = f"{name} brings cuDNN {words.dotted(torch.cudnn or ())} in {torch.cudnn_folder}"
    if torch.cuda_major != build.cuda:
        collides = bool(torch.cudnn and torch.cudnn[0] == build.cudnn)
        lacking = any(load.failed and not load.optional for load in target.loads_of(LoadPurpose.CUDA))
        yield Finding(
            Cause.LIBRARY_CONFLICT,
            Severity.ERROR if lacking else Severity.WARNING,
            f"{name} is built for CUDA {torch.cuda_major}, and {cuda_release(target)} for CUDA {build.cuda}.",
            (f"{torch.folder / 'version.py'} says CUDA {words.dotted(torch.cuda or ())}",)
            + (f"{theirs}, under the same file names, and a process holds only one",) * collides,
            run_fix(target, f"install an ONNX Runtime built for CUDA {torch.cuda_major}."),
        )
    for other, first in ((cudnn, True), (alone, False)):
        if not (other and other.version and torch.cudnn and len(torch.cudnn) > 1 and other.major == torch.cudnn[0]):
            continue
        found = f"the loader finds cuDNN {words.dotted(other.version)} in {other.front.parent}"
        remedy = run_fix(target, f"take {other.front.parent} off the search path.")
        if first and other.version[:2] < torch.cudnn[:2]:
            summary = "An older cuDNN is loaded in place of PyTorch's own, and PyTorch refuses it."
            yield error(Cause.LIBRARY_CONFLICT, summary, theirs, found, remedy=remedy)
            break
        if not first and other.version != torch.cudnn and not (cudnn and cudnn.front == other.front):
            summary = "There are two cuDNN versions, and whichever of PyTorch and ONNX Runtime starts first decides."
            yield warning(Cause.LIBRARY_CONFLICT, summary, theirs, found, remedy=remedy)
    if target.only_through_torch and torch.cuda_major == build.cuda:
        yield warning(
            Cause.LIBRARY_MISSING,
            "ONNX Runtime finds its CUDA libraries only if PyTorch is imported first.",
            f"without PyTorch the loader does not find {words.listing(target.only_through_torch)}",
            remedy=run_fix(target, "put `import torch` before `import onnxruntime`."),
        )
