"""Past proofs, each with a fingerprint of what it held for. An unchanged machine need not be proven again."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from pydantic import BaseModel

from ortdoctor import files
from ortdoctor.children import child_environment
from ortdoctor.facts.machine import Survey
from ortdoctor.facts.proof import ProofStage
from ortdoctor.findings import Cause, Finding
from ortdoctor.proof.recorded import FILE, VERSION, RecordedProof
from ortdoctor.providers import provider_named
from ortdoctor.standalone.platforms import linker

_KEPT = 100
# Only another pack, GPU or driver cures these, and the fingerprint covers all three.
_FINGERPRINTED = (Cause.GPU_UNSUPPORTED, Cause.DRIVER_TOO_OLD, Cause.PACK_INVALID, Cause.PYTHON_ABI)
# A GPU that crashes or hangs can take the desktop with it, so that is not repeated unasked before a restart.
_RISKY, _ON_THE_GPU = (Cause.PROCESS_CRASH, Cause.HANG), (ProofStage.SESSION, ProofStage.RUN)


class GpuResult(BaseModel):
    key: str
    name: str
    passed: bool
    device: str | None = None  # What the state calls it.


class ProofRecord(BaseModel):
    time: float
    pack: str
    folder: str
    abi: str
    provider: str
    passed: bool
    stage: ProofStage
    findings: tuple[Finding, ...] = ()
    fingerprint: str = ""  # Empty where the result says nothing about the next attempt.
    seconds: float = 0.0
    timeout: float = 0.0
    ort_version: str | None = None
    driver: str | None = None
    gpus: tuple[GpuResult, ...] = ()
    software: bool = False
    deviation: float | None = None
    libraries: tuple[str, ...] = ()  # ORT's, NVIDIA's and the driver's, by the path that each was loaded from.
    foreign_parts: tuple[str, ...] = ()  # Parts of other cuDNNs that the pack's could have taken.
    search_path: str = ""  # A digest of the variables that steer the loader.

    @property
    def recorded(self) -> RecordedProof:
        return RecordedProof.of(self.model_dump(mode="json"))

    @property
    def still_fails(self) -> bool:
        """For a proof whose fingerprint holds. Most cures change nothing in that, so most failures get another try."""
        if self.passed or self.search_path != search_path():
            return False
        cause = self.findings[0].cause
        if cause in _RISKY and self.stage in _ON_THE_GPU:
            import psutil

            return self.time > psutil.boot_time()
        return cause in _FINGERPRINTED


class _Stored(BaseModel):
    proofs: list[ProofRecord]


def search_path() -> str:
    environment = child_environment()
    values = [environment.get(name, "") for name in linker.SEARCH_VARIABLES]
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def fingerprint(record: ProofRecord, survey: Survey | None) -> str:
    """The folder's name stands for the pack's content and Python. The CPU pack passes no survey: no GPU affects it."""
    folder = record.folder
    facts = [folder, *(provider_named(record.provider).packs.proof_depends_on(survey) if survey else ())]
    for path in record.libraries:
        if folder not in path:  # The pack's own files have their manifest, and may move with the store.
            try:
                status = os.stat(path)
                facts.append((path, status.st_size, int(status.st_mtime)))
            except OSError:
                facts.append(path)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


class History:
    """Oldest first. A damaged file reads as empty, with `damage` set: all that it costs is a new proof."""

    def __init__(self, home: Path) -> None:
        self._path = home / FILE
        self.records: list[ProofRecord] = []
        self.damage: Finding | None = None
        try:
            with files.naming_file_errors(home):
                stored = files.read_model(self._path, VERSION, _Stored)
                self.records = stored.proofs if stored else []
        except files.DamagedFile as failure:
            self.damage = failure.finding

    def latest(self, folder: str) -> ProofRecord | None:
        return next((record for record in reversed(self.records) if record.folder == folder), None)

    def current(self, folder: str, survey: Survey | None) -> ProofRecord | None:
        """The pack's latest proof, if nothing that it depended on has changed."""
        record = self.latest(folder)
        return record if record and record.fingerprint == fingerprint(record, survey) else None

    def add(self, record: ProofRecord) -> None:
        records = [*self.records, record]
        latest = {past.folder: past for past in records if past.fingerprint}
        self.records = [past for past in records[:-_KEPT] if latest.get(past.folder) is past] + records[-_KEPT:]
        self._save()

    def forget(self, folder: str) -> None:
        """Keep a removed folder's proofs as history, but let none of them count for a folder that replaces it."""
        for record in self.records:
            if record.folder == folder:
                record.fingerprint = ""
        self._save()

    def _save(self) -> None:
        files.write_json(self._path, VERSION, _Stored(proofs=self.records).model_dump(mode="json"))
        self.damage = None
