"""The chain from the GPU to a run, with the link that a finding blames. A link is good only on evidence."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ortdoctor.facts.machine import DriverState
from ortdoctor.facts.proof import ProofStage
from ortdoctor.findings import Cause, Finding
from ortdoctor.gui.values import ChainLink, LibraryRow, Tone
from ortdoctor.providers.nvidia.providers import DRIVER_STATES
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.standalone.installed import CPU_PROVIDER

GPU, DRIVER, CUDA, CUDNN, RUNTIME, SESSION, RUN = "GPU", "Driver", "CUDA", "cuDNN", "ONNX Runtime", "Session", "Run"
_MEANINGS = {
    GPU: "The graphics card, which does the arithmetic.",
    DRIVER: "The software from the card's maker, through which everything else reaches it.",
    CUDA: "NVIDIA's libraries for computing on its GPUs.",
    CUDNN: "NVIDIA's library of building blocks for neural networks.",
    RUNTIME: "The engine that reads a model and hands its work to the GPU or the CPU.",
    SESSION: "A test model, loaded with no way to slip back to the CPU unnoticed.",
    RUN: "The test model is run, and its answers are compared with the right ones.",
}
_BY_CAUSE = {
    **dict.fromkeys((Cause.DRIVER_MISSING, Cause.DRIVER_TOO_OLD, Cause.DRIVER_MISMATCH), DRIVER),
    **dict.fromkeys((Cause.GPU_UNSUPPORTED, Cause.OUT_OF_MEMORY, Cause.DEVICE_BUSY, Cause.DEVICE_LOST), GPU),
    **dict.fromkeys((Cause.PACKAGE_CONFLICT, Cause.PYTHON_ABI, Cause.SYSTEM_RUNTIME, Cause.PACK_INVALID), RUNTIME),
    Cause.SOFTWARE_ADAPTER: GPU,
    Cause.WRONG_RESULT: RUN,
}
_BY_STAGE = {ProofStage.SESSION: SESSION, ProofStage.RUN: RUN, ProofStage.COMPARE: RUN}
_BY_LIBRARY = (Cause.LIBRARY_MISSING, Cause.LIBRARY_CONFLICT, Cause.CUDNN_FAILURE)
# Further into a sentence, "CUDA 12" only says what something was built for.
_NAMES = {CUDNN: "cudnn", CUDA: r"^CUDA \d|CUDA runtime|cudart|cublas|cufft|curand|nvrtc|nvjitlink"}
_FAULT_WORDS = {
    Cause.DRIVER_TOO_OLD: "Too old",
    Cause.LIBRARY_MISSING: "Not found",
    Cause.LIBRARY_CONFLICT: "Wrong copy",
    Cause.GPU_UNSUPPORTED: "Unsupported",
    Cause.OUT_OF_MEMORY: "Full",
    Cause.DEVICE_BUSY: "Busy",
    Cause.WRONG_RESULT: "Wrong",
    Cause.PROCESS_CRASH: "Crashed",
    Cause.HANG: "No answer",
}


class Known(NamedTuple):
    """What is known of a pack or an app. `cuda` and `cudnn` are versions, or None where it has no use for them."""

    machine: Mapping[str, Any]  # As in a check's report.
    provider: str | None = None
    gpu: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    ort_version: str | None = None
    libraries: Mapping[str, Sequence[LibraryRow]] = {}  # By link.
    stage: ProofStage | None = None  # The last that a proof began, if there is one that still holds.
    passed: bool = False
    deviation: float | None = None
    faults: Sequence[Finding] = ()


def _blamed(finding: Finding, stage: ProofStage | None) -> set[str]:
    if finding.cause in _BY_CAUSE:
        return {_BY_CAUSE[finding.cause]}
    if finding.cause in _BY_LIBRARY:
        for text in (finding.summary, *finding.evidence):
            if named := {link for link, pattern in _NAMES.items() if re.search(pattern, text, re.IGNORECASE)}:
                return {CUDNN} if finding.cause is Cause.CUDNN_FAILURE and CUDNN in named else named
        return {RUNTIME}
    return {_BY_STAGE.get(stage, RUNTIME)} if stage else set()


def link_of_library(path: str) -> str:
    name = os.path.basename(path).lower()
    if name.startswith(("libcuda.", "nvcuda", "libvulkan", "vulkan")):
        return DRIVER
    if "cudnn" in name:
        return CUDNN
    return CUDA if parse_library_name(name) else RUNTIME


def chain(known: Known) -> tuple[ChainLink, ...]:
    links = []
    for name, value, state, status, evidence in (*_hardware(known), *_software(known)):
        stage = None if known.passed else known.stage
        if faults := [finding for finding in known.faults if name in _blamed(finding, stage)]:
            state, status = Tone.BAD, _FAULT_WORDS.get(faults[0].cause, "Broken")
            evidence = [*(line for one in faults for line in (one.summary, *one.evidence)), *evidence]
        libraries = tuple(known.libraries.get(name, ()))
        links.append(ChainLink(name, value, state, status, _MEANINGS[name], tuple(dict.fromkeys(evidence)), libraries))
    return tuple(links)


_Row = tuple[str, str, Tone, str, Iterable[str]]
_UNUSED = Tone.IDLE, "Not used"


def _hardware(known: Known) -> Iterator[_Row]:
    gpus, driver = known.machine["gpus"], known.machine["driver"]
    real = [gpu["name"] for gpu in gpus if not gpu["software"]]
    used = known.provider not in (None, CPU_PROVIDER) and bool(real)
    name = re.sub(r"^(NVIDIA |AMD |Intel\(R\) )?(GeForce )?", "", known.gpu or next(iter(real), "None"))
    found = (Tone.GOOD, "Proven" if known.passed else "Found") if used else _UNUSED
    yield GPU, name, *found, map(_gpu_line, gpus) if gpus else ["No GPU of any maker was found."]

    state = DriverState(driver["state"])
    lines = [f"NVIDIA's driver: {DRIVER_STATES[state].lower()}"]
    lines += [f"It supports CUDA up to {driver['cuda']}, whichever CUDA is installed."] if driver["cuda"] else []
    if known.cuda or (state is not DriverState.ABSENT and not used):
        working = (Tone.GOOD, "Working") if state is DriverState.WORKING else (Tone.BAD, "Broken")
        yield DRIVER, driver["version"] or DRIVER_STATES[state], *(working if known.cuda else _UNUSED), lines
    elif used:
        api = "Direct3D" if "win" in known.machine["platform"].lower() else "Vulkan"
        yield DRIVER, api, *_reached(known, ProofStage.RUN, "Working"), [f"The GPU is reached through {api}."]
    else:
        yield DRIVER, "None", *_UNUSED, lines


def _gpu_line(gpu: Mapping[str, Any]) -> str:
    memory = gpu["memory"] and f"{gpu['memory'] / 2**30:.0f} GB"
    capability = gpu["capability"] and f"compute capability {gpu['capability']}"
    return ", ".join(filter(None, (gpu["name"], memory, capability, gpu["software"] and "software, not a GPU")))


def _reached(known: Known, stage: ProofStage, word: str) -> tuple[Tone, str]:
    order = list(ProofStage)
    if known.passed or (known.stage and order.index(known.stage) > order.index(stage)):
        return Tone.GOOD, word
    return Tone.WAITING, "Blocked" if known.stage else "Untested"


def _software(known: Known) -> Iterator[_Row]:
    for name, version in ((CUDA, known.cuda), (CUDNN, known.cudnn)):
        libraries = known.libraries.get(name, ())
        state = _reached(known, ProofStage.RUN, "Loaded")
        if any(library.state is Tone.BAD for library in libraries) and not known.passed:
            state = Tone.BAD, "Not found"
        elif libraries and all(library.loaded for library in libraries):
            state = Tone.GOOD, "Loaded"
        yield name, version or "–", *(state if version else _UNUSED), []
    yield RUNTIME, known.ort_version or "–", *_reached(known, ProofStage.PROVIDER, "Started"), []
    short = (known.provider or "–").removesuffix("ExecutionProvider").replace("Dml", "DirectML")
    provider = [f"provider: {known.provider}"] if known.provider else []
    yield SESSION, short, *_reached(known, ProofStage.SESSION, "Created"), provider
    error = [] if known.deviation is None else [f"The largest error was {known.deviation:.1e} of the largest value."]
    yield RUN, "Test model", *_reached(known, ProofStage.COMPARE, "Correct"), error
