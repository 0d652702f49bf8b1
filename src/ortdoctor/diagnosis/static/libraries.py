"""Rules about libraries that will not load: absent, of the wrong major, out of the loader's sight, or damaged."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ortdoctor import words
from ortdoctor.diagnosis.static.packages import is_gutted
from ortdoctor.diagnosis.static.wording import cuda_release, is_the_systems, run_fix, sentence, where, who_asks
from ortdoctor.facts.target import LoadPurpose, Target, version_numbers
from ortdoctor.findings import Cause, Finding, Severity, error, info, warning
from ortdoctor.inspection.builds import C_LIBRARY, is_cuda_library
from ortdoctor.platforms import System
from ortdoctor.platforms.loader.process import Load, LoadState
from ortdoctor.platforms.loader.windows import CURRENT_FOLDER, MSVC_RUNTIME
from ortdoctor.providers.nvidia.cudnn import is_cudnn, is_front
from ortdoctor.providers.nvidia.libraries import parse_library_name, product_of

DRIVER_LIBRARIES = ("libcuda.so.1", "nvcuda.dll")
_LINUX_RUNTIME = re.compile(r"lib(?:stdc\+\+|gcc_s|c|m)\.so\.\d+")
_PACKAGED = "this Python is from the Microsoft Store, and Windows searches neither PATH nor the current folder for it"
_UNSEEN_PATH = "only this folder was searched: the PATH of the Windows that will run it cannot be seen from here"


def library_findings(target: Target) -> Iterator[Finding]:
    failed = [
        load
        for load in target.loads_of(LoadPurpose.RUNTIME, LoadPurpose.CUDA)
        if load.failed and load.name.lower() not in DRIVER_LIBRARIES
        if not (is_gutted(target) and "onnxruntime" in load.name)
    ]
    yield from _explain(target, [load for load in failed if not load.optional])
    # An optional library that is absent along with the rest of CUDA is no news.
    if all(load.optional for load in failed):
        yield from map(_as_optional, _explain(target, failed))
    yield from _tensorrt(target)
    yield from _fragile(target)


def _as_optional(finding: Finding) -> Finding:
    evidence = (*finding.evidence, "only some models need this, such as those with FFT or RNN operators")
    return replace(finding, severity=Severity.WARNING, evidence=evidence)


def _explain(target: Target, loads: list[Load]) -> Iterator[Finding]:
    absent, elsewhere = [], []
    for load in loads:
        if load.state is LoadState.ELSEWHERE:
            elsewhere.append(load)
        elif load.rejected:
            yield _unusable(target, load)
        else:
            absent.append(load)
    cudnn = [load for load in absent if is_cudnn(load.name)]
    if cuda := [load for load in absent if is_cuda_library(load.name) and load not in cudnn]:
        yield _no_cuda(target, cuda)
    if cudnn:
        yield _no_cudnn(target, cudnn)
    yield from (_absent(target, load) for load in absent if load not in cuda and load not in cudnn)
    if elsewhere:
        yield _out_of_sight(target, elsewhere)


def _unusable(target: Target, load: Load) -> Finding:
    last = load.rejected[-1]
    evidence = [*(f"{copy.path} {copy.reason}" for copy in load.rejected), *who_asks([load])]
    repair = f"Have the system's own installer put {load.name} in again, and leave its file alone."
    if last.wrong_machine:
        own = next((copy.path for copy in load.rejected if not is_the_systems(copy.path)), None)
        remedy = f"Replace {own} with the build for the same processor as the rest."
        if own is None:
            remedy = (
                f"Install {load.name} for the same processor as the rest, beside the system's own, which must stay."
            )
        return error(Cause.SYSTEM_RUNTIME, f"{load.name} {last.reason}.", *evidence, remedy=remedy)
    if load.hidden:
        summary = f"A damaged {load.name} comes first on the search path, and hides another copy."
        remedy = repair if is_the_systems(last.path) else f"Delete {last.path}."
        return error(Cause.LIBRARY_CONFLICT, summary, *evidence, *where([*load.hidden]), remedy=remedy)
    remedy = "Install or copy that file again, and make sure that your user may read it."
    remedy = repair if is_the_systems(last.path) else remedy
    return error(Cause.LIBRARY_MISSING, f"{load.name} cannot be loaded: it {last.reason}.", *evidence, remedy=remedy)


def _other_majors(target: Target, loads: list[Load]) -> dict[Path, tuple[str, int]]:
    wanted = dict(filter(None, (parse_library_name(load.name) for load in loads)))
    parsed = ((path, parse_library_name(path.name)) for path in target.nearby)
    return {path: found for path, found in parsed if found and wanted.get(found[0], found[1]) != found[1]}


def _is_packaged(target: Target) -> bool:
    return bool(target.python and target.python.packaged)


def _searched(target: Target) -> str:
    if _is_packaged(target):
        return _PACKAGED
    if target.foreign and target.system is System.WINDOWS:
        return _UNSEEN_PATH
    if target.unreadable:
        return f"it may be in a folder that could not be read, such as {target.unreadable[0][0]}"
    return "the loader's path, the target, and every CUDA Toolkit and cuDNN folder were searched"


def _no_cuda(target: Target, loads: list[Load]) -> Finding:
    needed = f"CUDA {target.build.cuda}" if target.build and target.build.cuda else "CUDA"
    others = _other_majors(target, loads)
    # cuFFT's own major runs one behind CUDA's. A stray runtime library alone is no installation of CUDA.
    telling = [(family, major) for family, major in others.values() if family != "cudart" or len(loads) == 1]
    majors = sorted({major + (family == "cufft") for family, major in telling})
    products = words.listing(_products(loads))
    if majors:
        installed = words.listing(map(str, majors))
        summary = f"{cuda_release(target)} needs {needed}, but the installed libraries are for CUDA {installed}."
        by_hand = f"install an ONNX Runtime built for CUDA {majors[-1]}, or add {needed} beside what is there."
    else:
        summary = f"{needed} libraries are not installed: {products}."
        by_hand = f"install {needed}. No other major version will do."
    evidence = (*who_asks(loads), *where(list(others), "holds only"), _searched(target))
    return error(Cause.LIBRARY_MISSING, sentence(summary), *evidence, remedy=run_fix(target, by_hand))


def _no_cudnn(target: Target, loads: list[Load]) -> Finding:
    front = [load for load in loads if is_front(load.name)]
    needed = f"cuDNN {(parse_library_name(loads[0].name) or ('', ''))[1]}"
    suits = f" for CUDA {target.build.cuda}" if target.build and target.build.cuda else ""
    if not front:
        summary = f"{needed} is incomplete, and fails or ends the process when it first needs a part that is missing."
        remedy = run_fix(target, "copy every file of cuDNN, not just the first.")
        return error(Cause.LIBRARY_MISSING, summary, *who_asks(loads), _searched(target), remedy=remedy)
    others = _other_majors(target, front)
    installed = words.listing(map(str, sorted({major for _, major in others.values()})))
    summary = f"{cuda_release(target)} needs {needed}, but cuDNN {installed} is installed." if others else ""
    return error(
        Cause.LIBRARY_MISSING,
        sentence(summary or f"{needed} is not installed."),
        *who_asks(front),
        *(where(list(others), "holds only") or [_searched(target)]),
        remedy=run_fix(target, f"install {needed}{suits}."),
    )


def _absent(target: Target, load: Load) -> Finding:
    name, asks = load.name.lower(), who_asks([load])
    if MSVC_RUNTIME.fullmatch(name):
        remedy = "Install the latest Microsoft Visual C++ Redistributable for x64."
        return error(Cause.SYSTEM_RUNTIME, "The Microsoft Visual C++ runtime is not installed.", *asks, remedy=remedy)
    if name == "zlibwapi.dll":
        return error(
            Cause.LIBRARY_MISSING,
            "zlibwapi.dll is missing. This cuDNN needs it, and ends the process at the first convolution without it.",
            *asks,
            _searched(target),
            remedy="Use a newer cuDNN 8.9 (8.9.4 or later), which needs no zlibwapi.dll.\n" + run_fix(target),
        )
    if C_LIBRARY.fullmatch(name):
        evidence = [*asks, "where Windows has an older onnxruntime.dll of its own, the app gets that and fails"]
        remedy = f"Put {load.name} and its providers beside the program."
        shown = evidence if target.system is System.WINDOWS else asks
        return error(Cause.LIBRARY_MISSING, f"The app has no {load.name}.", *shown, remedy=remedy)
    if "onnxruntime" in name:
        remedy = "Copy it from the same release of ONNX Runtime."
        if "providers_cuda" in name and target.build:
            asks = [f"{target.build.core} is a GPU build, and without it runs only on the CPU"]
        return error(Cause.LIBRARY_MISSING, f"{load.name} is missing from ONNX Runtime's folder.", *asks, remedy=remedy)
    cause = Cause.SYSTEM_RUNTIME if _LINUX_RUNTIME.fullmatch(name) else Cause.LIBRARY_MISSING
    linux = target.system is System.LINUX
    remedy = "Install the system package that provides it." if linux else "Put it beside the program."
    return error(cause, f"{load.name} is not installed.", *asks, *([] if linux else [_searched(target)]), remedy=remedy)


def _products(loads: list[Load]) -> list[str]:
    parsed = ((load.name, parse_library_name(load.name)) for load in loads)
    return list(dict.fromkeys(product_of(found[0]) if found else name for name, found in parsed))


def _out_of_sight(target: Target, loads: list[Load]) -> Finding:
    paths = [load.library.path for load in loads if load.library]
    products, variable = _products(loads), "PATH" if target.system is System.WINDOWS else "LD_LIBRARY_PATH"
    by_hand = f"add {words.listing(dict.fromkeys(str(path.parent) for path in paths))} to {variable}."
    if _preload_dlls_helps(target, paths):
        by_hand = "call onnxruntime.preload_dlls() before the first session. If your program does, all is well."
    elif not target.python and target.system is System.WINDOWS:
        by_hand = "copy them beside the program."
    elif _is_packaged(target):
        by_hand = "use a Python from python.org, or load them by full path before the first session."
    verb = "is" if len(products) == 1 else "are"
    summary = f"{words.listing(products)} {verb} installed, but not where the loader looks."
    rejected = (f"{copy.path} {copy.reason}" for load in loads for copy in load.rejected)
    evidence = (*who_asks(loads), *where(paths, "is not searched, and holds"), *rejected)
    evidence += (_PACKAGED,) * _is_packaged(target)
    return error(Cause.LIBRARY_MISSING, sentence(summary), *evidence, remedy=run_fix(target, by_hand))


def _preload_dlls_helps(target: Target, paths: list[Path]) -> bool:
    """It came with 1.21, and knows CUDA 13's wheels from 1.28."""
    build = target.build
    if not (target.python and build and build.cuda and all("nvidia" in path.parts for path in paths)):
        return False
    first = (1, 21) if build.cuda == 12 else (1, 28)
    return build.cuda >= 12 and version_numbers(target.cuda_provider_version or "") >= first


