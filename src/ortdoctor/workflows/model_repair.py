"""`model repair`: writes and verifies a copy in which float16 does not overflow, or no empty tensor does harm."""

from __future__ import annotations

import os
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from ortdoctor import files
from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.facts.models import ModelRepair, VerifiedCases
from ortdoctor.findings import Cause, Finding, Severity, error, info, warning
from ortdoctor.models.empty_tensors import Namer, hazard_findings, hazards
from ortdoctor.models.external_data import data_findings
from ortdoctor.models.feeds import Inputs, given_feed
from ortdoctor.models.flow.interpreter import Flow, follow
from ortdoctor.models.functions import NodeNames, inlined
from ortdoctor.models.reading import Model, naming_lack_of_memory, read_model
from ortdoctor.models.repair.builder import Refused
from ortdoctor.models.repair.float16 import repair_range
from ortdoctor.models.repair.rewrite import Rewrite, Trace, rewrite
from ortdoctor.models.repair.staging import Staging
from ortdoctor.models.repair.verification import Verification, verify
from ortdoctor.models.runner import Feed, ModelRunner
from ortdoctor.models.tensor_types import uses_float16
from ortdoctor.progress import Progress
from ortdoctor.runtime.lookup import proven_pack
from ortdoctor.standalone.installed import CPU_PACK
from ortdoctor.words import few
from ortdoctor.workflows.model_findings import about_model

_VERIFYING_SECONDS = 1800
_BY_HAND = (
    "Change the code that exports it: select a fixed number of candidates with TopK and return their scores, "
    "or end the model before the selection and do the rest in the program."
)
_SET_UP = Action(Command.SETUP, purpose="Before you repair the model again")
_CASES = {"some": "with detections", "none": "with no detections"}


def repair_model(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    inputs: Inputs | None = None,
    progress: Progress | None = None,
) -> ModelRepair:
    """`inputs` is an .npz file, or arrays by name. With an error among the findings, nothing has been written."""
    try:
        repair = _repair(path, Path(os.path.abspath(output)), inputs, progress or Progress())
    except FindingError as failure:
        repair = ModelRepair((replace(failure.finding, severity=Severity.ERROR),))
    return replace(repair, findings=about_model(path, repair.findings))


@naming_lack_of_memory()
def _repair(path: str | os.PathLike[str], output: Path, inputs: Inputs | None, progress: Progress) -> ModelRepair:
    progress.step("read", "Reading the model")
    original = read_model(path)
    if faults := data_findings(original.proto, original.path):
        return ModelRepair(tuple(faults))
    with files.naming_file_errors(output.parent), Staging(original, output) as staging:
        given = None if inputs is None else given_feed(original, inputs)
        cpu, store_faults = _cpu_runner(progress)
        in_range = _range_repair(original, given, staging, cpu, store_faults)
        if in_range.float16:
            return in_range
        progress.step("repair", "Rewriting the graph")
        copy = inlined(original) if original.proto.functions else deepcopy(original)
        name = NodeNames(original)
        flow = follow(copy, progress=progress)
        seen = hazard_findings(flow, name, _BY_HAND)
        if not (victims := [name(hazard.step.node) for hazard in hazards(flow)]):
            staging.publish(original.proto)
            summary = f"There is nothing to repair, so {output.name} is an unchanged copy."
            unneeded = info(Cause.HARMLESS, summary, "no empty tensor reaches an operator that fails on one")
            return ModelRepair((unneeded, *in_range.findings, *seen), output)
        try:
            change = _rewritten(copy, flow, name, progress)
        except Refused as refusal:
            summary = f"The model cannot be repaired: {refusal}."
            return ModelRepair((error(Cause.EMPTY_TENSOR, summary, "nothing was written", remedy=_BY_HAND), *seen))

        progress.step("verify", "Running the original and the copy on the CPU")
        verdict = None
        if cpu:
            staged = Model(staging.write(copy.proto), copy.proto)
            verdict = verify(original, staged, change, given, cpu, staging.write)
            if verdict.faults:
                summary = "The model cannot be repaired: the copy failed its verification, and was not written."
                return ModelRepair((error(Cause.EMPTY_TENSOR, summary, *verdict.faults[:4], remedy=_BY_HAND), *seen))
        progress.check()
        staging.publish(copy.proto)
    reached = _CASES.keys() - verdict.unreached.keys() if verdict and not verdict.not_run else set()
    changes = _changes(change, victims, name, staging)
    findings = (changes, *store_faults, *in_range.findings, *_proof(verdict, name), _only_a_gpu_can_tell(output))
    return ModelRepair(findings, output, tuple(victims), VerifiedCases("some" in reached, "none" in reached))


