"""Proves one installed pack, records the result, and activates or withdraws the pack."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.fit import fit
from ortdoctor.diagnosis.pack_files import damage_findings, layout_findings
from ortdoctor.diagnosis.proofs import judge_proof
from ortdoctor.facts.machine import Device
from ortdoctor.facts.proof import DEFAULT_TIMEOUT, Ending, Proof, ProofStage
from ortdoctor.facts.recipe import Install
from ortdoctor.findings import Cause, Finding, MakersPage, Severity, warning
from ortdoctor.packs.state import Proven
from ortdoctor.platforms.start_faults import start_fault
from ortdoctor.proof.history import GpuResult, ProofRecord, fingerprint, search_path
from ortdoctor.proof.prover import Subject, announce, prove
from ortdoctor.providers import is_notable, provider_of
from ortdoctor.providers.hosts import without_driver_update
from ortdoctor.providers.pack_rules import CHOOSE_A_PACK, DeviceChoice, use_instead
from ortdoctor.providers.pages import page_of_device
from ortdoctor.runtime.faults import model_faults
from ortdoctor.standalone.installed import CPU_PACK, InstalledPack
from ortdoctor.trace import log
from ortdoctor.workflows.context import Context, LockedContext


def prove_install(context: LockedContext, install: Install, *, trial: bool = False) -> ProofRecord:
    """A pack that fails stops being proven, unless it was only a `trial`. One that passes is not yet active."""
    recipe, progress = install.recipe, context.progress
    progress.step("prove", f"Proving the {install.id} pack")
    announce(progress, install.id, ProofStage.FILES)
    survey = context.machine_for(recipe)
    libraries = context.libraries(recipe)
    record = ProofRecord(
        time=time.time(),
        pack=install.id,
        folder=recipe.name,
        abi=recipe.abi,
        provider=recipe.spec.provider,
        passed=False,
        stage=ProofStage.FILES,
        timeout=context.options.timeout,
        foreign_parts=libraries.foreign_parts(install),
        search_path=search_path(),
    )
    if damage := store_findings(context, install):
        record.findings = tuple(damage)  # These do not count against the pack.
    else:
        record.findings = tuple(layout_findings(install, context.python.abi, libraries))
        if not record.findings:
            loaded = _run_probe(context, install, record)
            record.findings = tuple(libraries.with_strays(install, record.findings, loaded, passed=record.passed))
        record.fingerprint = fingerprint(record, survey)
    record.time = time.time()  # What Python compiled during the proof is now older than it.
    if record.passed:
        log.debug("the proof of %s passed", recipe.name)
    else:
        log.warning("the proof of %s failed while %s", recipe.name, record.stage.activity)
    for finding in record.findings:
        log.debug("the proof found %s", finding.to_json())
    if not record.passed:
        if trial:
            return record
        context.mine.withdraw(recipe.name, CPU_PACK)
        context.save()
    context.history.add(record)
    return record


def store_findings(context: Context, install: Install) -> list[Finding]:
    """What is wrong with the pack's files, or with the place where they are."""
    if unloadable := context.store.why_unloadable():
        return [unloadable]
    faults = context.faults(install)
    return damage_findings(install, faults, context.machine_for(install.recipe)) if faults else []


def _run_probe(context: Context, install: Install, record: ProofRecord) -> Sequence[str]:
    """Prove each device, and fill in the record. Returns the libraries that were loaded."""
    spec, survey = install.recipe.spec, context.machine_for(install.recipe)
    rules = provider_of(spec).packs
    software = rules.software_adapters(spec, survey) if survey else []
    record.software, record.driver = bool(software), survey.driver.version if survey else None
    choices = rules.to_prove(context.fit(spec), survey, survey.wanted(context.gpu)) if survey else [DeviceChoice()]
    proofs = [_prove_on(context, install, choice, software=record.software) for choice in choices]
    best = next((proof for proof in proofs if proof.passed), proofs[0])
    record.passed, record.stage, record.ort_version = best.passed, best.stage, best.ort_version
    record.seconds = sum(proof.seconds for proof in proofs)
    record.deviation = best.deviation if best.passed else None
    record.libraries = tuple(filter(is_notable, best.libraries))
    for (device, _, _), proof in zip(choices, proofs, strict=True):
        if device:
            result = GpuResult(key=device.key, name=device.name, passed=proof.passed, device=rules.name_of(device))
            record.gpus += (result,)
        if not proof.passed:
            finding = _judge(context, install, device, proof)
            record.findings += (finding.at_most(Severity.WARNING) if best.passed else finding,)
    if best.passed and software:
        summary = f"{spec.title} works here, but on a software adapter. That is the CPU, not a GPU."
        faster = Action(Command.PACKS_USE, pack=CPU_PACK, purpose="For the cpu pack, which is much faster")
        record.findings += (warning(Cause.SOFTWARE_ADAPTER, summary, *(gpu.name for gpu in software), action=faster),)
    return best.libraries


