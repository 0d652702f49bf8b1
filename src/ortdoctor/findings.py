"""The one vocabulary: a static check, a failed proof, a pasted log and a failure at run time all end as a Finding."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

from ortdoctor.actions import Action, Command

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
    FLOAT16_OVERFLOW = "float16-overflow"
    SLOW = "slow"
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
    GPU_NOT_USED = "gpu-not-used"
    NOT_CHECKED = "not-checked"
    HARMLESS = "harmless"

    @property
    def passing(self) -> bool:
        """Whether the fault can go away by itself, so that the next start should try again."""
        return self in (Cause.OUT_OF_MEMORY, Cause.DEVICE_BUSY, Cause.DEVICE_LOST)


class Component(StrEnum):
    """What a finding is about. The first five are links of the chain, to which a provider adds its libraries."""

    GPU = "gpu"
    DRIVER = "driver"
    RUNTIME = "runtime"
    SESSION = "session"
    RUN = "run"
    MODEL = "model"
    STORE = "store"


_USUAL_CAUSES = {
    Component.GPU: "gpu-unsupported out-of-memory device-busy device-lost software-adapter",
    Component.DRIVER: "driver-missing driver-too-old driver-mismatch",
    Component.RUNTIME: "library-missing library-conflict system-runtime package-conflict python-abi pack-invalid "
    "provider-load-failed",
    Component.SESSION: "session-failed gpu-not-used",
    Component.RUN: "run-failed wrong-result illegal-memory-access slow",
    Component.MODEL: "model-corrupt model-unsupported shape-mismatch empty-tensor engine-incompatible float16-overflow",
    Component.STORE: "download-failed store-damaged store-too-new not-set-up",
}
_USUAL_COMPONENT = {Cause(name): component for component, names in _USUAL_CAUSES.items() for name in names.split()}


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


def followed_by(told: str, commands: str) -> str:
    """Commands go on in the same line after one sentence. Anything else may end with a line that is for copying."""
    gap = " " if told.endswith(".") and "\n" not in told else "\n"
    return gap.join(filter(None, [told, commands]))


class MakersPage(NamedTuple):
    """Where the user gets what ortdoctor cannot install, such as a driver. The window makes a button of it."""

    title: str  # Of what is to be had there: "NVIDIA's driver".
    url: str


@dataclass(frozen=True)
class Finding:
    """What is wrong (`summary`), how we know (`evidence`) and what to do (`remedy`). All of it is plain text.

    `remedy` is whole: the `advice` with its `at_terminal` and `page`, then each of the `actions` as a command. Change
    them together, with `advising`.
    """

    cause: Cause
    severity: Severity
    summary: str
    evidence: tuple[str, ...] = ()
    remedy: str = ""
    component: str | None = None  # A Component, or a provider's group of libraries. It follows the cause unless given.
    actions: tuple[Action, ...] = ()
    advice: str = ""
    page: MakersPage | None = None
    at_terminal: str = ""  # A further way on, by a flag or a variable of ours. A window does not show it.

    def __post_init__(self) -> None:
        if self.component is None:
            object.__setattr__(self, "component", _USUAL_COMPONENT.get(self.cause))
        if not self.actions and not (self.advice and (self.page or self.at_terminal)):
            object.__setattr__(self, "advice", self.remedy)

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR

    def advising(self, advice: str, *actions: Action) -> Finding:
        """The same finding with another remedy."""
        commands = "\n".join(action.sentence(follows=bool(advice)) for action in actions)
        told = f"{advice} {self.at_terminal}".rstrip() if advice else ""
        if told and self.page:
            told += f"\nGet {self.page.title} at {self.page.url}"
        return replace(self, remedy=followed_by(told, commands), actions=actions, advice=advice)

    def with_page(self, page: MakersPage | None) -> Finding:
        return replace(self, page=page).advising(self.advice, *self.actions)

    def with_terminal_way(self, sentence: str) -> Finding:
        return replace(self, at_terminal=sentence).advising(self.advice, *self.actions)

    def without(self, command: Command) -> Finding:
        """For a fault that this command has just left as it is, and so must not be sent back to."""
        kept = [action for action in self.actions if action.command is not command]
        by_hand = [f"By hand: {action.by_hand}" for action in self.actions if action not in kept and action.by_hand]
        return self.advising("\n".join(filter(None, [self.advice, *by_hand])), *kept)

    def with_evidence(self, *lines: str) -> Finding:
        return replace(self, evidence=tuple(dict.fromkeys((*self.evidence, *lines))))

    def at_most(self, severity: Severity) -> Finding:
        """The same finding, no graver than that."""
        return replace(self, severity=max(self.severity, severity, key=list(Severity).index))

    def to_json(self) -> dict[str, Any]:
        return {
            "cause": self.cause.value,
            "severity": self.severity.value,
            "summary": self.summary,
            "evidence": list(self.evidence),
            "remedy": self.remedy,
            "component": self.component and str(self.component),
            "actions": [action.to_json() for action in self.actions],
            "advice": self.advice,
            "page": self.page and self.page._asdict(),
            "at_terminal": self.at_terminal,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Finding:
        """Release 0.1.0 stored only the first five keys."""
        first = Cause(data["cause"]), Severity(data["severity"]), data["summary"], tuple(data["evidence"])
        actions = tuple(map(Action.from_json, data.get("actions", ())))
        page = data.get("page")
        if page:  # The history of proofs stores it as a pair.
            page = MakersPage(page["title"], page["url"]) if isinstance(page, Mapping) else MakersPage(*page)
        advice, at_terminal = data.get("advice", ""), data.get("at_terminal", "")
        return cls(*first, data["remedy"], data.get("component"), actions, advice, page, at_terminal)


@dataclass(frozen=True)
class _Maker:
    severity: Severity

    def __call__(
        self,
        cause: Cause,
        summary: str,
        *evidence: str,
        remedy: str = "",
        action: Action | None = None,
        component: str | None = None,
        page: MakersPage | None = None,
        at_terminal: str = "",
    ) -> Finding:
        """`remedy` is what the user has to do. A command of ours is the `action`, and a flag goes `at_terminal`."""
        finding = Finding(
            cause, self.severity, summary, evidence, component=component, page=page, at_terminal=at_terminal
        )
        return finding.advising(remedy, *filter(None, [action]))


error, warning, info = _Maker(Severity.ERROR), _Maker(Severity.WARNING), _Maker(Severity.INFO)


def errors_among(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.is_error]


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
        return not errors_among(self.findings)

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        return {"schema": JSON_SCHEMA, "ok": self.ok, "findings": findings, **self.details}
