"""What happened in a proof, as plain data. `diagnosis.proofs` says what it means."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from ortdoctor.standalone.installed import CPU_PROVIDER


class ProofStage(StrEnum):
    FILES = "files"
    LIBRARIES = "libraries"
    IMPORT = "import"
    PROVIDER = "provider"
    SESSION = "session"
    RUN = "run"
    COMPARE = "compare"

    @property
    def activity(self) -> str:
        return {
            "files": "checking the files",
            "libraries": "loading the libraries",
            "import": "starting ONNX Runtime",
            "provider": "looking for the provider",
            "session": "creating the session",
            "run": "running the probe model",
            "compare": "comparing the numbers",
        }[self.value]


class Ending(StrEnum):
    ANSWERED = "answered"  # There are numbers, right or wrong.
    RAISED = "raised"
    UNAVAILABLE = "unavailable"  # The provider was not offered, or ORT dropped it without raising.
    NO_DEVICE = "no-device"  # A plugin provider was registered, and offers nothing to run on.
    DIED = "died"
    HUNG = "hung"


@dataclass(frozen=True)
class Proof:
    provider: str
    stage: ProofStage  # The last that was begun.
    ending: Ending
    seconds: float
    error: str = ""
    output: str = ""  # All that the helper printed.
    status: int | None = None
    deviation: float | None = None  # From the reference, as a share of its largest value.
    ort_version: str | None = None
    libraries: tuple[str, ...] = ()  # Every library in the process, by the path that it was loaded from.

    @property
    def tolerance(self) -> float:
        """GPUs from Ampere on multiply in TF32 unless told not to, which costs about 1e-3. Faults cost far more."""
        return 1e-4 if self.provider == CPU_PROVIDER else 1e-2

    @property
    def passed(self) -> bool:
        return self.deviation is not None and self.deviation <= self.tolerance
