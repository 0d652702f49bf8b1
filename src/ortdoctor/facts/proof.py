"""What happened in a helper process, and in a proof, as plain data. `diagnosis.helpers` says what it means."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from ortdoctor.findings import Component
from ortdoctor.standalone.installed import CPU_PROVIDER

# The driver may have to compile its code for a new GPU first, which takes minutes.
DEFAULT_TIMEOUT = 180.0

_ACTIVITIES = {
    "files": "checking the files",
    "libraries": "loading the libraries",
    "import": "starting ONNX Runtime",
    "provider": "looking for the provider",
    "session": "creating the session",
    "run": "running the probe model",
    "compare": "comparing the numbers",
}


class ProofStage(StrEnum):
    """A helper that runs a user's model goes through the same stages, or some of them."""

    FILES = "files"
    LIBRARIES = "libraries"
    IMPORT = "import"
    PROVIDER = "provider"
    SESSION = "session"
    RUN = "run"
    COMPARE = "compare"

    @property
    def activity(self) -> str:
        return _ACTIVITIES[self]

    @property
    def component(self) -> Component:
        """The link of the chain that is to blame for a failure here, if nothing else tells."""
        if self in (ProofStage.RUN, ProofStage.COMPARE):
            return Component.RUN
        return Component.SESSION if self is ProofStage.SESSION else Component.RUNTIME


class Ending(StrEnum):
    ANSWERED = "answered"  # It did its work. Its numbers may still be wrong.
    RAISED = "raised"
    UNAVAILABLE = "unavailable"  # The provider was not offered, or ORT dropped it without raising.
    NO_DEVICE = "no-device"  # A plugin provider was registered, and offers nothing to run on.
    DIED = "died"
    HUNG = "hung"


@dataclass(frozen=True)
class HelperOutcome:
    """How a process ended that was to run a model on a provider."""

    provider: str
    stage: ProofStage  # The last that was begun.
    ending: Ending
    seconds: float = 0.0  # If it hung, how long it was given.
    error: str = ""
    output: str = ""  # All that it printed.
    status: int | None = None
    libraries: tuple[str, ...] = ()  # Every library in it, by the path that it was loaded from, if it told.
    process: str = "helper"  # What its user knows it as.

    @property
    def activity(self) -> str:
        return "running the model" if self.stage is ProofStage.RUN else self.stage.activity


@dataclass(frozen=True)
class Proof(HelperOutcome):
    deviation: float | None = None  # From the reference, as a share of its largest value.
    ort_version: str | None = None

    @property
    def activity(self) -> str:
        return self.stage.activity

    @property
    def tolerance(self) -> float:
        """GPUs from Ampere on multiply in TF32 unless told not to, which costs about 1e-3. Faults cost far more."""
        return 1e-4 if self.provider == CPU_PROVIDER else 1e-2

    @property
    def passed(self) -> bool:
        return self.deviation is not None and self.deviation <= self.tolerance
