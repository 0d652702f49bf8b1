"""`model run`: tries a model on a pack and on the CPU, and compares the numbers, the speed and where the nodes ran.

Nothing here writes to the store: a fault of one model says nothing against the pack.
"""

from __future__ import annotations

import os
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.facts.models import MODEL_RUN_TIMEOUT, ModelRun, PlacedNode
from ortdoctor.facts.proof import Ending, HelperOutcome, ProofStage
from ortdoctor.facts.python import describe_abi
from ortdoctor.findings import Cause, Finding, Severity, errors_among, info, warning
from ortdoctor.machine.pythons import ask_python
from ortdoctor.models.comparison import Comparison, compare, without_numbers
from ortdoctor.models.external_data import data_findings
from ortdoctor.models.feeds import Inputs, given_feed, made_up_feeds
from ortdoctor.models.reading import Model, naming_lack_of_memory, read_model
from ortdoctor.models.runner import Feed, ModelRunner, ports_of, saved_feed, take_arrays
from ortdoctor.models.tensor_types import uses_float16
from ortdoctor.models.timing import time_model
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import require_timeout
from ortdoctor.runtime.lookup import not_set_up, proven_pack
from ortdoctor.standalone.installed import CPU_PACK, CPU_PROVIDER, InstalledPack, python_key
from ortdoctor.words import few
from ortdoctor.workflows.model_faults import Side, with_places
from ortdoctor.workflows.model_findings import about_model, doubting_made_up_inputs, in_software

_TIMING_SECONDS = 0.5


def run_model(
    path: str | os.PathLike[str],
    *,
    inputs: Inputs | None = None,
    pack: str | None = None,
    python: str | Path | None = None,
    timeout: float = MODEL_RUN_TIMEOUT,
    progress: Progress | None = None,
) -> ModelRun:
    """Try the model on the active pack, or on the proven pack with the id `pack`."""
    chosen = ask_python(python)
    try:
        installed = proven_pack(pack, chosen.key)
        if installed is None:
            read_model(path)  # A wrong path or a broken file is the more useful thing to hear.
            raise not_set_up(pack, describe_abi(chosen.abi), str(python) if python else None)
    except FindingError as failure:
        return ModelRun((failure.finding,))
    executable = chosen.executable if python else None
    return run_on_pack(path, installed, inputs=inputs, python=executable, timeout=timeout, progress=progress)


@naming_lack_of_memory()
def run_on_pack(
    path: str | os.PathLike[str],
    pack: InstalledPack,
    *,
    inputs: Inputs | None = None,
    python: Path | None = None,
    timeout: float = MODEL_RUN_TIMEOUT,
    progress: Progress | None = None,
) -> ModelRun:
    """The same for a pack that need not be active or proven. `python` is an interpreter of its ABI, if not ours."""
    require_timeout(timeout)
    progress = progress or Progress()
    progress.step("read", "Reading the model")
    try:
        model = read_model(path)
        # The pack's own CPU provider serves where the CPU pack is not proven yet.
        reference = pack if pack.provider == CPU_PROVIDER else proven_pack(CPU_PACK, python_key(pack.abi)) or pack
    except FindingError as failure:
        return ModelRun((failure.finding,), pack)
    if faults := data_findings(model.proto, model.path):
        return ModelRun(tuple(faults), pack)
    feed = next(made_up_feeds(model)) if inputs is None else given_feed(model, inputs)

    with saved_feed(feed) as saved:
        progress.step("run", "Running the model on the CPU")
        gpu = cpu = _try(model, saved, ModelRunner(reference, timeout, python, progress, cpu_only=True))
        if pack.provider != CPU_PROVIDER:
            progress.step("run", f"Running the model on {pack.id}")
            gpu = _try(model, saved, ModelRunner(pack, timeout, python, progress))

    run = ModelRun((), pack, inputs is None, ports_of(feed), ports_of(gpu.outputs), {}, gpu.seconds, cpu.seconds)
    wrong: set[str] = set()
    if gpu.failure:
        findings = _failures(gpu.failure, cpu.failure, made_up=inputs is None)
    elif gpu is cpu:
        summary = "The model runs on the CPU. The pack has no GPU, so there is nothing to compare it with."
        findings = [info(Cause.NOT_CHECKED, summary)]
    else:
        differences, wrong, doubt = _compared(model, gpu, cpu, pack)
        run = replace(run, differences=differences, nodes=gpu.nodes)
        findings = [*filter(None, [doubt]), *_placed(run, pack)]
    if not uses_float16(model.proto):  # The check of its range says more.
        findings += _of_numbers(cpu.outputs, feed, made_up=inputs is None)
    run = with_places(replace(run, findings=tuple(findings)), model, feed, inputs, cpu, gpu, wrong)
    if not (gpu.failure or errors_among(run.findings)):
        run = time_model(model, feed, gpu.runner, run)
    return replace(run, findings=about_model(path, run.findings))


