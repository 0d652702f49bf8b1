"""The engine's progress, times, findings and licences, as the window tells them."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ortdoctor.findings import Finding, Severity
from ortdoctor.gui.phrases import say
from ortdoctor.gui.worker.line import Line
from ortdoctor.progress import Event, Progress, Step, Transfer

if TYPE_CHECKING:
    from ortdoctor.facts.pack import Licence

_STEPS = {
    "survey": say("Looking at this computer"),
    "search": say("Searching the usual places"),
    "inspect": say("Reading files"),
    "wait": say("Waiting for other work to finish"),
    "download": say("Downloading"),
    "install": say("Unpacking"),
    "change": say("Changing the app"),
    "prove": say("Running a test"),
    "undo": say("Putting the earlier files back"),
}


class PlainProgress(Progress):
    def __init__(self, line: Line) -> None:
        super().__init__(self._pass_on)
        self._line = line

    def _pass_on(self, event: Event) -> None:
        if isinstance(event, Transfer):
            self._line.send("event", event)
        elif isinstance(event, Step) and event.name in _STEPS:
            self._line.send("event", Step(event.name, _STEPS[event.name]))

    def check(self) -> None:
        self._line.check()
        super().check()


def when(moment: float) -> str:
    then = time.localtime(moment)
    day, hour = time.strftime("%Y-%m-%d", then), time.strftime("%H:%M", then)
    if then[:3] == time.localtime()[:3]:
        return say("today at {time}", time=hour)
    return say("on {day} at {time}", day=day, time=hour)


def grave(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Without the mere notes."""
    return tuple(finding for finding in findings if finding.severity is not Severity.INFO)


def has(findings: Iterable[Finding], severity: Severity) -> bool:
    return any(finding.severity is severity for finding in findings)


def one_line(finding: Finding) -> str:
    return f"{finding.summary} {finding.advice}".strip()


def links_to(licences: Iterable[Licence]) -> tuple[tuple[str, str], ...]:
    return tuple((licence.name, licence.url) for licence in licences)
