"""The one vocabulary: a static check, a failed proof, a pasted log and a failure at run time all end as a Finding."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

JSON_SCHEMA = 1


class Cause(StrEnum):
    LIBRARY_MISSING = "library-missing"
    LIBRARY_CONFLICT = "library-conflict"
    SYSTEM_RUNTIME = "system-runtime"
    PACKAGE_CONFLICT = "package-conflict"
    PYTHON_ABI = "python-abi"
    DRIVER_MISSING = "driver-missing"
    DRIVER_TOO_OLD = "driver-too-old"
    DRIVER_MISMATCH = "driver-mismatch"
    GPU_UNSUPPORTED = "gpu-unsupported"
    OUT_OF_MEMORY = "out-of-memory"
    ILLEGAL_MEMORY_ACCESS = "illegal-memory-access"
    DEVICE_LOST = "device-lost"
    DEVICE_BUSY = "device-busy"
    CUDNN_FAILURE = "cudnn-failure"
    PROCESS_CRASH = "process-crash"
    HANG = "hang"
    WRONG_RESULT = "wrong-result"
    # A stage of a proof failed, and no rule knows the message.
    PROVIDER_LOAD_FAILED = "provider-load-failed"
    SESSION_FAILED = "session-failed"
    RUN_FAILED = "run-failed"
    MODEL_CORRUPT = "model-corrupt"
    MODEL_UNSUPPORTED = "model-unsupported"
    SHAPE_MISMATCH = "shape-mismatch"
    EMPTY_TENSOR = "empty-tensor"
    ENGINE_INCOMPATIBLE = "engine-incompatible"
    PACK_INVALID = "pack-invalid"
    DOWNLOAD_FAILED = "download-failed"
    DISK_FULL = "disk-full"
    FILE_ACCESS = "file-access"
    IN_USE = "in-use"
    STORE_DAMAGED = "store-damaged"
    STORE_TOO_NEW = "store-too-new"
    NOT_SET_UP = "not-set-up"
    SOFTWARE_ADAPTER = "software-adapter"
    PLATFORM_UNSUPPORTED = "platform-unsupported"
    NOT_CHECKED = "not-checked"
    HARMLESS = "harmless"

    @property
    def passing(self) -> bool:
        """Whether the fault can go away by itself, so that the next start should try again."""
        return self in (Cause.OUT_OF_MEMORY, Cause.DEVICE_BUSY, Cause.DEVICE_LOST)


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


@dataclass(frozen=True)
class Finding:
    """What is wrong (`summary`), how we know (`evidence`) and what to do (`remedy`). All of it is plain text."""

    cause: Cause
    severity: Severity
    summary: str
    evidence: tuple[str, ...] = ()
    remedy: str = ""

    def to_json(self) -> dict[str, Any]:
        return {
            "cause": self.cause.value,
            "severity": self.severity.value,
            "summary": self.summary,
            "evidence": list(self.evidence),
            "remedy": self.remedy,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Finding:
        evidence = tuple(data["evidence"])
        return cls(Cause(data["cause"]), Severity(data["severity"]), data["summary"], evidence, data["remedy"])


def error(cause: Cause, summary: str, *evidence: str, remedy: str = "") -> Finding:
    return Finding(cause, Severity.ERROR, summary, evidence, remedy)


def warning(cause: Cause, summary: str, *evidence: str, remedy: str = "") -> Finding:
    return Finding(cause, Severity.WARNING, summary, evidence, remedy)


def info(cause: Cause, summary: str, *evidence: str, remedy: str = "") -> Finding:
    return Finding(cause, Severity.INFO, summary, evidence, remedy)


def by_importance(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Errors first, without repeats. Equals keep their order, so a root cause stays ahead of its consequences."""
    order = list(Severity)
    return tuple(sorted(dict.fromkeys(findings), key=lambda finding: order.index(finding.severity)))


@dataclass(frozen=True)
class Report:
    """The result of a workflow. `details` holds the further top-level keys of its JSON form."""

    findings: tuple[Finding, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "findings", by_importance(self.findings))

    @property
    def ok(self) -> bool:
        return all(finding.severity is not Severity.ERROR for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        return {"schema": JSON_SCHEMA, "ok": self.ok, "findings": findings, **self.details}