def _try(model: Model, feed: Path, runner: ModelRunner) -> Side:
    started, provider = time.monotonic(), runner.provider
    job = {"model": str(model.path), "provider": provider, "optimize": True}
    job |= {"placement": provider != CPU_PROVIDER, "seconds": min(_TIMING_SECONDS, runner.timeout / 10)}
    run = runner.call("model_runs", {"folder": str(feed.parent), "sessions": [job], "feeds": [str(feed)]})
    [result] = (run.last("ran") or {}).get("results", [{}])
    if "error" in result:
        outcome = HelperOutcome(provider, ProofStage.RUN, Ending.RAISED, error=result["error"], output=run.output)
        return Side(runner, runner.cause(outcome))
    if failure := runner.failure(run):
        return Side(runner, failure)
    seconds = statistics.median((run.last("timed") or {})["seconds"])
    nodes = tuple(PlacedNode(*node) for node in (run.last("placed") or {}).get("nodes", []))
    return Side(runner, None, take_arrays(result["file"]), seconds, nodes, time.monotonic() - started)


def _failures(on_pack: Finding, on_cpu: Finding | None, *, made_up: bool) -> list[Finding]:
    if on_cpu is None:
        return [on_pack.with_evidence("the same model and inputs run on the CPU")]
    first = on_cpu if on_cpu is on_pack else on_cpu.with_evidence("it fails on the CPU as well as on the GPU")
    first = doubting_made_up_inputs(first) if made_up else first
    return [first] if on_pack.cause is on_cpu.cause else [first, on_pack]


def _of_numbers(outputs: Feed, feed: Feed, *, made_up: bool) -> Iterator[Finding]:
    if not (spoilt := without_numbers(outputs)):
        return
    summary = f"The model gives NaN or infinity in {few(spoilt)} on the CPU, so no GPU is the cause of that."
    finding = warning(Cause.NOT_CHECKED, summary, remedy="Check that the inputs suit the model.")
    if given := without_numbers(feed):
        finding = finding.with_evidence(f"the inputs hold such values already, in {few(given)}")
    yield finding.at_most(Severity.INFO).with_evidence("the inputs were made up") if made_up else finding


def _compared(model: Model, gpu: Side, cpu: Side, pack: InstalledPack) -> Comparison:
    if cpu.failure:
        summary = f"The model runs on {pack.id} and not on the CPU, so its numbers could not be compared."
        return Comparison({}, set(), warning(Cause.NOT_CHECKED, summary, cpu.failure.summary))
    return compare(model, gpu.outputs, cpu.outputs, pack.id)


def _placed(run: ModelRun, pack: InstalledPack) -> Iterator[Finding]:
    if fallen := run.cpu_nodes:
        counts, total = Counter(node.op_type for node in fallen), len(run.nodes or ())
        kinds = few([op if count == 1 else f"{op} ×{count}" for op, count in counts.most_common()])
        evidence = filter(None, [kinds, few([f"'{node.name}'" for node in fallen if node.name])])
        action = Action(Command.MODEL_CHECK, purpose="To list the operators that the GPU lacks")
        if len(fallen) == total:
            summary = f"{pack.provider} took none of the model's nodes, so all of it ran on the CPU."
            yield warning(Cause.MODEL_UNSUPPORTED, summary, *evidence, action=action)
        else:
            summary = f"{len(fallen)} of {total} nodes ran on the CPU."
            remedy = "That is normal for arithmetic on shapes."
            yield info(Cause.HARMLESS, summary, *evidence, remedy=remedy, action=action)
    if pack.software:
        yield in_software(pack.id)
