"""Checking and fixing an environment or an app."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ortdoctor import words
from ortdoctor.errors import Cancelled
from ortdoctor.facts.proof import ProofStage
from ortdoctor.facts.target import LoadPurpose
from ortdoctor.findings import Report, Severity
from ortdoctor.gui.remedies import in_window_words
from ortdoctor.gui.values import ChainLink, Fact, LibraryRow, Question, Result, Tone, Verdict
from ortdoctor.gui.worker import chain
from ortdoctor.gui.worker.line import Line
from ortdoctor.present import checks
from ortdoctor.workflows import fix
from ortdoctor.workflows.check import check
from ortdoctor.workflows.report import shareable

_RESULTS = {
    "found": (Tone.GOOD, "Found"),
    "system": (Tone.IDLE, "Left to the system"),
    "elsewhere": (Tone.BAD, "Out of reach"),
    "broken": (Tone.BAD, "Cannot be loaded"),
    "missing": (Tone.BAD, "Missing"),
}


def check_app(line: Line, path: str, static: bool) -> Result:
    return _result(path, check(path, static=static, progress=line), "Nothing was changed.")


def fix_app(line: Line, path: str) -> Result:
    def consent(plan: fix.FixPlan) -> bool:
        cost = f"This downloads {words.size(plan.download_bytes)}." if plan.archives else "Nothing is downloaded."
        cost += f" It takes about {words.size(plan.disk_bytes)} on disk." if plan.disk_bytes else ""
        text = f"This changes {plan.target}\n{cost} You can undo it afterwards."
        steps = [f"{number}. {step}" for number, step in enumerate(plan.steps, 1)]
        licences = tuple((licence.name, licence.url) for licence in plan.licences)
        lines = (*steps, *(note.summary for note in plan.notes))
        return bool(
            line.ask(Question("Here is the plan", text, "Accept and fix" if licences else "Fix", lines, licences))
        )

    report = fix.fix(path, consent, line)
    return _result(
        path, report, "The fix was made." if report.details["changed"] else "A fix has nothing to change here."
    )


def undo_fix(line: Line, path: str) -> Result:
    steps = tuple(fix.undo(path, line, dry=True).details["steps"])
    if steps and not line.ask(Question("Undo the fix?", "These changes will be taken back:", "Undo", steps)):
        raise Cancelled("Nothing was changed.")
    undone, after = fix.undo(path, line), check(path, static=True, progress=line)
    report = Report((*undone.findings, *after.findings), after.details)
    return _result(path, report, "The fix was undone." if undone.details["changed"] else "Nothing was changed.")


def _result(path: str, report: Report, happened: str) -> Result:
    facts = tuple(Fact(*pair) for pair in checks.describe(report.details))
    links = _chain(report) if report.details["target"] else ()
    mendable = any("fix" in in_window_words(finding.remedy)[1] for finding in report.findings)
    offers = frozenset(["fix"] * mendable + ["undo"] * fix.can_undo(path))
    verdict = _verdict(report)
    verdict = verdict._replace(text=f"{verdict.text} {happened}".strip())
    return Result(verdict, report.findings, facts, links, offers, path, shareable(report).details["markdown"])


def _verdict(report: Report) -> Verdict:
    proof = report.details["proof"]
    if count := sum(finding.severity is Severity.ERROR for finding in report.findings):
        title = "One problem was found" if count == 1 else f"{count} problems were found"
        return Verdict(Tone.BAD, title, "A test model ran all the same." if proof and proof["passed"] else "")
    if proof and proof["on_gpu"]:
        return Verdict(Tone.GOOD, "It runs on your GPU", "A test model gave the right answers there.")
    if proof and proof["passed"]:
        return Verdict(Tone.NOTE, "It runs on the CPU", "A test model ran, but not on a GPU.")
    return Verdict(Tone.NOTE, "No problem was found in its files", "It was not run, so it is not proven.")


def _chain(report: Report) -> tuple[ChainLink, ...]:
    target, proof = report.details["target"], report.details["proof"] or {}
    loaded = {os.path.realpath(path) for path in proof.get("libraries", ())}
    libraries: dict[str, list[LibraryRow]] = defaultdict(list)

    def gather(node: Mapping[str, Any], parent: str | None) -> LibraryRow:
        link = chain.link_of_library(node["name"])
        library = _library(node, loaded)
        library = library._replace(below=(*library.below, *(gather(one, link) for one in node["needs"])))
        opens_link = parent is None or link not in (parent, chain.RUNTIME)
        if opens_link and all(library.name != one.name for one in libraries[link]):
            libraries[link].append(library)
        return library

    for root in report.details["libraries"]:
        if root["part"] != LoadPurpose.TENSORRT:
            gather(root, None)
    cudnn = target["cudnn"] or (target["needs_cudnn"] and f"Needs {target['needs_cudnn']}")
    known = chain.Known(
        report.details["machine"],
        provider=proof.get("provider") or target["built_for"],
        cuda=target["needs_cuda"] and str(target["needs_cuda"]),
        cudnn=cudnn if target["needs_cuda"] else None,
        ort_version=target["ort_version"],
        libraries=libraries,
        stage=ProofStage(proof["stage"]) if proof else None,
        passed=proof.get("passed", False),
        deviation=proof.get("deviation"),
        faults=[finding for finding in report.findings if finding.severity is Severity.ERROR],
    )
    return chain.chain(known)


def _library(node: Mapping[str, Any], loaded: set[str]) -> LibraryRow:
    state, result = _RESULTS[node["state"]]
    is_loaded = bool(node["path"]) and os.path.realpath(node["path"]) in loaded
    place = os.path.dirname(node["path"] or "") + (f"  ({node['via']})" if node["via"] else "")
    copies = [LibraryRow.copy(os.path.dirname(path)) for path in node["hidden"]]
    copies += [LibraryRow.copy(one["path"], one["reason"], Tone.WARNING) for one in node["rejected"]]
    name = f"{node['name']} {node['version']}" if node["version"] else node["name"]
    if state is Tone.BAD and node["optional"]:
        state, result = Tone.IDLE, f"{result} (optional)"
    return LibraryRow(name, state, "Loaded" if is_loaded else result, place, tuple(copies), is_loaded)
