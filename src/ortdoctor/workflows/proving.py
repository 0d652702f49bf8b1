"""Proves one installed pack, records the result, and activates or withdraws the pack."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ortdoctor.diagnosis.pack_files import damage_findings, layout_findings
from ortdoctor.diagnosis.strays import with_strays
from ortdoctor.diagnosis.windows_proofs import windows_cause
from ortdoctor.errors import FindingError
from ortdoctor.facts.machine import Device
from ortdoctor.facts.proof import Ending, Proof, ProofStage
from ortdoctor.findings import Cause, Finding, Severity, warning
from ortdoctor.packs.state import Proven
from ortdoctor.packs.store import Install
from ortdoctor.platforms import System
from ortdoctor.proof.history import GpuResult, ProofRecord, fingerprint, search_path
from ortdoctor.proof.prover import Subject, announce, prove
from ortdoctor.providers.nvidia.libraries import parse_library_name
from ortdoctor.runtime.faults import model_faults
from ortdoctor.standalone.installed import CPU_PACK, InstalledPack
from ortdoctor.standalone.loader import DIRECTML_PROVIDER
from ortdoctor.trace import log
from ortdoctor.workflows.context import Context

# Picks one of several GPUs that passed, by its place in the list.
GpuChooser = Callable[[Sequence[str]], int]

_OF_INTEREST = ("onnxruntime", "libcuda.", "nvcuda", "directml", "msvcp140", "vulkan", "tensorrt")


def prove_install(context: Context, install: Install) -> ProofRecord:
    """Needs the store's lock. A pack that fails stops being proven; one that passes is not yet active."""
    recipe, progress = install.recipe, context.progress
    progress.step("prove", f"Proving the {install.id} pack")
    announce(progress, install.id, ProofStage.FILES)
    record = ProofRecord(
        time=time.time(),
        pack=install.id,
        folder=recipe.name,
        abi=recipe.abi,
        provider=recipe.spec.provider,
        passed=False,
        stage=ProofStage.FILES,
        timeout=context.options.timeout,
        foreign_parts=context.foreign_parts(install),
        search_path=search_path(),
    )
    elsewhere = context.library_folders
    if damage := store_findings(context, install):
        record.findings = tuple(damage)  # These do not count against the pack.
    else:
        record.findings = tuple(layout_findings(install, context.python.abi, elsewhere))
        if not record.findings:
            _run_probe(context, install, record)
        record.fingerprint = fingerprint(recipe.name, context.machine_for(recipe), record.libraries)
    record.time = time.time()  # What Python compiled during the proof is now older than it.
    if record.passed:
        log.debug("the proof of %s passed", recipe.name)
    else:
        log.warning("the proof of %s failed while %s", recipe.name, record.stage.activity)
    for finding in record.findings:
        log.debug("the proof found %s", finding.to_json())
    if not record.passed:
        context.mine.withdraw(recipe.name, CPU_PACK)
        context.save()
    context.history.add(record)
    return record


def store_findings(context: Context, install: Install) -> list[Finding]:
    """What is wrong with the pack's files, or with the place where they are."""
    try:
        context.store.require_executable()
    except FindingError as failure:
        return [failure.finding]
    faults = context.faults(install)
    return damage_findings(install, faults, context.library_folders) if faults else []


def _devices(context: Context, install: Install) -> list[tuple[Device | None, int | None]]:
    """Each GPU to prove, with ORT's number for it. WebGPU picks its own, so among several none is named."""
    spec = install.recipe.spec
    gpus = () if spec.gpu == "none" else context.fit(spec).gpus
    if spec.gpu == "nvidia":
        forced = [gpu for gpu in context.survey.cuda_gpus if context.gpu in (None, gpu.key)][:1]
        return [(gpu, gpu.cuda_index) for gpu in gpus or forced] or [(None, None)]
    if spec.provider == DIRECTML_PROVIDER and gpus:
        return [(gpu, None) for gpu in sorted(gpus, key=lambda gpu: -(gpu.memory or 0))]
    adapters = [gpu for gpu in context.survey.real_gpus if gpu.adapter is not None] if gpus else []
    return [(adapters[0] if len(adapters) == 1 else None, None)]


