"""The exceptions that ortdoctor raises on purpose."""

from __future__ import annotations

TYPE_CHECKING = False  # activate() imports this module, and has no time for `typing` or `dataclasses`.
if TYPE_CHECKING:
    from ortdoctor.findings import Finding


class OrtdoctorError(Exception):
    """Base class of every error here."""


class InputError(OrtdoctorError, ValueError):
    """The caller's input or usage is wrong, and the message says how. The command line exits 2."""


class FindingError(OrtdoctorError):
    """Work stopped for a reason that has a Finding. The command line exits 1."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return f"{self.finding.summary} {self.finding.remedy}".strip()


class Cancelled(OrtdoctorError):
    """The user stopped the work, or declined it. Nothing was left half done."""
