"""Runs the probe in a helper process."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ortdoctor import folders
from ortdoctor.children import HelperEvent, HelperRun, run_helper
from ortdoctor.errors import InputError
from ortdoctor.facts.proof import DEFAULT_TIMEOUT, Ending, HelperOutcome, Proof, ProofStage
from ortdoctor.progress import Progress, StageReached
from ortdoctor.standalone.installed import InstalledPack
from ortdoctor.trace import log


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
    provider_options: Mapping[str, str] = field(default_factory=dict)


def require_timeout(timeout: float) -> None:
    if not (math.isfinite(timeout) and timeout > 0):
        raise InputError(f"The timeout must be a positive number of seconds, not {timeout}.")


def probe_files() -> dict[str, str]:
    assets = folders.shipped("assets")
    return {"model": str(assets / "probe.onnx"), "cases": str(assets / "probe.json")}


def announce(progress: Progress, subject: str, stage: ProofStage) -> None:
    activity = stage.activity
    progress.emit(StageReached(subject, stage.value, activity[0].upper() + activity[1:]))


def prove(subject: Subject, timeout: float = DEFAULT_TIMEOUT, progress: Progress | None = None) -> Proof:
    request = {
        "pack": subject.pack and subject.pack.to_request(),
        "provider": subject.provider,
        "provider_options": dict(subject.provider_options),
        "device": subject.device,
        "import_first": subject.import_first,
    }
    return supervise("probe", request, subject, timeout, progress or Progress(), bare=subject.pack is not None)


def supervise(
    helper: str, request: Mapping[str, object], subject: Subject, timeout: float, progress: Progress, *, bare: bool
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
        bare=bare,
        environment=subject.environment,
        progress=progress,
        on_event=on_event,
    )
    seconds = timeout if run.status is None else time.monotonic() - began
    version = (run.last("runtime") or {}).get("version")
    proof = Proof(**vars(outcome_of(run, subject.provider, seconds)), ort_version=version)
    if answer := run.last("results"):
        announce(progress, subject.name, ProofStage.COMPARE)
        proof = replace(proof, stage=ProofStage.COMPARE, ending=Ending.ANSWERED, deviation=deviation(answer["results"]))
    if not proof.passed:  # As a warning, so that `report` quotes it however much has followed.
        log.warning("the helper failed to prove %s at %s", subject.name, proof.stage.value)
    return proof


def outcome_of(run: HelperRun, provider: str, seconds: float) -> HelperOutcome:
    """For a helper that reports through `standalone/reporting.py`."""
    failure = run.last("failed") or {}
    if run.last("finished"):
        ending = Ending.ANSWERED
    elif failure.get("no_device"):
        ending = Ending.NO_DEVICE
    elif failure:
        ending = Ending.UNAVAILABLE if failure.get("unavailable") else Ending.RAISED
    else:
        ending = Ending.HUNG if run.status is None else Ending.DIED
    stage = ProofStage((run.last("stage") or {}).get("name", ProofStage.LIBRARIES))
    libraries = tuple((run.last("loaded") or {}).get("paths", ()))
    return HelperOutcome(provider, stage, ending, seconds, failure.get("error", ""), run.output, run.status, libraries)


def deviation(results: Sequence[Sequence[float]]) -> float:
    """Infinite for results of the wrong size, or with a NaN."""
    cases = json.loads(Path(probe_files()["cases"]).read_bytes())["cases"]
    if [len(result) for result in results] != [len(case["expected"]) for case in cases]:
        return math.inf
    expected = [value for case in cases for value in case["expected"]]
    given = [value for result in results for value in result]
    errors = [abs(got - want) for got, want in zip(given, expected, strict=True)]
    return max(errors) / max(map(abs, expected)) if all(map(math.isfinite, errors)) else math.inf
