"""The result of a check as JSON and as words: what the command line, the window and a bug report show."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ortdoctor import words
from ortdoctor.facts.proof import Proof
from ortdoctor.facts.target import Distribution, OrtBuild, Target, TargetKind
from ortdoctor.findings import Report
from ortdoctor.present.devices import survey_json, survey_lines
from ortdoctor.present.library_tree import is_of_interest, library_tree, node_json
from ortdoctor.present.verdicts import verdict_json
from ortdoctor.providers import PROVIDERS, provider_named
from ortdoctor.workflows.check_result import CheckResult, MachineCheck

_PACKAGES = re.compile(r"onnx|^ort-|^numpy$|^pyqt\d$|^pyside\d")
_LINES_KEPT = 20
_KINDS = {
    TargetKind.VENV: "virtual environment",
    TargetKind.CONDA: "conda environment",
    TargetKind.INTERPRETER: "Python",
}


def check_report(result: CheckResult) -> Report:
    target = result.target
    details: dict[str, Any] = {
        "machine": survey_json(result.survey),
        "target": _target_json(target) if target else None,
        "libraries": list(map(node_json, library_tree(target, side_parts=True))) if target else [],
        "proof": _proof_json(result.proof, result) if result.proof else None,
        "side_proofs": [_proof_json(proof, replace(result, proof=proof)) for proof in result.side_proofs],
        "verdict": verdict_json(result),
    }
    if isinstance(result, MachineCheck):
        details["pack"] = result.pack
        details["active_environment"] = str(result.environment) if result.environment else None
        for rules, folders in result.installations.items():
            listed = [{"path": str(folder), "libraries": names} for folder, names in folders.items()]
            details[rules.installations_key] = listed
    return Report(result.findings, details)


def _target_json(target: Target) -> dict[str, Any]:
    build, python = target.build, target.python
    return {
        "path": str(target.path),
        "kind": target.kind.value,
        "app_kind": target.app.kind if target.app else None,
        "system": target.platform.nearest_system.value,
        "program": str(python.executable) if python else str(target.program.path) if target.program else None,
        "start_script": str(target.start.file) if target.start else None,
        "python": words.dotted(python.version) if python and python.version else None,
        "ort_version": build.version if build else None,
        "ort_folder": str(build.folder) if build else None,
        "built_for": build.provider if build else None,
        **{key: value for provider in PROVIDERS for key, value in provider.builds.json_keys(target).items()},
        "packages": [{"name": package.name, "version": package.version} for package in shown_packages(target)],
    }


def shown_packages(target: Target | None) -> Iterator[Distribution]:
    all_rules = [provider.builds for provider in PROVIDERS]
    for package in target.distributions if target else ():
        if _PACKAGES.search(package.name) or any(rules.shows_package(package.name) for rules in all_rules):
            yield package


def _proof_json(proof: Proof, result: CheckResult) -> dict[str, Any]:
    measured = proof.deviation is not None and math.isfinite(proof.deviation)
    return {
        "provider": proof.provider,
        "passed": proof.passed,
        "on_gpu": result.on_gpu,
        "device_kind": result.device_kind if result.on_gpu else None,
        "stage": proof.stage.value,
        "ort_version": proof.ort_version,
        "seconds": round(proof.seconds, 2),
        "deviation": proof.deviation if measured else None,
        "libraries": list(filter(is_of_interest, proof.libraries)),
        "error": proof.error,
        "output": last_output(proof),
    }


def last_output(proof: Proof) -> list[str]:
    return [line for line in proof.output.splitlines() if line.strip()][-_LINES_KEPT:]


def describe(result: CheckResult) -> Iterator[tuple[str, str]]:
    """Labelled lines for all that a check is about."""
    if target := result.target:
        yield "Target", target_line(target)
        if target.build:
            yield "ONNX Runtime", f"{target.build.version or 'version unknown'}, for {_purpose(target, target.build)}"
        for provider in PROVIDERS:
            yield from provider.builds.lines(target)
    yield from survey_lines(result.survey)
    if isinstance(result, MachineCheck):
        for rules, folders in result.installations.items():
            yield from (rules.installation_line(folder, names) for folder, names in folders.items())
        yield "Active pack", result.pack or "none"


def target_line(target: Target) -> str:
    place = target.python.prefix if target.python else target.subject
    is_plain = target.path.is_relative_to(place) or place.parent == target.path
    parts = [_kind_of(target), target.platform.title, *([] if is_plain else [f"in {place}"])]
    if target.start and target.start.variables and target.start.file != target.path:
        parts.append(f"as {target.start.file.name} starts it")
    return f"{target.path} ({', '.join(parts)})"


def _kind_of(target: Target) -> str:
    if target.app:
        return target.app.title
    if not (target.python and target.python.version):
        return _KINDS[target.kind]
    python = f"Python {words.dotted(target.python.version)}"
    return python if target.kind is TargetKind.INTERPRETER else f"{_KINDS[target.kind]}, {python}"


def _purpose(target: Target, build: OrtBuild) -> str:
    """The libraries that the build needs, with their versions, or else its provider."""
    provider = provider_named(build.provider)
    needed = {component: version.needed for component, version in provider.builds.group_versions(target).items()}
    groups = (group for group in provider.library_groups if needed.get(group.component))
    return words.listing(f"{group.title} {needed[group.component]}" for group in groups) or provider.title
