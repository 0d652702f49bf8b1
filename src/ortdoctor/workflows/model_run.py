"""`model run`: tries a model on a pack and on the CPU, and compares the numbers, the speed and where the nodes ran.

Nothing here writes to the store: a fault of one model says nothing against the pack.
"""

from __future__ import annotations

import os
import statistics
import tempfile
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ortdoctor import words
from ortdoctor.errors import FindingError, InputError
from ortdoctor.findings import Cause, Finding, Report, error, info, warning
from ortdoctor.machine.pythons import ask_python
from ortdoctor.models.comparison import compare
from ortdoctor.models.empty_tensors import few
from ortdoctor.models.external_data import data_findings
from ortdoctor.models.feeds import Inputs, given_feed, made_up_feeds
from ortdoctor.models.proven import proven_pack
from ortdoctor.models.reading import Model, naming_lack_of_memory, read_model
from ortdoctor.models.runner import Feed, ModelRunner, save_arrays, take_arrays
from ortdoctor.progress import Progress
from ortdoctor.standalone.installed import CPU_PACK, CPU_PROVIDER, InstalledPack

DEFAULT_TIMEOUT = 300.0
_TIMING_SECONDS = 0.5


@dataclass
class _Outcome:
    outputs: Feed | None = None
    seconds: float | None = None
    nodes: list[list[str]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def run_model(
    path: str | os.PathLike[str],
    *,
    inputs: Inputs | None = None,
    pack: str | None = None,
    python: str | Path | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Report:
    """Try the model on the active pack, or on the proven pack with the id `pack`."""
    chosen = ask_python(python)
    try:
        installed = proven_pack(pack, chosen.abi)
        if installed is None:
            read_model(path)  # A wrong path or a broken file is the more useful thing to hear.
            summary = f"The pack {pack} is not set up and proven." if pack else "No pack is set up to run the model on."
            command = words.command("ortdoctor", "setup", *(("--pack", pack) if pack else ()))
            raise FindingError(error(Cause.NOT_SET_UP, summary, remedy=f"Run: {command}"))
    except FindingError as failure:
        return Report((failure.finding,), _details(None))
    executable = chosen.executable if python else None
    return run_on_pack(path, installed, inputs=inputs, python=executable, timeout=timeout, progress=progress)


@naming_lack_of_memory()
def run_on_pack(
    path: str | os.PathLike[str],
    pack: InstalledPack,
    *,
    inputs: Inputs | None = None,
    python: Path | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Report:
    """The same for a pack that need not be active or proven. `python` is an interpreter of its ABI, if not ours."""
    if not timeout > 0:
        raise InputError(f"The timeout must be more than 0 seconds, not {timeout:g}.")
    progress, details = progress or Progress(), _details(pack)
    progress.step("read", "Reading the model")
    try:
        model = read_model(path)
        # Every pack has a CPU provider too, which serves where the CPU pack is not proven yet.
        reference = pack if pack.provider == CPU_PROVIDER else proven_pack(CPU_PACK, pack.abi) or pack
    except FindingError as failure:
        return Report((failure.finding,), details)
    if faults := data_findings(model.proto, model.path):
        return Report(tuple(faults), details)
    feed = next(made_up_feeds(model)) if inputs is None else given_feed(model, inputs)
    details["made_up_inputs"] = inputs is None
    details["inputs"] = _described(feed)

    with tempfile.TemporaryDirectory(prefix="ortdoctor-") as folder:
        saved = save_arrays(Path(folder, "in.npz"), feed)
        progress.step("run", "Running the model on the CPU")
        cpu = _try(model, saved, ModelRunner(reference, timeout, python, progress), CPU_PROVIDER)
        gpu = cpu
        if pack.provider != CPU_PROVIDER:
            progress.step("run", f"Running the model on {pack.id}")
            gpu = _try(model, saved, ModelRunner(pack, timeout, python, progress), pack.provider)

    details |= {"seconds": gpu.seconds, "cpu_seconds": cpu.seconds}
    if gpu.findings:
        return Report(_failures(gpu, cpu, made_up=inputs is None), details)
    details["outputs"] = [entry | {"largest_difference": None} for entry in _described(gpu.outputs or {})]
    if gpu is cpu:
        summary = "The model runs on the CPU. The pack has no GPU, so there is nothing to compare it with."
        return Report((info(Cause.NOT_CHECKED, summary),), details)
    findings = [*_compared(model, gpu, cpu, pack, details), *_placed(gpu, pack, details)]
    if pack.software:
        summary = f"The pack {pack.id} runs on a software adapter, so its speed says nothing about a GPU."
        findings.append(info(Cause.SOFTWARE_ADAPTER, summary))
    return Report(tuple(findings), details)


def _details(pack: InstalledPack | None) -> dict[str, Any]:
    return {
        "pack": pack.id if pack else None,
        "provider": pack.provider if pack else None,
        **{key: [] for key in ("inputs", "outputs", "cpu_nodes")},
        **dict.fromkeys(("made_up_inputs", "seconds", "cpu_seconds", "speedup", "nodes")),
    }


def _described(arrays: Feed) -> list[dict[str, Any]]:
    return [
        {"name": name, "dtype": "string" if array.dtype.kind == "U" else array.dtype.name, "shape": list(array.shape)}
        for name, array in arrays.items()
    ]


def _try(model: Model, feed: str, runner: ModelRunner, provider: str) -> _Outcome:
    job = {"model": str(model.path), "provider": provider, "optimize": True}
    job |= {"placement": provider != CPU_PROVIDER, "seconds": min(_TIMING_SECONDS, runner.timeout / 10)}
    run = runner.call("model_runs", {"folder": os.path.dirname(feed), "sessions": [job], "feeds": [feed]})
    ran = run.last("ran")
    if ran and "error" in ran["results"][0]:
        return _Outcome(findings=runner.explain("run", ran["results"][0]["error"], run.output))
    if (findings := runner.failure(run)) or not ran:
        return _Outcome(findings=findings)
    seconds = statistics.median((run.last("timed") or {})["seconds"])
    return _Outcome(take_arrays(ran["results"][0]["file"]), seconds, (run.last("placed") or {}).get("nodes", []))


def _failures(gpu: _Outcome, cpu: _Outcome, *, made_up: bool) -> tuple[Finding, ...]:
    if not cpu.findings:
        first, *rest = gpu.findings
        return (replace(first, evidence=(*first.evidence, "the same model and inputs run on the CPU")), *rest)
    first, *rest = cpu.findings
    notes = [] if gpu is cpu else ["it fails on the CPU as well as on the GPU"]
    remedy = first.remedy
    if made_up and first.cause in (Cause.RUN_FAILED, Cause.SHAPE_MISMATCH):
        notes.append("the inputs were made up, and may not suit the model")
        remedy = f"Try real inputs: ortdoctor model run FILE --inputs X.npz. {remedy}"
    others = [finding for finding in gpu.findings if finding.cause not in {each.cause for each in cpu.findings}]
    return (replace(first, evidence=(*first.evidence, *notes), remedy=remedy), *rest, *others)


def _compared(
    model: Model, gpu: _Outcome, cpu: _Outcome, pack: InstalledPack, details: dict[str, Any]
) -> list[Finding]:
    if gpu.outputs is None or cpu.outputs is None or not gpu.seconds or not cpu.seconds:
        summary = f"The model runs on {pack.id} and not on the CPU, so its numbers could not be compared."
        return [warning(Cause.NOT_CHECKED, summary, *(finding.summary for finding in cpu.findings))]
    details["speedup"] = cpu.seconds / gpu.seconds
    gaps, findings = compare(model, gpu.outputs, cpu.outputs, pack.id)
    for entry in details["outputs"]:
        entry["largest_difference"] = gaps[entry["name"]].largest
    return findings


def _placed(gpu: _Outcome, pack: InstalledPack, details: dict[str, Any]) -> list[Finding]:
    fallen = [(name, op) for name, op, provider in gpu.nodes if provider == CPU_PROVIDER]
    details |= {"nodes": len(gpu.nodes), "cpu_nodes": [{"name": name, "op_type": op} for name, op in fallen]}
    if not fallen:
        return []
    kinds = few([op if count == 1 else f"{op} ×{count}" for op, count in Counter(op for _, op in fallen).most_common()])
    evidence = [kinds, *([few(named)] if (named := [f"'{name}'" for name, _ in fallen if name]) else [])]
    if len(fallen) == len(gpu.nodes):
        summary = f"{pack.provider} took none of the model's nodes, so all of it ran on the CPU."
        return [warning(Cause.MODEL_UNSUPPORTED, summary, *evidence, remedy="`ortdoctor model check` says why.")]
    remedy = "That is normal for arithmetic on shapes. `ortdoctor model check` lists the operators that the GPU lacks."
    return [info(Cause.HARMLESS, f"{len(fallen)} of {len(gpu.nodes)} nodes ran on the CPU.", *evidence, remedy=remedy)]
