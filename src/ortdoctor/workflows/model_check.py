"""`model check`: a model's file, contract and hazards, and whether the active pack can run it."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from ortdoctor import words
from ortdoctor.errors import FindingError
from ortdoctor.findings import Cause, Finding, Report, Severity, info
from ortdoctor.models import contract, support
from ortdoctor.models.empty_tensors import hazard_findings
from ortdoctor.models.expectations import Expectations, parse_expectations
from ortdoctor.models.external_data import data_findings
from ortdoctor.models.flow.interpreter import Flow, follow
from ortdoctor.models.functions import NodeNames, inlined
from ortdoctor.models.graphs import opsets
from ortdoctor.models.proven import proven_pack
from ortdoctor.models.reading import Model, naming_lack_of_memory, read_model
from ortdoctor.models.runner import ModelRunner
from ortdoctor.models.validity import validity_findings
from ortdoctor.progress import Progress

_ASKING_SECONDS = 120


@naming_lack_of_memory()
def check_model(path: str | os.PathLike[str], *, expect: Expectations = (), progress: Progress | None = None) -> Report:
    """`expect` holds the shapes that a program assumes: by name, or as texts such as "output0=1x84x8400"."""
    progress, expected = progress or Progress(), parse_expectations(expect)
    details: dict[str, Any] = {"inputs": [], "outputs": [], "ir_version": None, "opsets": {}, "pack": None}
    details |= {"provider": None, "max_ir_version": None, "max_opset": None, "loads": None}
    progress.step("read", "Reading the model")
    try:
        model = read_model(path)
    except FindingError as failure:
        return Report((failure.finding,), details)
    details |= {
        "inputs": [port.to_json() for port in contract.inputs(model)],
        "outputs": [port.to_json() for port in contract.outputs(model)],
        "ir_version": model.proto.ir_version,
        "opsets": {domain or "ai.onnx": version for domain, version in opsets(model.proto).items()},
    }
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
    output = model.path.with_name(f"{model.path.stem}-repaired.onnx")
    remedy = "Run: " + words.command("ortdoctor", "model", "repair", model.path, "-o", output)
    hazards = hazard_findings(flow, names, remedy)

    progress.step("ask", "Asking the active pack what it can run")
    findings += _against_pack(expanded, flow, details, progress, load=sound)
    return Report((*findings, *hazards), details)


def _against_pack(
    model: Model, flow: Flow, details: dict[str, Any], progress: Progress, *, load: bool
) -> list[Finding]:
    try:
        pack = proven_pack()
    except FindingError as failure:  # The store's fault is not the model's.
        return [*support.without_pack(model), replace(failure.finding, severity=Severity.WARNING), _skipped()]
    if pack is None:
        return [*support.without_pack(model), _skipped()]
    runner = ModelRunner(pack, _ASKING_SECONDS, progress=progress)
    findings, limits = support.with_pack(model, support.uses(model, flow.steps()), runner, load=load)
    details |= {"pack": pack.id, "provider": pack.provider, **limits}
    return findings


def _skipped() -> Finding:
    summary = "No pack is set up, so asking ONNX Runtime whether it loads the model and its operators was skipped."
    return info(Cause.NOT_CHECKED, summary, remedy="Run: ortdoctor setup")
