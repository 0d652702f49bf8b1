"""`model check`: a model's file, contract and hazards, and whether the active pack can run it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.facts.models import Compilation, ModelCheck, PackAnswer
from ortdoctor.findings import Cause, Finding, Severity, by_importance, errors_among, info, warning
from ortdoctor.models import contract, support
from ortdoctor.models.compiling import CompilerTrial
from ortdoctor.models.empty_tensors import hazard_findings
from ortdoctor.models.expectations import Assumed, Expectations, parse_expectations
from ortdoctor.models.external_data import data_findings
from ortdoctor.models.feeds import made_up_shapes
from ortdoctor.models.flow.interpreter import Flow, follow
from ortdoctor.models.functions import NodeNames, inlined
from ortdoctor.models.graphs import opsets
from ortdoctor.models.parts import Parts
from ortdoctor.models.reading import Model, NotOnnx, naming_lack_of_memory, read_model
from ortdoctor.models.runner import ModelRunner
from ortdoctor.models.validity import validity_findings
from ortdoctor.progress import Progress
from ortdoctor.providers import provider_named
from ortdoctor.runtime.lookup import proven_pack
from ortdoctor.standalone.installed import InstalledPack
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.engine_check import check_engine
from ortdoctor.workflows.model_findings import about_model
from ortdoctor.workflows.model_packs import lack_of_compiler, named_pack

_ASKING_SECONDS, _COMPILING_SECONDS = 120, 300
_SKIPPED = info(
    Cause.NOT_CHECKED,
    "No pack is set up, so asking ONNX Runtime whether it loads the model and its operators was skipped.",
    action=Action(Command.SETUP),
)
_NO_SHAPES = warning(
    Cause.NOT_CHECKED,
    "The shapes were not compared, since an engine's header has none.",
    remedy="Check the .onnx file that it was built from.",
)


@naming_lack_of_memory()
def check_model(
    path: str | os.PathLike[str],
    *,
    expect: Expectations = (),
    pack: str | None = None,
    progress: Progress | None = None,
) -> ModelCheck:
    """`expect` holds the shapes that a program assumes: by name, or as texts such as "output0=1x84x8400".

    `pack` is the id of an installed pack, which need not be proven, to ask in place of the active one.
    """
    progress, expected = progress or Progress(), parse_expectations(expect)
    installed, no_pack = _chosen_pack(pack, progress)
    progress.step("read", "Reading the model")
    try:
        model = read_model(path)
    except NotOnnx as other:
        check = check_engine(other.engine, installed if pack else None, progress)
        notes = [*(no_pack if pack else ()), *([_NO_SHAPES] if expected else ())]
        return replace(check, findings=by_importance((*check.findings, *notes)))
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
    sound = not errors_among(findings)
    findings += contract.contract_findings(expanded, flow, expected)
    hazards = hazard_findings(flow, names, "", Action(Command.MODEL_REPAIR))

    progress.step("ask", f"Asking the {pack or 'active'} pack what it can run")
    if installed:
        runner = ModelRunner(installed, _ASKING_SECONDS, progress=progress)
        asked, answer = support.with_pack(expanded, flow, runner, load=sound)
    else:
        asked, answer = support.without_pack(expanded), PackAnswer()
    refusals, compilation = (
        _compiled(expanded, flow, names, installed, expected, progress) if installed and sound else ([], None)
    )
    if compilation and compilation.builds is False:
        answer = replace(answer, loads=False)
    return ModelCheck(
        about_model(model.path, [*findings, *asked, *no_pack, *refusals, *hazards]),
        tuple(contract.inputs(model)),
        tuple(contract.outputs(model)),
        model.proto.ir_version,
        opsets(model.proto),
        answer,
        compilation,
    )


def _chosen_pack(pack_id: str | None, progress: Progress) -> tuple[InstalledPack | None, list[Finding]]:
    """The pack, or why there is none. The store's fault is not the model's, unless a pack is named."""
    try:
        pack = proven_pack() if pack_id is None else named_pack(Context(Options(), progress), pack_id)
    except FindingError as failure:
        return None, [failure.finding] if pack_id else [failure.finding.at_most(Severity.WARNING), _SKIPPED]
    return pack, [] if pack else [_SKIPPED]


def _compiled(
    model: Model, flow: Flow, names: NodeNames, pack: InstalledPack, expected: Mapping[str, Assumed], progress: Progress
) -> tuple[list[Finding], Compilation | None]:
    """An EPContext node holds what has been compiled already."""
    compiler = provider_named(pack.provider).compiler
    if compiler is None or any(step.node.op_type == "EPContext" for step in flow.main.steps):
        return [], None
    context = Context(Options(), progress)
    if lack := lack_of_compiler(context, pack, compiler):
        return [lack], None
    progress.step("compile", f"Giving the model to {compiler.title}")
    gpus = sorted(context.fit(context.spec(pack.id)).gpus, key=lambda gpu: gpu.uuid != pack.gpu)
    capability = next((words.dotted(gpu.capability) for gpu in gpus if gpu.capability), None)
    runner = ModelRunner(pack, _COMPILING_SECONDS, progress=progress)
    trial = CompilerTrial(compiler, Parts(model, flow), names)
    return trial.run(model.path, runner, _trial_sizes(model, expected), capability)


def _trial_sizes(model: Model, expected: Mapping[str, Assumed]) -> dict[str, tuple[int, ...]]:
    """For the inputs with free axes: what the program assumes, or else what a run would make up."""
    free = [port for port in contract.inputs(model) if port.shape and not all(type(dim) is int for dim in port.shape)]
    made_up = made_up_shapes(contract.inputs(model))
    sizes = {port.name: made_up[port.name] for port in free}
    for port in free:
        if port.name in expected and contract.accepts(port, assumed := expected[port.name].shape):
            sizes[port.name] = tuple(size or usual for size, usual in zip(assumed, sizes[port.name], strict=True))
    return sizes
