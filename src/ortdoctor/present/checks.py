"""The facts behind a check as JSON values: what the command line, the window and a bug report show."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ortdoctor import words
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.proof import Proof, ProofStage
from ortdoctor.facts.target import LoadPurpose, Target
from ortdoctor.findings import Report, Severity
from ortdoctor.platforms.loader.process import How, Load
from ortdoctor.providers.nvidia.libraries import parse_library_name, product_of
from ortdoctor.standalone.installed import CPU_PROVIDER

Json = dict[str, Any]

_OF_INTEREST = re.compile(r"onnxruntime|^(lib)?(cu(?!rl|ps)|nv)|zlibwapi|msvcp140\.|directml", re.IGNORECASE)
_PACKAGES = re.compile(r"onnx|^ort-|^nvidia-|^cuda-|tensorrt|^torch$|^numpy$|^pyqt\d$|^pyside\d")
_LINES_KEPT = 20
_KINDS = {
    "venv": "virtual environment",
    "conda": "conda environment",
    "interpreter": "Python",
    "frozen": "folder of Python packages",
    "app": "app",
}
_STATES = {"missing": "not found", "broken": "cannot be loaded", "system": "left to the system"}


def _dotted(numbers: Sequence[int] | None) -> str | None:
    return words.dotted(numbers) if numbers else None


def machine_details(survey: Survey) -> Json:
    driver = survey.driver
    return {
        "platform": survey.platform.label,
        "glibc": _dotted(survey.glibc),
        "wsl": survey.wsl,
        "container": survey.container,
        "driver": {"state": driver.state.value, "version": driver.version, "cuda": _dotted(driver.cuda)},
        "gpus": [
            {"name": gpu.name, "memory": gpu.memory, "capability": _dotted(gpu.capability), "software": gpu.software}
            for gpu in survey.gpus
        ],
    }


def target_details(target: Target) -> Json:
    build, python, torch = target.build, target.python, target.torch
    return {
        "path": str(target.path),
        "kind": target.kind.value,
        "system": target.system.value,
        "program": str(python.executable) if python else str(target.program.path) if target.program else None,
        "python": _dotted(python.version) if python else None,
        "ort_version": build.version if build else None,
        "ort_folder": str(build.folder) if build else None,
        "built_for": build.provider if build else None,
        "needs_cuda": build.cuda if build else None,
        "needs_cudnn": build.cudnn if build else None,
        "cudnn": _dotted(target.cudnn.version) if target.cudnn else None,
        "torch": torch.version if torch else None,
        "torch_cuda": _dotted(torch.cuda) if torch else None,
        "packages": [
            {"name": found.name, "version": found.version}
            for found in target.distributions
            if _PACKAGES.search(found.name)
        ],
    }


def proof_details(proof: Proof, *, software: bool) -> Json:
    measured = proof.deviation is not None and math.isfinite(proof.deviation)
    return {
        "provider": proof.provider,
        "passed": proof.passed,
        "on_gpu": proof.passed and proof.provider != CPU_PROVIDER and not software,
        "stage": proof.stage.value,
        "ort_version": proof.ort_version,
        "seconds": round(proof.seconds, 2),
        "deviation": proof.deviation if measured else None,
        "libraries": [path for path in proof.libraries if _OF_INTEREST.search(Path(path).name)],
        "error": proof.error,
        "output": [line for line in proof.output.splitlines() if line.strip()][-_LINES_KEPT:],
    }


def library_tree(target: Target) -> list[Json]:
    """Each library once for each part that needs it, under the first library that asks for it."""
    versions = dict(target.cudnn.parts) if target.cudnn else {}
    roots: list[Json] = []
    nodes: dict[tuple[str, Path | None], Json] = {}
    for load in target.loads:
        if load.part in (LoadPurpose.RUNTIME, LoadPurpose.CUDA, LoadPurpose.TENSORRT):
            node = _node(load, versions.get(load.library.path) if load.library else None)
            parent = nodes.get((load.part, load.asked_by))
            (parent["needs"] if parent else roots).append(node)
            if load.library:
                nodes[load.part, load.library.path] = node
    return roots


def _node(load: Load, version: Sequence[int] | None) -> Json:
    library = load.library
    return {
        "name": load.name,
        "part": str(load.part),
        "how": load.how.value,
        "optional": load.optional,
        "state": load.state.value,
        "path": str(library.path) if library else None,
        "version": _dotted(version or (library.file_version if library else None)),
        "via": load.via or None,
        "loaded_for": load.loaded_for and str(load.loaded_for),
        "hidden": list(map(str, load.hidden)),
        "rejected": [{"path": str(copy.path), "reason": copy.reason} for copy in load.rejected],
        "needs": [],
    }


def _describe_machine(machine: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    notes = [f"glibc {machine['glibc']}"] * bool(machine["glibc"]) + ["WSL"] * machine["wsl"]
    yield "System", ", ".join([machine["platform"], *notes, *["in a container"] * machine["container"]])
    for gpu in machine["gpus"]:
        memory = gpu["memory"] and f"{gpu['memory'] / 2**30:.0f} GiB"
        capability = gpu["capability"] and f"compute capability {gpu['capability']}"
        yield "GPU", ", ".join(filter(None, (gpu["name"], memory, capability, gpu["software"] and "software only")))
    if not machine["gpus"]:
        yield "GPU", "none found"
    driver = machine["driver"]
    state = None if driver["state"] == "working" else driver["state"].replace("-", " ")
    supports = driver["cuda"] and f"supports up to CUDA {driver['cuda']}"
    yield "NVIDIA driver", ", ".join(filter(None, (driver["version"], supports, state)))


def _describe_target(target: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    python = target["python"] and f"Python {target['python']}"
    kind = python if target["kind"] == "interpreter" and python else _KINDS[target["kind"]]
    about = ", ".join(dict.fromkeys(filter(None, (kind, python, target["system"].title()))))
    yield "Target", f"{target['path']} ({about})"
    if target["ort_folder"]:
        needs = (
            f"{name} {target[key]}" for name, key in (("CUDA", "needs_cuda"), ("cuDNN", "needs_cudnn")) if target[key]
        )
        purpose = words.listing(needs) or target["built_for"].removesuffix("ExecutionProvider").replace(
            "Dml", "DirectML"
        )
        yield "ONNX Runtime", f"{target['ort_version'] or 'version unknown'}, for {purpose}"
    if target["torch"] is not None:
        yield (
            "PyTorch",
            f"{target['torch']}, " + (f"for CUDA {target['torch_cuda']}" if target["torch_cuda"] else "no CUDA"),
        )


def describe_libraries(
    tree: Sequence[Mapping[str, Any]], *, everything: bool, indent: str = "", above: Path | None = None
) -> Iterator[str]:
    """`library_tree` as lines. Short of `everything`, it leaves out TensorRT and system libraries that are in order."""
    for node in tree:
        sound = node["state"] in ("found", "system")
        dull = sound and (not _OF_INTEREST.search(node["name"]) or "providers_shared" in node["name"])
        if not everything and (dull or node["part"] == LoadPurpose.TENSORRT):
            if node["part"] != LoadPurpose.TENSORRT:
                yield from describe_libraries(node["needs"], everything=False, indent=indent)
            continue
        below = Path(node["path"]).parent if node["path"] else None
        name = f"{node['name']} {node['version']}" if node["version"] else node["name"]
        if node["state"] == "found":
            via = "PyTorch loads it first" if node["loaded_for"] == LoadPurpose.TORCH else node["via"]
            opened = node["how"] == How.PATH
            outcome = "the same folder" if below == above else str(below) + ("" if opened else f" ({via})")
        elif node["state"] == "elsewhere":
            outcome = f"not found; there is one in {below}"
        else:
            outcome = _STATES[node["state"]]
        yield f"{indent}{name}: {outcome}"
        yield from (f"{indent}  - hides {path}" for path in node["hidden"])
        yield from (f"{indent}  - {copy['path']} {copy['reason']}" for copy in node["rejected"])
        yield from describe_libraries(node["needs"], everything=everything, indent=indent + "  ", above=below)


def describe(details: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Labelled lines for all that a check's report is about."""
    if details["target"]:
        yield from _describe_target(details["target"])
    yield from _describe_machine(details["machine"])
    for folder in details.get("cuda_folders", ()):
        parsed = filter(None, map(parse_library_name, folder["libraries"]))
        products = dict.fromkeys(f"{product_of(family)} {major}" for family, major in parsed)
        yield "CUDA folder", f"{folder['path']} ({', '.join(products)})"
    if "pack" in details:
        yield "Active pack", details["pack"] or "none"


def verdict(report: Report) -> str:
    """One sentence, which says that the GPU works only if a proof has shown it."""
    proof = report.details["proof"]
    count = sum(finding.severity is Severity.ERROR for finding in report.findings)
    faults = f"{count} fault{'s' * (count != 1)} found" if count else "No fault found"
    if proof is None:
        return f"{faults}. Nothing was run" + ("." if count else ", so nothing is proven.")
    if not proof["passed"]:
        return f"{faults}. The proof on {proof['provider']} failed while {ProofStage(proof['stage']).activity}."
    ran = f"ONNX Runtime {proof['ort_version']} ran the probe on {proof['provider']} with the right numbers."
    if count:
        return f"{faults}, although {ran}"
    return f"GPU ready: {ran}" if proof["on_gpu"] else f"Works on the CPU: {ran}"
