"""The exceptions that ortdoctor raises on purpose."""

from __future__ import annotations

from ortdoctor.standalone.errors import Cancelled, InputError, OrtdoctorError

TYPE_CHECKING = False  # activate() imports this module, and has no time for `typing` or `dataclasses`.
if TYPE_CHECKING:
    from ortdoctor.findings import Finding


__all__ = ["Cancelled", "FindingError", "InputError", "OrtdoctorError"]
Cancelled.__module__ = InputError.__module__ = OrtdoctorError.__module__ = __name__  # As tracebacks name them.


class FindingError(OrtdoctorError):
    """Work stopped for a reason that has a Finding. The command line exits 1."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return f"{self.finding.summary} {self.finding.remedy}".strip()