def _tensorrt(target: Target) -> Iterator[Finding]:
    """Every GPU wheel has this provider and few people use it, so a fault here is never an error."""
    failed = [
        load for load in target.loads_of(LoadPurpose.TENSORRT) if load.failed and re.search("nv(inf|onnx)", load.name)
    ]
    if not failed:
        return
    major = next((parsed[1] for load in failed if (parsed := parse_library_name(load.name))), 8)
    needed, unaffected = f"TensorRT {major}", "the CUDA provider does not need it"
    # TensorRT 8's DLLs have no version in their names.
    others = [path for path in target.nearby if "nvinfer" in path.name.lower()]
    others = [path for path in others if (parse_library_name(path.name) or ("", 8))[1] != major]
    remedy = f"To use TensorRT, install {needed} and put its libraries on the search path."
    if present := [load for load in failed if load.library or load.rejected]:
        for finding in _explain(target, present):
            yield replace(finding, severity=Severity.WARNING, evidence=(*finding.evidence, unaffected), remedy=remedy)
    elif others:
        summary = f"The TensorRT provider needs {needed}, but another major version is installed."
        evidence = (*who_asks(failed), *where(others, "holds only"), unaffected)
        yield warning(Cause.LIBRARY_MISSING, summary, *evidence, remedy=remedy)
    else:
        summary = f"{needed} is not installed. That matters only if you ask for the TensorRT provider."
        yield info(Cause.LIBRARY_MISSING, summary, *who_asks(failed))


def _fragile(target: Target) -> Iterator[Finding]:
    if loads := [load for load in target.loads_of(LoadPurpose.RUNTIME, LoadPurpose.CUDA) if load.via == CURRENT_FOLDER]:
        yield warning(
            Cause.LIBRARY_MISSING,
            "Some libraries are found only while the app is started from its own folder.",
            *who_asks(loads),
            "what a provider imports is sought in the provider's folder and the current one, not in the program's",
            remedy=f"Put copies in {target.build.folder if target.build else 'that folder'} too.",
        )
    if gone := [load.name for load in target.loads_of(LoadPurpose.PRELOAD) if load.failed and not load.asked_by]:
        summary = "Libraries that an earlier fix arranged to load are gone."
        yield warning(Cause.LIBRARY_MISSING, summary, f"cannot load {words.listing(gone)}", remedy=run_fix(target))