def _run_probe(context: Context, install: Install, record: ProofRecord) -> None:
    spec, survey = install.recipe.spec, context.machine_for(install.recipe)
    adapters = [gpu for gpu in survey.gpus if gpu.adapter is not None] if survey and spec.gpu == "any" else []
    record.software = bool(adapters) and all(gpu.software for gpu in adapters)
    results: list[tuple[Device | None, Proof]] = []
    for gpu, device in _devices(context, install):
        # DXGI's order depends on the program, so the helper looks the adapter up itself, as a session will.
        adapter = gpu.adapter_identity if gpu and spec.provider == DIRECTML_PROVIDER else None
        pack = InstalledPack(str(install.folder), adapter, record.software)
        subject = Subject(install.id, spec.provider, context.python.executable, pack, device)
        results.append((gpu, proof := prove(subject, context.options.timeout, context.progress)))
        log.debug("on %s, device %s: %s", gpu and gpu.name, device, replace(proof, output="", libraries=()))
        log.debug("it had loaded:\n%s", "\n".join(proof.libraries))
    proof = next((proof for _, proof in results if proof.passed), results[0][1])
    record.passed, record.stage, record.ort_version = proof.passed, proof.stage, proof.ort_version
    record.seconds, record.driver = sum(one.seconds for _, one in results), survey.driver.version if survey else None
    record.deviation = proof.deviation if proof.passed else None
    record.gpus = tuple(
        GpuResult(key=gpu.key, name=gpu.name, passed=one.passed, device=gpu.adapter_identity)
        for gpu, one in results
        if gpu
    )
    record.libraries = tuple(filter(_is_of_interest, proof.libraries))
    findings = [finding for gpu, one in results if not one.passed for finding in _judge(context, install, gpu, one)]
    if proof.passed:
        findings = [replace(finding, severity=Severity.WARNING) for finding in findings]
    if proof.passed and record.software:
        summary = f"{spec.title} works here, but on a software adapter. That is the CPU, not a GPU."
        remedy = "The cpu pack is much faster: ortdoctor packs use cpu"
        findings.append(warning(Cause.SOFTWARE_ADAPTER, summary, *(gpu.name for gpu in adapters), remedy=remedy))
    record.findings = tuple(with_strays(install, findings, proof.libraries, record.foreign_parts, passed=proof.passed))


def _is_of_interest(path: str) -> bool:
    name = os.path.basename(path).lower()
    return parse_library_name(name) is not None or any(part in name for part in _OF_INTEREST)


def _judge(context: Context, install: Install, gpu: Device | None, proof: Proof) -> list[Finding]:
    from ortdoctor.diagnosis.proofs import judge  # Its rules take time to read, and most proofs pass.

    spec = install.recipe.spec
    if install.recipe.system is System.WINDOWS and (cause := windows_cause(install, context.python.executable, proof)):
        return [cause]
    findings = judge(proof, context.machine_for(install.recipe), spec.cuda)
    obstacle = context.fit(spec).obstacle
    # With no usable GPU a provider can fail in any way at all. What the survey measured is the cause.
    if obstacle and proof.ending is not Ending.ANSWERED and obstacle.cause is not findings[0].cause:
        findings = [replace(obstacle, evidence=(*obstacle.evidence, f"the proof: {findings[0].summary}"))]
    several = gpu is not None and len(context.survey.real_gpus) > 1
    return [
        replace(
            finding,
            evidence=(*finding.evidence, *([f"on {gpu.name}"] if gpu and several else [])),
            remedy=_remedy(install, finding),
        )
        for finding in findings
    ]