def _prove_on(context: Context, install: Install, choice: DeviceChoice, *, software: bool) -> Proof:
    pack = InstalledPack(str(install.folder), choice.name, software)
    subject = Subject(install.id, install.recipe.spec.provider, context.python.executable, pack, choice.device_id)
    proof = prove(subject, context.options.timeout, context.progress)
    name = choice.device and choice.device.name
    log.debug("on %s, device %s: %s", name, choice.device_id, replace(proof, output="", libraries=()))
    log.debug("it had loaded:\n%s", "\n".join(proof.libraries))
    return proof


def _judge(context: Context, install: Install, device: Device | None, proof: Proof) -> Finding:
    recipe = install.recipe
    never_started = proof.ending is Ending.DIED or proof.stage in (ProofStage.LIBRARIES, ProofStage.IMPORT)
    if never_started and (fault := start_fault(recipe.platform, install.folder, context.python.executable)):
        return fault
    survey = context.machine_for(recipe)
    [finding] = judge_proof(proof, survey, device)
    obstacle = context.fit(recipe.spec).obstacle
    # With no usable GPU a provider can fail in any way at all. What the survey measured is the cause.
    if obstacle and proof.ending is not Ending.ANSWERED and obstacle.cause is not finding.cause:
        finding = obstacle.with_evidence(f"the proof: {finding.summary}")
    if device and len(context.survey.devices) > 1:
        finding = finding.with_evidence(f"on {device.name}")
    if finding.cause is Cause.HANG:
        finding = _with_more_time(finding, install, context.options.timeout)
    elif not (survey and survey.jetson and finding.advice and Action(Command.SETUP) in finding.actions):
        finding = _advised_for_a_pack(finding, install, page_of_device(survey, device) if survey else None)
        finding = finding if recipe.spec.on_cpu else without_driver_update(finding, survey)
    return finding.advising(finding.advice, *finding.actions, *_other_device(context, install))


def _other_device(context: Context, install: Install) -> list[Action]:
    """The device that the user picked is remembered, so its failure would keep them off another that works."""
    spec = install.recipe.spec
    if spec.on_cpu or context.gpu is None:
        return []
    served = fit(spec, context.survey, context.python.abi).gpus
    others = provider_of(spec).packs.in_order_of_use(spec, (device for device in served if device.key != context.gpu))
    return [use_instead(context.survey, device) for device in others[:1]]


def _with_more_time(finding: Finding, install: Install, timeout: float) -> Finding:
    """The CPU pack is proven before any pack is chosen, so it may leave `validate` nothing to prove."""
    again = Action(Command.SETUP if install.recipe.spec.on_cpu else Command.VALIDATE)
    longer = replace(again, timeout=max(math.ceil(3 * timeout), int(DEFAULT_TIMEOUT)), purpose="If it is only slow")
    return finding.with_terminal_way("").advising(finding.advice, again, longer)


def _advised_for_a_pack(finding: Finding, install: Install, driver: MakersPage | None) -> Finding:
    """Advice for a log or an environment speaks of pip and PATH, which have no part in a pack."""
    cause, retry = finding.cause, Action(Command.VALIDATE)
    crashed = cause in provider_of(install.recipe.spec).packs.crashes
    if cause is Cause.GPU_UNSUPPORTED and CHOOSE_A_PACK not in finding.actions:
        return finding.advising("", Action(Command.SETUP, purpose="To try a pack for older GPUs, if one can help"))
    if install.recipe.loans and (crashed or cause in (Cause.LIBRARY_MISSING, Cause.LIBRARY_CONFLICT)):
        borrowed = " and ".join(loan.folder for loan in install.recipe.loans)
        pinned = Action(Command.SETUP, pack=install.id, isolated=True, purpose="For pinned libraries")
        return finding.with_page(None).advising(f"It borrows from {borrowed}.", pinned)
    if install.recipe.spec.on_cpu:
        return finding
    if crashed or cause is Cause.ILLEGAL_MEMORY_ACCESS:
        return finding.with_page(driver).advising(
            "Close other programs that use the GPU, update its driver and restart.", retry
        )
    if cause.passing:
        return finding.advising("Close other programs that use the GPU, or restart the computer.", retry)
    return finding


def ensure_proof(context: LockedContext, install: Install) -> ProofRecord:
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


def proven_of(context: Context, record: ProofRecord) -> Proven:
    """What the state keeps of a proof that passed. Of several GPUs that did, it is the user's or else the best."""
    passed = [gpu for gpu in record.gpus if gpu.passed]
    device = None
    spec = context.spec(record.pack) if passed and len(context.survey.devices) > 1 else None
    if spec and (rules := provider_of(spec).packs).is_steerable(spec):
        keys = {gpu.key for gpu in passed}
        best_first = rules.in_order_of_use(spec, (one for one in context.survey.devices if one.key in keys))
        device = rules.name_of(next((one for one in best_first if one.key == context.gpu), best_first[0]))
    return Proven(pack=record.pack, folder=record.folder, gpu=device, software=record.software)
