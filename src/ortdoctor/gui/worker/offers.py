"""A survey and its plans, in words for someone who has never heard of cuDNN."""

from __future__ import annotations

import re
from dataclasses import replace

from ortdoctor import words
from ortdoctor.facts.machine import Device, DriverState, Survey
from ortdoctor.facts.pack import Archive, ArchivePart
from ortdoctor.findings import Severity
from ortdoctor.gui.values import Advice, DownloadRow, Fact, Offer, Settings, Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.providers.nvidia.driver_findings import has_nvidia
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.plan import Planner, SetupPlan

DRIVER_STATES = {
    DriverState.WORKING: "Working",
    DriverState.ABSENT: "Not installed",
    DriverState.NOT_LOADED: "Not running",
    DriverState.MISMATCH: "Mismatched",
    DriverState.STUB: "Only a stub",
    DriverState.HIDDEN: "GPUs hidden",
    DriverState.NO_PERMISSION: "No permission",
    DriverState.NO_CUDA_LIBRARY: "Incomplete",
    DriverState.NO_FABRIC: "Waiting",
    DriverState.NO_MIG_INSTANCE: "No MIG instance",
    DriverState.FAILED: "Fails to start",
    DriverState.UNKNOWN: "Not known",
}
_PRODUCTS = {
    "cublas": "cuBLAS",
    "cufft": "cuFFT",
    "curand": "cuRAND",
    "nvrtc": "NVRTC",
    "nvjitlink": "nvJitLink",
    "cuda_runtime": "CUDA runtime",
    "webgpu": "WebGPU provider",
    "tensorrt": "TensorRT provider",
}


def advise(line: Line, settings: Settings) -> Advice:
    """An app that names its pack is offered that and the CPU, and nothing else."""
    context = Context(Options(**settings), line)
    planner, asked = Planner(context), context.options
    best = planner.plan()
    offers, ruled_out = [offer_of(best, named=asked.pack is not None)], []
    for one in best.fits:
        if one.pack.id == best.pack.id or (asked.pack and one.pack.id != CPU_PACK):
            continue
        if one.obstacle is None:
            context.options = replace(asked, pack=one.pack.id)
            offers.append(offer_of(planner.plan())._replace(why=one.pack.summary))
        elif best.survey.system and one.pack.pythons(best.survey.system):
            ruled_out.append(Fact(one.pack.title, one.obstacle.summary))
    return Advice(_found(best), _facts(best.survey), best.findings, tuple(offers), tuple(ruled_out))


def offer_of(plan: SetupPlan, *, named: bool = False) -> Offer:
    titles = {one.pack.id: one.pack.title for one in plan.fits}
    downloads = (DownloadRow(one.filename, _title(one, plan), one.size) for one in plan.archives)
    return Offer(
        pack=plan.pack.id,
        title=plan.pack.title,
        why=plan.pack.summary if named or (plan.failures and plan.pack.gpu != "none") else _why(plan),
        ort_version=plan.pack.ort_version,
        downloads=tuple(sorted(downloads, key=lambda download: -download.size)),
        arrived=plan.arrived,
        disk=plan.disk_bytes,
        borrowed=tuple(f"{loan.part.label} from {loan.folder}" for loan in plan.recipe.loans),
        licences=tuple((licence.name, licence.url) for licence in plan.licences),
        failed=titles.get(plan.failures[-1].pack, plan.failures[-1].pack) if plan.failures else "",
        findings=plan.findings,
    )


def _title(archive: Archive, plan: SetupPlan) -> str:
    project = archive.filename.split("-")[0].lower()
    if project == "onnxruntime":
        return "ONNX Runtime for the CPU" if archive in plan.cpu.archives else "ONNX Runtime"
    if product := next((title for word, title in _PRODUCTS.items() if word in project), None):
        return product
    known = archive.part in (ArchivePart.NUMPY, ArchivePart.CUDNN) or re.fullmatch(
        "onnxruntime_(gpu|directml)", project
    )
    return archive.part.label if known else words.archive_title(archive.filename)


def _served(plan: SetupPlan) -> tuple[Device, ...]:
    return next((one.gpus for one in plan.fits if one.pack.id == plan.pack.id), ())


def _why(plan: SetupPlan) -> str:
    if plan.pack.gpu == "none":
        reason = "No GPU can be used here for now" if plan.survey.real_gpus else "No GPU was found"
        return f"{reason}, so models will run on the processor. That is slower, and works everywhere."
    gpus = words.listing(dict.fromkeys(gpu.name for gpu in _served(plan))) or "GPU"
    return f"The best fit for your {gpus} and its driver. {plan.pack.summary}"


def _found(plan: SetupPlan) -> Verdict:
    if _served(plan):
        text = "It needs a few libraries first. We will fetch them, and test that they really work."
        if not plan.archives:
            text = "The libraries that it needs are here already. We will test that they really work."
        return Verdict(Tone.GOOD, "We found a GPU to use", text)
    if not plan.failures and plan.pack.gpu == "none" and any(one.gpus for one in plan.fits):
        return Verdict(Tone.NOTE, "This app asks for the CPU", "Your GPU will not be used.")
    troubled = any(finding.severity is not Severity.INFO for finding in plan.findings)
    if plan.survey.real_gpus or has_nvidia(plan.survey):
        text = "Models can run on the processor (CPU) in the meantime."
        return Verdict(Tone.WARNING if troubled else Tone.NOTE, "Your GPU cannot be used yet", text)
    return Verdict(Tone.NOTE, "No GPU was found", "Models can still run on the processor (CPU), only more slowly.")


def memory(gpu: Device) -> str:
    return f"{gpu.memory / 2**30:.0f} GB of memory" if gpu.memory and gpu.memory >= 2**30 else ""


def _facts(survey: Survey) -> tuple[Fact, ...]:
    facts = [Fact("Graphics card (GPU)", gpu.name, memory(gpu)) for gpu in survey.real_gpus]
    facts = facts or [Fact("Graphics card (GPU)", "None found")]
    driver = survey.driver
    if driver.state is DriverState.WORKING:
        newest = f"Working, and good for CUDA up to {words.dotted(driver.cuda)}" if driver.cuda else "Working"
        facts.append(Fact("NVIDIA driver", driver.version or "Installed", newest))
    elif has_nvidia(survey):
        facts.append(Fact("NVIDIA driver", DRIVER_STATES[driver.state], driver.version or ""))
    place = ", under WSL" if survey.wsl else ", in a container" if survey.container else ""
    facts.append(
        Fact(
            "System",
            (f"{survey.system.value.title()}, 64-bit" if survey.system else survey.platform.describe()) + place,
        )
    )
    return tuple(facts)
