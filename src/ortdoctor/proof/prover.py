"""Runs the probe in a helper process."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ortdoctor import folders
from ortdoctor.children import HelperEvent, HelperRun, run_helper
from ortdoctor.facts.proof import Ending, Proof, ProofStage
from ortdoctor.progress import Progress, StageReached
from ortdoctor.standalone.installed import InstalledPack
from ortdoctor.trace import log

# The driver may have to compile PTX for a new GPU first, which takes minutes.
DEFAULT_TIMEOUT = 180.0


@dataclass(frozen=True)
class Subject:
    """What to prove: `pack`, or without one the onnxruntime that `python` imports by itself, as its programs would."""

    name: str
    provider: str
    python: Path | None = None
    pack: InstalledPack | None = None
    device: int | None = None
    import_first: tuple[str, ...] = ()
    environment: Mapping[str, str] | None = None


def probe_files() -> dict[str, str]:
    assets = folders.shipped("assets")
    return {"model": str(assets / "probe.onnx"), "cases": str(assets / "probe.json")}


def announce(progress: Progress, subject: str, stage: ProofStage) -> None:
    progress.emit(
        StageReached(subject, stage.value, stage.activity.capitalize().replace("onnx runtime", "ONNX Runtime"))
    )


def prove(subject: Subject, timeout: float = DEFAULT_TIMEOUT, progress: Progress | None = None) -> Proof:
    request = {
        "pack": subject.pack and subject.pack.to_request(),
        "provider": subject.provider,
        "device": subject.device,
        "import_first": subject.import_first,
    }
    return supervise("probe", request, subject, timeout, progress or Progress(), isolated=subject.pack is not None)


def supervise(
    helper: str, request: Mapping[str, object], subject: Subject, timeout: float, progress: Progress, *, isolated: bool
) -> Proof:
    """Run any helper that reports as `standalone/probe.py` does."""

    def on_event(event: HelperEvent) -> None:
        if event["event"] == "stage":
            announce(progress, subject.name, ProofStage(event["name"]))

    began = time.monotonic()
    run = run_helper(
        helper,
        {**probe_files(), **request},
        timeout=timeout,
        python=subject.python,
        isolated=isolated,
        environment=subject.environment,
        progress=progress,
        on_event=on_event,
    )
    if run.last("results"):
        announce(progress, subject.name, ProofStage.COMPARE)
    proof = _read(run, subject.provider, time.monotonic() - began)
    if not proof.passed:  # As a warning, so that `report` quotes it however much has followed.
        log.warning("the helper failed to prove %s at %s", subject.name, proof.stage.value)
    return proof


def _read(run: HelperRun, provider: str, seconds: float) -> Proof:
    results, failure = run.last("results"), run.last("failed")
    stage = ProofStage((run.last("stage") or {}).get("name", ProofStage.LIBRARIES))
    if results:
        stage, ending = ProofStage.COMPARE, Ending.ANSWERED
    elif failure and failure.get("no_device"):
        ending = Ending.NO_DEVICE
    elif failure:
        ending = Ending.UNAVAILABLE if failure.get("unavailable") else Ending.RAISED
    else:
        ending = Ending.HUNG if run.status is None else Ending.DIED
    return Proof(
        provider,
        stage,
        ending,
        seconds,
        error=failure["error"] if failure else "",
        output=run.output,
        status=run.status,
        deviation=deviation(results["results"]) if results else None,
        ort_version=(run.last("runtime") or {}).get("version"),
        libraries=tuple((run.last("loaded") or {}).get("paths", ())),
    )


def deviation(results: Sequence[Sequence[float]]) -> float:
    """Infinite for results of the wrong size, or with a NaN."""
    cases = json.loads(Path(probe_files()["cases"]).read_bytes())["cases"]
    if [len(result) for result in results] != [len(case["expected"]) for case in cases]:
        return math.inf
    expected = [value for case in cases for value in case["expected"]]
    errors = [abs(got - want) for got, want in zip((value for one in results for value in one), expected, strict=True)]
    return max(errors) / max(map(abs, expected)) if all(map(math.isfinite, errors)) else math.inf
