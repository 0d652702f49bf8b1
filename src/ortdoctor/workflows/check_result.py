"""What `check` has found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ortdoctor.facts.machine import DeviceKind, Survey
from ortdoctor.facts.proof import Proof
from ortdoctor.facts.target import Target
from ortdoctor.findings import Finding, by_importance, errors_among
from ortdoctor.providers import CPU, provider_named

if TYPE_CHECKING:  # A static check has no time for these.
    from ortdoctor.facts.recipe import Install
    from ortdoctor.providers.report_rules import Installations, ReportRules


@dataclass(frozen=True)
class CheckResult:
    survey: Survey
    findings: tuple[Finding, ...]
    target: Target | None = None  # None for this computer, and for a target that could not be read.
    proof: Proof | None = None  # None if nothing was run.
    on_software: bool = False  # The proof had only a software adapter to run on.
    device_kind: DeviceKind | None = DeviceKind.GPU  # None where the provider was told to use the processor.
    only_after: tuple[str, ...] = ()  # The proof has passed with these modules imported first, and failed without.
    only_without: tuple[str, ...] = ()  # It has failed with these imported first, and passed without.
    gpu_required: bool = False
    side_proofs: tuple[Proof, ...] = ()  # Of the build's further providers.

    def __post_init__(self) -> None:
        object.__setattr__(self, "findings", by_importance(self.findings))

    def adding(self, *findings: Finding) -> Self:
        return replace(self, findings=(*self.findings, *findings))

    @property
    def faults(self) -> list[Finding]:
        return errors_among(self.findings)

    @property
    def on_gpu(self) -> bool:
        """Whether a proof has passed on a real GPU or NPU."""
        if self.proof is None or self.on_software or self.device_kind is None:
            return False
        return self.proof.passed and not provider_named(self.proof.provider).on_cpu

    @property
    def left_on_cpu(self) -> list[str]:
        """Packages that have a way to a GPU, and do not share the one that was proven."""
        wrappers = self.target.wrappers if self.target and self.on_gpu else ()
        return [wrapper.name for wrapper in wrappers if wrapper.follows and wrapper.provider == CPU.name]

    @property
    def prefers_gpu(self) -> bool:
        """Whether a fix gives the GPU to sessions that do not ask for it."""
        steering = self.target and self.target.python and self.target.python.steering
        return bool(steering and steering.prefers_gpu)

    @property
    def held_back_by(self) -> str | None:
        """The start script that keeps the app from the GPU that was proven."""
        start = self.target.start if self.target and self.on_gpu else None
        if start is None:
            return None
        # What the app asks for is overruled by a fix that prefers the GPU, but a hidden GPU stays hidden.
        binding = [one for one in start.cpu_settings if not self.prefers_gpu or one.hides_gpu]
        return start.file.name if binding or start.hook_flag else None

    @property
    def ready(self) -> bool:
        """On a GPU, with no fault and on no condition."""
        return self.on_gpu and not (self.faults or self.only_after or self.left_on_cpu or self.held_back_by)


@dataclass(frozen=True)
class MachineCheck(CheckResult):
    """Of this computer. Its proof is the active pack's."""

    pack: str | None = None
    install: Install | None = None  # That pack's.
    device: str | None = None  # The name of the one that it was last proven on.
    environment: Path | None = None  # The one that is active in the shell. It was not checked.
    installations: Mapping[ReportRules, Installations] = field(default_factory=dict)
