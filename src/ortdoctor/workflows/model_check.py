"""`model check`: a model's file, contract and hazards, and whether the active pack can run it."""

from __future__ import annotations

import os

from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.facts.models import ModelCheck, PackAnswer
from ortdoctor.findings import Cause, Finding, Report, Severity, info
from ortdoctor.models import contract, support
from ortdoctor.models.empty_tensors import hazard_findings
from ortdoctor.models.expectations import Expectations, parse_expectations
from ortdoctor.models.external_data import data_findings
from ortdoctor.models.flow.interpreter import Flow, follow
from ortdoctor.models.functions import NodeNames, inlined
from ortdoctor.models.graphs import opsets
from ortdoctor.models.reading import Model, naming_lack_of_memory, read_model
from ortdoctor.models.runner import ModelRunner
from ortdoctor.models.validity import validity_findings
from ortdoctor.progress import Progress
from ortdoctor.runtime.lookup import proven_pack
from ortdoctor.workflows.model_findings import about_model

_ASKING_SECONDS = 120


@naming_lack_of_memory()
def check_model(
    path: str | os.PathLike[str], *, expect: Expectations = (), progress: Progress | None = None
) -> ModelCheck:
    """`expect` holds the shapes that a program assumes: by name, or as texts such as "output0=1x84x8400"."""
    progress, expected = progress or Progress(), parse_expectations(expect)
    progress.step("read", "Reading the model")
    try:
        model = read_model(path)
    except FindingError as failure:
        return ModelCheck((failure.finding,))
    findings = data_findings(model.proto, model.path)

    progress.step("analyse", "Following the sizes through the graph")
    try:
        expanded = inlined(model)
    except FindingError as failure:
        expanded = model
        findings.append(failure.finding)
    flow = follow(expanded, progress=progress)
    names = NodeNames(model)
    findings += validity_findings(flow, names)
    sound = Report(tuple(findings)).ok
    findings += contract.contract_findings(expanded, flow, expected)
    hazards = hazard_findings(flow, names, "", Action(Command.MODEL_REPAIR))

    progress.step("ask", "Asking the active pack what it can run")
    asked, answer = _against_pack(expanded, flow, progress, load=sound)
    return ModelCheck(
        about_model(model.path, [*findings, *asked, *hazards]),
        tuple(contract.inputs(model)),
        tuple(contract.outputs(model)),
        model.proto.ir_version,
        opsets(model.proto),
        answer,
    )


def _against_pack(model: Model, flow: Flow, progress: Progress, *, load: bool) -> tuple[list[Finding], PackAnswer]:
    try:
        pack, faults = proven_pack(), []
    except FindingError as failure:  # The store's fault is not the model's.
        pack, faults = None, [failure.finding.at_most(Severity.WARNING)]
    if pack:
        runner = ModelRunner(pack, _ASKING_SECONDS, progress=progress)
        return support.with_pack(model, support.uses(model, flow.steps()), runner, load=load)
    summary = "No pack is set up, so asking ONNX Runtime whether it loads the model and its operators was skipped."
    skipped = info(Cause.NOT_CHECKED, summary, action=Action(Command.SETUP))
    return [*support.without_pack(model), *faults, skipped], PackAnswer()