def _cpu_runner(progress: Progress) -> tuple[ModelRunner | None, tuple[Finding, ...]]:
    """None if the CPU pack is not set up, or if the store has the fault that comes with it."""
    try:
        pack = proven_pack(CPU_PACK)
    except FindingError as failure:
        return None, (failure.finding.at_most(Severity.WARNING),)
    return ModelRunner(pack, _VERIFYING_SECONDS, progress=progress) if pack else None, ()


def _range_repair(
    original: Model, given: Feed | None, staging: Staging, cpu: ModelRunner | None, store_faults: tuple[Finding, ...]
) -> ModelRepair:
    """If it has written a copy, any empty tensors are left for a repair of that."""
    if not uses_float16(original.proto):
        return ModelRepair(())
    if cpu is None:
        summary = "The range of the model's float16 tensors was not checked: no CPU pack is set up."
        return ModelRepair(store_faults or (warning(Cause.NOT_CHECKED, summary, action=_SET_UP),))
    repair = repair_range(original, given, cpu, staging)
    if repair.output and hazards(follow(inlined(original), progress=cpu.progress)):
        summary = "In the copy, an empty tensor can still reach an operator that fails on one."
        action = Action(Command.MODEL_REPAIR, str(repair.output), purpose="To repair that too")
        return replace(repair, findings=(*repair.findings, warning(Cause.EMPTY_TENSOR, summary, action=action)))
    return repair


def _rewritten(model: Model, flow: Flow, name: Namer, progress: Progress) -> Rewrite:
    """The copy has to pass the analysis that found the hazards, which knows nothing of how it was made."""
    change = rewrite(model, flow, name)
    if left := hazards(follow(model, progress=progress)):
        raise Refused(f"a dummy row does not keep the empty tensor from {few([name(each.step.node) for each in left])}")
    return change


def _changes(change: Rewrite, victims: list[str], name: Namer, staging: Staging) -> Finding:
    evidence = []
    if change.forced:
        evidence.append(f"where nothing passes {few([name(step.node) for step in change.forced])}, one dummy now does")
    if change.padded:
        evidence.append(f"a dummy row is added to {few([repr(each) for each in change.padded])} when there is none")
    if cut := [repr(output) for output, traces in change.outputs.items() if Trace.ROWS in traces.values()]:
        evidence.append(f"the dummy is cut from {few(cut)} again, so with no detections there are no rows, as before")
    if change.blanks:
        void = [repr(output) for output, traces in change.outputs.items() if Trace.VOID in traces.values()]
        where = few(void) if void else "that result"
        evidence.append(f"with no detections the original fails and has no value for {where}; the copy gives zeros")
    evidence.append(f"{change.added} nodes were added; the inputs, outputs, names and metadata are unchanged")
    evidence += staging.notes
    summary = f"Wrote {staging.output.name}, in which no empty tensor reaches {few(victims)}."
    return info(Cause.EMPTY_TENSOR, summary, *evidence)


def _proof(verdict: Verification | None, name: Namer) -> list[Finding]:
    if verdict is None:
        summary = "The copy is unverified: no CPU pack is set up, so running it was skipped."
        return [warning(Cause.NOT_CHECKED, summary, action=_SET_UP)]
    if cause := verdict.not_run:
        summary = "The copy is unverified: the CPU pack could not run the original."
        unverified = warning(Cause.NOT_CHECKED, summary, cause.summary, *cause.evidence)
        return [unverified.advising(cause.advice, *cause.actions)]
    findings, proven = [], []
    if verdict.some:
        proven.append(f"with detections, the results are the original's bit for bit (inputs tried: {verdict.some})")
    if verdict.none:
        proven.append(f"with none, they are well-formed and those nodes get no empty tensor (tried: {verdict.none})")
    if proven:
        summary = f"The copy was {'partly ' if verdict.unreached else ''}verified on the CPU pack."
        findings.append(info(Cause.HARMLESS, summary, *proven))
    for case, missed in verdict.unreached.items():
        evidence = [f"no input reached {few([name(hazard.step.node) for hazard in missed])} {_CASES[case]}"]
        if verdict.refusal:
            evidence.append(f"some inputs were refused by both models: {verdict.refusal}")
        summary = f"The case {_CASES[case]} is unverified."
        remedy, flag = "Try that case in your app.", "Or repair it again with --inputs that give it."
        findings.append(warning(Cause.NOT_CHECKED, summary, *evidence, remedy=remedy, at_terminal=flag))
    return findings


def _only_a_gpu_can_tell(output: Path) -> Finding:
    return info(
        Cause.NOT_CHECKED,
        "Only a run on TensorRT can confirm that the error is gone.",
        "the selectors stay, and TensorRT for RTX 1.7 builds neither NonMaxSuppression nor Compress",
        "the number of rows still depends on the data, though it is never zero at those nodes",
        "in float16, a score right at the threshold may be judged differently by the selector and by the added test",
        remedy="Rebuild the engine, and run an input with no detections, then one with some.",
        action=Action(Command.MODEL_RUN, str(output), purpose="To try it on the active pack"),
    )
