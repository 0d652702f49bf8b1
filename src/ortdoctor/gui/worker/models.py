"""Checking, repairing and trying a model."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from ortdoctor.findings import Cause, Report, Severity
from ortdoctor.gui.values import Fact, Result, Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.models.contract import shape_text
from ortdoctor.models.proven import proven_pack
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.workflows import model_check, model_repair, model_run

_MOST_PORTS = 12


def _ports(details: Mapping[str, Any]) -> Iterator[Fact]:
    for label, key in (("Inputs", "inputs"), ("Outputs", "outputs")):
        lines = [f"{port['name']}:  {port['dtype']},  {shape_text(port['shape'])}" for port in details[key]]
        more = f"and {len(lines) - _MOST_PORTS} more" if len(lines) > _MOST_PORTS else ""
        if lines:
            yield Fact(label, "\n".join(lines[:_MOST_PORTS]), more)


def _troubled(report: Report) -> bool:
    return any(finding.severity is not Severity.INFO for finding in report.findings)


def check_model(line: Line, path: str, expected: list[str]) -> Result:
    report = model_check.check_model(path, expect=expected, progress=line)
    details, facts = report.details, list(_ports(report.details))
    readable = details["ir_version"] is not None
    if readable:
        opsets = [f"{domain} opset {number}".removeprefix("ai.onnx ") for domain, number in details["opsets"].items()]
        limits = f"The active pack loads up to IR version {details['max_ir_version']} and opset {details['max_opset']}."
        facts.append(
            Fact(
                "Format",
                ", ".join([f"IR version {details['ir_version']}", *opsets]),
                limits * bool(details["max_opset"]),
            )
        )
    if not readable:
        verdict = Verdict(Tone.BAD, "This file is not a usable model")
    elif not report.ok:
        verdict = Verdict(Tone.BAD, "This model has a problem", "It was read, not run or changed.")
    elif _troubled(report):
        verdict = Verdict(Tone.WARNING, "This model may give trouble", "It was read, not run or changed.")
    elif not details["loads"]:
        verdict = Verdict(Tone.NOTE, "No fault was found by reading the file", "ONNX Runtime was not asked to load it.")
    else:
        verdict = Verdict(Tone.GOOD, "No fault was found in the model", "It was read, not run.")
    hazard = any(finding.cause is Cause.EMPTY_TENSOR for finding in report.findings)
    offers = frozenset(["model run"] * readable + ["model repair"] * hazard)
    return Result(verdict, report.findings, tuple(facts), offers=offers, subject=path)


def repair_model(line: Line, path: str, output: str, inputs: str | None) -> Result:
    report = model_repair.repair_model(path, output, inputs=inputs, progress=line)
    if not report.ok:
        verdict = Verdict(Tone.BAD, "The model was not repaired", "Nothing was written.")
        return Result(verdict, report.findings, offers=frozenset(["model run"]), subject=path)
    verified = all((report.details["verified"] or {"": True}).values())
    title = "A repaired copy was saved" if report.details["repaired"] else "An unchanged copy was saved"
    text = "The original is untouched." + ("" if verified else " The copy could not be fully verified.")
    verdict = Verdict(Tone.GOOD if verified else Tone.WARNING, title, text)
    return Result(verdict, report.findings, offers=frozenset(["model run"]), subject=os.path.abspath(output))


def _comparison(speedup: float) -> str:
    faster, times = ("pack", speedup) if speedup >= 1 else ("CPU", 1 / speedup)
    return f"The {faster} is {times:.1f} times as fast on this model."


def try_model(line: Line, path: str, inputs: str | None) -> Result:
    report = model_run.run_model(path, inputs=inputs, progress=line)
    details, facts = report.details, []
    pack = proven_pack() if details["pack"] else None
    on_gpu = bool(pack and pack.provider != CPU_PROVIDER and not pack.software)
    on_gpu = on_gpu and len(details["cpu_nodes"]) < (details["nodes"] or 0)
    if details["seconds"] is not None:
        facts.append(Fact("One run takes", f"{details['seconds'] * 1000:.3g} ms on the {details['pack']} pack"))
    if details["speedup"]:
        facts.append(Fact("On the CPU", f"{details['cpu_seconds'] * 1000:.3g} ms", _comparison(details["speedup"])))
    if details["nodes"]:
        facts.append(Fact("Steps left to the CPU", f"{len(details['cpu_nodes'])} of {details['nodes']}"))
    inputs_note = "The inputs were made up." if details["made_up_inputs"] else ""
    if not report.ok:
        verdict = Verdict(
            Tone.BAD, "The model did not run properly" if details["pack"] else "The model was not run", inputs_note
        )
    elif not on_gpu:
        verdict = Verdict(Tone.NOTE, "The model runs on the CPU", f"No GPU was used. {inputs_note}".strip())
    elif _troubled(report):
        verdict = Verdict(Tone.WARNING, "The model runs on your GPU, with a caution", inputs_note)
    else:
        verdict = Verdict(
            Tone.GOOD, "The model runs on your GPU", f"Its answers match the CPU's. {inputs_note}".strip()
        )
    hazard = any(finding.cause is Cause.EMPTY_TENSOR for finding in report.findings)
    offers = frozenset(["model run"] + ["model repair"] * hazard)
    return Result(verdict, report.findings, (*facts, *_ports(details)), offers=offers, subject=path)
