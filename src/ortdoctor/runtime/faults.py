"""Lasting faults of one model on one pack. Each holds until that pack passes another proof.

Each has a file of its own, written in one step, so that any number of programs can record theirs without a lock.
"""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ortdoctor import files, words
from ortdoctor.errors import FindingError, InputError
from ortdoctor.findings import Cause, Finding, Severity
from ortdoctor.folders import packs_home
from ortdoctor.proof.recorded import recorded_proofs
from ortdoctor.runtime.remedies import for_this_user
from ortdoctor.standalone.installed import FAULTS_FOLDER
from ortdoctor.standalone.providers.particulars import DEVICE_VARIABLES

if TYPE_CHECKING:  # The window reads faults too, and needs no NumPy for that.
    from ortdoctor.standalone.protection.engine import Job

_VERSION = 1
_KEPT = 100


@dataclass(frozen=True)
class _Fault:
    model: str
    pack: str
    folder: str
    time: float
    proof: float | None  # When the pack had last passed. Comparing this, not `time`, survives a clock that is reset.
    waited: float | None  # For a hang, the limit that it ran into.
    stage: str
    finding: Finding

    def explained(self) -> Finding:
        when = words.moment(self.time)
        summary = f"The {self.pack} pack failed on {self.model}, which stays off the GPU. {self.finding.summary}"
        return for_this_user(replace(self.finding, summary=summary).with_evidence(f"recorded on {when}"))


def _path(home: Path, job: Job) -> Path:
    """Other options or another device may well work. The size comes first so that most models need no hashing."""
    how = sorted(job.provider_options.items()), sorted(job.options.attributes.items()), job.device, job.pack.gpu
    calls = [(method, [item for item in given if isinstance(item, str | int)]) for method, given in job.options.calls]
    key = job.model.digest, os.path.basename(job.pack.folder), how, calls, *map(os.environ.get, DEVICE_VARIABLES)
    text = ascii((*key, *sorted(job.more.items())))
    return home / FAULTS_FOLDER / f"{job.model.size}-{hashlib.sha256(text.encode()).hexdigest()[:24]}.json"


def _read(path: Path) -> _Fault | None:
    """A file that cannot be read is no fault: all that this costs is one more try on the GPU."""
    try:
        data = files.read_json(path, _VERSION) or {}
        waited = None if data["waited"] is None else float(data["waited"])
        stored = {field.name: data[field.name] for field in fields(_Fault)}
        fault = _Fault(**{**stored, "waited": waited, "finding": Finding.from_json(data["finding"])})
        if not all(isinstance(text, str) for text in (fault.folder, fault.finding.remedy, *fault.finding.evidence)):
            return None
        time.localtime(abs(fault.time))  # Raises unless it is a time.
    except (OSError, FindingError, KeyError, TypeError, ValueError, OverflowError):
        return None
    return fault


def _last_passes(home: Path) -> dict[str, float]:
    try:
        return {record.folder: record.time for record in recorded_proofs(home) if record.passed}
    except FindingError:
        return {}


def _holds(fault: _Fault, passes: dict[str, float]) -> bool:
    return passes.get(fault.folder, fault.proof) == fault.proof


def _limit(job: Job, stage: str) -> float | None:
    return job.run_limit if stage == "run" else job.load_limit


def _stored(home: Path, pattern: str = "*") -> Iterator[Path]:
    with suppress(OSError):
        yield from sorted((home / FAULTS_FOLDER).glob(f"{pattern}.json"))


def recorded_fault(home: Path, job: Job) -> Finding | None:
    """Why this job is not to be tried on the GPU, if there is a reason."""
    if not any(_stored(home, f"{job.model.size}-*")):
        return None
    fault = _read(_path(home, job))
    if fault is None or not _holds(fault, _last_passes(home)):
        return None
    limit = _limit(job, fault.stage)
    if fault.waited is not None and limit is not None and limit > fault.waited:
        return None  # It may only have been slow, and now it has longer.
    return fault.explained()


def record_fault(home: Path, job: Job, finding: Finding, stage: str = "run") -> bool:
    """False if it could not be written, as in a read-only store."""
    folder, passes = os.path.basename(job.pack.folder), _last_passes(home)
    waited = _limit(job, stage) if finding.cause is Cause.HANG else None
    fault = _Fault(job.model.name, job.pack.id, folder, time.time(), passes.get(folder), waited, stage, finding)
    try:
        path = _path(home, job)
        files.make_private_folder(home / FAULTS_FOLDER)
        files.write_json(path, _VERSION, vars(fault) | {"finding": finding.to_json()})
    except (OSError, InputError):
        return False
    _prune(home, passes)
    return True


def _prune(home: Path, passes: dict[str, float]) -> None:
    found = [(fault, path) for path in _stored(home) if (fault := _read(path))]
    for place, (fault, path) in enumerate(sorted(found, key=lambda pair: -pair[0].time)):
        if place >= _KEPT or not _holds(fault, passes) or not (packs_home() / "packs" / fault.folder).exists():
            with suppress(OSError):
                path.unlink()


def model_faults(home: Path, folders: Collection[str]) -> list[Finding]:
    """A warning for each model that is kept off one of these packs' folders, the latest first."""
    faults = [fault for path in _stored(home) if (fault := _read(path)) and fault.folder in folders]
    passes = _last_passes(home) if faults else {}
    held = sorted((fault for fault in faults if _holds(fault, passes)), key=lambda fault: -fault.time)
    return [fault.explained().at_most(Severity.WARNING) for fault in held]
