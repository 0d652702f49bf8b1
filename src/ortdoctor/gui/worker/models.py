"""Checking, repairing and trying a model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ortdoctor.actions import Action, Command
from ortdoctor.facts.engines import EngineFile
from ortdoctor.facts.machine import DeviceKind
from ortdoctor.facts.models import ModelCheck, ModelRun, shape_text
from ortdoctor.findings import Cause, Finding, Severity
from ortdoctor.gui.phrases import say
from ortdoctor.gui.values import Fact, Result, Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.plainly import has
from ortdoctor.present.engines import ONLY_THE_HEADER, compilation_text, engine_lines
from ortdoctor.present.models import format_text, limits_text
from ortdoctor.present.speed import NEW_SHAPE, time_rows
from ortdoctor.words import time_taken
from ortdoctor.workflows import model_check, model_repair, model_run
from ortdoctor.workflows.readiness import readiness

_MOST_PORTS = 12
_REPAIRABLE = (Cause.EMPTY_TENSOR, Cause.FLOAT16_OVERFLOW)


def _ports(result: ModelCheck | ModelRun) -> Iterator[Fact]:
    for label, ports in (("Inputs", result.inputs), ("Outputs", result.outputs)):
        lines = [f"{port.name}:  {port.dtype},  {shape_text(port.shape)}" for port in ports]
        more = f"and {len(lines) - _MOST_PORTS} more" if len(lines) > _MOST_PORTS else ""
        if lines:
            yield Fact(label, "\n".join(lines[:_MOST_PORTS]), more)


def _next_steps(path: str, findings: Sequence[Finding] = ()) -> tuple[Action, ...]:
    run, repair = Action(Command.MODEL_RUN, path), Action(Command.MODEL_REPAIR, path)
    return (repair, run) if any(finding.cause in _REPAIRABLE for finding in findings) else (run,)


def check_model(line: Line, path: str, expected: list[str]) -> Result:
    check = model_check.check_model(path, expect=expected, progress=line)
    if check.engine:
        return _engine_result(check, check.engine, path)
    if check.ir_version is None:
        return Result(Verdict(Tone.BAD, "This file is not a usable model"), check.findings, subject=path)
    if has(check.findings, Severity.ERROR):
        verdict = Verdict(Tone.BAD, "This model has a problem", "It was read, not run or changed.")
    elif has(check.findings, Severity.WARNING):
        verdict = Verdict(Tone.WARNING, "This model may give trouble", "It was read, not run or changed.")
    elif not check.answer.loads:
        verdict = Verdict(Tone.NOTE, "No fault was found by reading the file", "ONNX Runtime was not asked to load it.")
    else:
        verdict = Verdict(Tone.GOOD, "No fault was found in the model", "It was read, not run.")
    limits = f"The active pack {limits_text(check)}." if check.answer.max_opset else ""
    built = [Fact(say("Engine"), compilation_text(check.compilation))] if check.compilation else []
    facts = (*_ports(check), Fact("Format", format_text(check), limits), *built)
    return Result(verdict, check.findings, facts, subject=path, actions=_next_steps(path, check.findings))


def _engine_result(check: ModelCheck, engine: EngineFile, path: str) -> Result:
    if has(check.findings, Severity.ERROR):
        verdict = Verdict(Tone.BAD, say("This {product} engine has a problem", product=engine.product), ONLY_THE_HEADER)
    else:
        tone = Tone.WARNING if has(check.findings, Severity.WARNING) else Tone.NOTE
        title = say("This is a {product} engine, not an ONNX model", product=engine.product)
        verdict = Verdict(tone, title, ONLY_THE_HEADER)
    facts = tuple(Fact(label, text) for label, text in engine_lines(engine, check.runtimes))
    return Result(verdict, check.findings, facts, subject=path)


def repair_model(line: Line, path: str, output: str, inputs: str | None) -> Result:
    repair = model_repair.repair_model(path, output, inputs=inputs, progress=line)
    title = "A repaired copy was saved" if repair.repaired else "An unchanged copy was saved"
    if repair.output is None:
        verdict = Verdict(Tone.BAD, "The model was not repaired", "Nothing was written.")
    elif all(repair.verified or ()) and (not repair.float16 or repair.float16.verified):
        verdict = Verdict(Tone.GOOD, title, "The original is untouched.")
    else:
        verdict = Verdict(Tone.WARNING, title, "The original is untouched. The copy could not be fully verified.")
    subject = str(repair.output or path)
    return Result(verdict, repair.findings, subject=subject, actions=_next_steps(subject))


def _measures(run: ModelRun) -> Iterator[Fact]:
    if run.pack and run.seconds is not None:
        yield Fact("One run takes", f"{time_taken(run.seconds)} on the {run.pack.id} pack")
    if run.cpu_seconds and run.speedup:
        faster, times = ("pack", run.speedup) if run.speedup >= 1 else ("CPU", 1 / run.speedup)
        comparison = f"The {faster} is {times:.1f} times as fast on this model."
        yield Fact("On the CPU", time_taken(run.cpu_seconds), comparison)
    if run.nodes:
        yield Fact("Steps left to the CPU", f"{len(run.cpu_nodes)} of {len(run.nodes)}")
    yield from _times(run)


def _times(run: ModelRun) -> Iterator[Fact]:
    rows = time_rows(run)
    if run.timing and (start := [row.line for row in rows if row.within_start]):
        yield Fact(say("Until the first result"), time_taken(run.timing.to_first_result), "\n".join(start))
    if parts := [row.line for row in rows if row.within_run]:
        yield Fact(say("Within one run"), "\n".join(parts))
    for row in (row for row in rows if row.part == NEW_SHAPE):
        yield Fact(say("Extra for a new shape"), row.time, row.note)


def try_model(line: Line, path: str, inputs: str | None, pack: str | None, python: str | None) -> Result:
    run = model_run.run_model(path, inputs=inputs, pack=pack, python=python, progress=line)
    note = "The inputs were made up." if run.made_up_inputs else ""
    proof = readiness(progress=line).proof if run.pack and run.pack.device_kinds else None
    runs = f"The model runs on your {proof.kind if proof else DeviceKind.GPU}"
    overflows = run.float16 is not None and has(run.findings, Severity.ERROR)  # Its repair comes before its speed.
    if overflows:
        verdict = Verdict(Tone.BAD, say("The model's numbers do not fit float16"), note)
    elif has(run.findings, Severity.ERROR):
        verdict = Verdict(Tone.BAD, "The model did not run properly" if run.pack else "The model was not run", note)
    elif not run.on_gpu:
        verdict = Verdict(Tone.NOTE, "The model runs on the CPU", f"No GPU was used. {note}".strip())
    elif has(run.findings, Severity.WARNING):
        verdict = Verdict(Tone.WARNING, f"{runs}, with a caution", note)
    else:
        verdict = Verdict(Tone.GOOD, runs, f"Its answers match the CPU's. {note}".strip())
    facts = (*_measures(run), *_ports(run))
    actions, can_race = _next_steps(path, run.findings), run.cpu_seconds is not None and not overflows
    return Result(verdict, run.findings, facts, subject=path, actions=actions, can_race=can_race)
