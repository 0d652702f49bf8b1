"""`report`: what a maintainer would ask for, as Markdown that is safe to paste."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ortdoctor import trace
from ortdoctor.children import child_environment
from ortdoctor.findings import Finding, Report
from ortdoctor.present.checks import describe, describe_libraries, verdict
from ortdoctor.progress import Progress
from ortdoctor.proof.prover import DEFAULT_TIMEOUT
from ortdoctor.redact import ADDRESS_SETTING, redact, safe_setting
from ortdoctor.version import __version__
from ortdoctor.workflows.check import check

# Only these are shown: an environment is full of secrets that no pattern would recognise.
_SETTINGS = re.compile(
    r"(LD_LIBRARY_PATH|LD_PRELOAD|PYTHONPATH|CONDA_PREFIX|ORTDOCTOR_HOME|PIP_NO_INDEX"
    r"|CUDA_(PATH\w*|HOME|VISIBLE_DEVICES|DEVICE_ORDER|MODULE_LOADING)|CUDNN_PATH|NVIDIA_(VISIBLE_DEVICES|DRIVER_CAPABILITIES))",
    re.IGNORECASE,
)
_ON_PATH = re.compile("cuda|cudnn|nvidia|tensorrt|onnx|conda", re.IGNORECASE)
# Keys whose values are our own words, and must stay so even for a user who is called "run" or "venv".
_OUR_WORDS = ("cause", "severity", "stage", "state", "kind", "system", "part", "how")


def report(
    target: str | os.PathLike[str] | None = None,
    *,
    static: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Report:
    """Check, and return the result redacted, with its Markdown as `details["markdown"]`."""
    return shareable(check(target, static=static, timeout=timeout, progress=progress))


def shareable(checked: Report) -> Report:
    """As `report`, from the result of a check that has been made already."""
    findings = tuple(Finding.from_json(_redacted(finding.to_json())) for finding in checked.findings)
    details = _redacted({**checked.details, "settings": _settings(child_environment()), "trace": trace.latest()})
    return Report(findings, {**details, "markdown": "\n".join(_markdown(Report(findings, details))) + "\n"})


def _redacted(value: Any) -> Any:
    """Each text on its own and before any layout, so that no secret is split or escaped out of recognition."""
    if isinstance(value, Mapping):
        return {key: item if key in _OUR_WORDS else _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def _settings(environment: Mapping[str, str]) -> dict[str, str]:
    settings = {name: environment[name] for name in sorted(environment) if _SETTINGS.fullmatch(name)}
    settings |= {
        name: safe_setting(environment[name]) for name in sorted(environment) if ADDRESS_SETTING.fullmatch(name)
    }
    if entries := [entry for entry in environment.get("PATH", "").split(os.pathsep) if _ON_PATH.search(entry)]:
        settings["PATH (in part)"] = os.pathsep.join(entries)
    return settings


def _block(title: str, lines: Iterable[str]) -> Iterator[str]:
    """Paths and log lines are other people's text, so all of them go inside a fence that none can close."""
    text = "\n".join(lines)
    if text:
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
        yield from ("", f"### {title}", "", f"{fence}text", text, fence)


def _finding_lines(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        yield f"{finding.severity.value} [{finding.cause.value}]: {finding.summary}"
        yield from (f"    {line}" for text in finding.evidence for line in text.splitlines())
        yield from (f"  > {line}" for line in finding.remedy.splitlines())


def _markdown(result: Report) -> Iterator[str]:
    details = result.details
    own = f"{__version__}, on Python {platform.python_version()}, {platform.system()} {redact(platform.release())}"
    yield from ("## ortdoctor report", "", verdict(result))
    yield from _block("Computer", (f"{label}: {text}" for label, text in (*describe(details), ("ortdoctor", own))))
    yield from _block("Findings", _finding_lines(result.findings))
    if proof := details["proof"]:
        lines = [
            f"{key}: {proof[key]}"
            for key in ("provider", "passed", "stage", "deviation", "seconds", "error")
            if proof[key] not in (None, "")
        ]
        yield from _block("Proof", [*lines, *(f"loaded: {path}" for path in proof["libraries"]), *proof["output"]])
    packages = details["target"]["packages"] if details["target"] else ()
    yield from _block("Packages", (f"{package['name']}=={package['version']}" for package in packages))
    yield from _block("Libraries", describe_libraries(details["libraries"], everything=False))
    yield from _block("Settings", (f"{name}={value}" for name, value in details["settings"].items()))
    yield from _block("Debug log", details["trace"])