def _remedy(install: Install, finding: Finding) -> str:
    """Advice for a log or an environment speaks of pip and PATH, which have no part in a pack."""
    if finding.cause is Cause.GPU_UNSUPPORTED:
        return "Run `ortdoctor setup`, which tries a pack for older GPUs if one can help."
    if install.recipe.loans and finding.cause in _LIBRARY_CAUSES:
        borrowed = " and ".join(loan.folder for loan in install.recipe.loans)
        return f"It borrows from {borrowed}. For pinned libraries, run: ortdoctor setup --pack {install.id} --isolated"
    if install.recipe.spec.gpu == "none":
        return finding.remedy
    if finding.cause is Cause.HANG:
        return f"{finding.remedy} Then run: ortdoctor validate"
    if finding.cause in (Cause.PROCESS_CRASH, Cause.CUDNN_FAILURE, Cause.ILLEGAL_MEMORY_ACCESS):
        return "Close other programs that use the GPU, update its driver and restart. Then run: ortdoctor validate"
    if finding.cause.passing:
        return "Close other programs that use the GPU, or restart the computer. Then run: ortdoctor validate"
    return finding.remedy


_LIBRARY_CAUSES = (Cause.LIBRARY_MISSING, Cause.LIBRARY_CONFLICT, Cause.CUDNN_FAILURE, Cause.PROCESS_CRASH)


def ensure_proof(context: Context, install: Install) -> ProofRecord:
    """The stored proof if it passed, still holds and covers the wanted GPU; else a new one."""
    return held_proof(context, install) or prove_install(context, install)


def kept_off_the_gpu(context: Context, folder: str) -> list[Finding]:
    """The models that `Session` runs on the CPU, until the pack in this folder passes a new proof."""
    return model_faults(context.store.home, [folder])


def held_proof(context: Context, install: Install) -> ProofRecord | None:
    record = context.current_proof(install.recipe)
    if record is None or not record.passed or store_findings(context, install):
        return None
    wanted = context.gpu if record.gpus else None
    return record if wanted is None or any(gpu.key == wanted and gpu.passed for gpu in record.gpus) else None


def proven_of(context: Context, record: ProofRecord, choose: GpuChooser | None = None) -> Proven:
    """What the state keeps of a proof that passed. Where several GPUs did, `choose` is asked, once."""
    passed = [gpu for gpu in record.gpus if gpu.passed]
    device = None
    steerable = bool(passed) and (record.provider == DIRECTML_PROVIDER or context.spec(record.pack).gpu == "nvidia")
    if steerable and len(context.survey.real_gpus) > 1:
        wanted = context.gpu
        if wanted is None and choose and len(passed) > 1:
            wanted = context.mine.gpu = passed[choose([gpu.name for gpu in passed])].key
        key = next((gpu.key for gpu in passed if gpu.key == wanted), passed[0].key)
        gpu = next(gpu for gpu in context.survey.gpus if gpu.key == key)
        device = (gpu.adapter_identity or str(gpu.adapter)) if record.provider == DIRECTML_PROVIDER else gpu.uuid
    return Proven(pack=record.pack, folder=record.folder, gpu=device, software=record.software)


def gpu_name(proven: Proven, record: ProofRecord) -> str | None:
    passed = [gpu for gpu in record.gpus if gpu.passed]
    used = (gpu.name for gpu in passed if proven.gpu and proven.gpu in (gpu.key, gpu.device))
    return next(used, passed[0].name if passed else None)


def outcome_details(context: Context) -> dict[str, Any]:
    """What `setup`, `validate` and `packs use` add to their findings: the active pack, and its proof if that holds."""
    proven = context.mine.current
    install = context.store.read_install(proven.folder) if proven else None
    record = context.current_proof(install.recipe) if install else None
    if proven is None or record is None or not record.passed:
        return {"pack": proven and proven.pack, "provider": None, "gpu": None, "proof": None}
    shown = {"time", "seconds", "ort_version", "driver", "deviation", "software", "libraries"}
    proof = record.model_dump(mode="json", include=shown)
    proof["gpus"] = [{"name": gpu.name, "passed": gpu.passed} for gpu in record.gpus]
    return {"pack": proven.pack, "provider": record.provider, "gpu": gpu_name(proven, record), "proof": proof}
