"""What the worker hands to the views: plain values that need none of the engine's imports."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ortdoctor.gui.phrases import as_a_whole
from ortdoctor.present.links import ChainLink as ChainLink
from ortdoctor.present.links import LibraryRow as LibraryRow
from ortdoctor.present.links import Tone as Tone

if TYPE_CHECKING:
    from ortdoctor.actions import Action
    from ortdoctor.findings import Finding, Report

Settings = Mapping[str, Any]  # Fields of `workflows.context.Options`.


class Verdict(NamedTuple):
    state: Tone
    title: str
    text: str = ""


class JobFailure(NamedTuple):
    """Why a task has no result: a finding, or else a message, unless it was cancelled."""

    message: str = ""
    findings: tuple[Finding, ...] = ()
    cancelled: bool = False

    @property
    def text(self) -> str:
        """For a place that has no room for a card."""
        return as_a_whole(self.findings[0].summary) if self.findings else self.message

    def verdict(self, title: str) -> Verdict:
        return Verdict(Tone.BAD, title, self.message)


class Fact(NamedTuple):
    label: str
    value: str
    note: str = ""


class DownloadRow(NamedTuple):
    filename: str
    title: str
    size: int


class Offer(NamedTuple):
    """One pack as it would be set up here."""

    pack: str
    title: str
    why: str
    ort_version: str = ""
    downloads: tuple[DownloadRow, ...] = ()
    arrived: int = 0
    disk: int = 0
    borrowed: tuple[str, ...] = ()
    licences: tuple[tuple[str, str], ...] = ()  # Name and address.
    failed: str = ""  # The title of the pack that this one would stand in for.
    findings: tuple[Finding, ...] = ()
    on_cpu: bool = False
    fits: bool = True  # A pack that an app names is on offer even where it cannot work.

    @property
    def size(self) -> int:
        return sum(download.size for download in self.downloads)


class Advice(NamedTuple):
    verdict: Verdict
    facts: tuple[Fact, ...]
    findings: tuple[Finding, ...]
    offers: tuple[Offer, ...]  # The recommended one first.
    ruled_out: tuple[Fact, ...]
    blocked: bool = False  # Something stops the download, and the user has to see to it first.
    details: tuple[Fact, ...] = ()
    notes: tuple[Finding, ...] = ()  # They explain the choice, and ask nothing of the user.
    folder: str = ""  # Where the download would go.


class AppOutcome(NamedTuple):
    """How an app fared that was to be moved to the GPU."""

    path: str
    verdict: Verdict
    name: str
    can_start: bool
    findings: tuple[Finding, ...] = ()
    can_retry: bool = False


class Outcome(NamedTuple):
    """How set-up or a retry ended."""

    verdict: Verdict
    report: Report
    findings: tuple[Finding, ...]
    facts: tuple[Fact, ...] = ()
    succeeded: bool = False
    failed_pack: str | None = None  # Installed, so that a retry needs only a new proof.
    fallback: str | None = None  # The title of the pack that is active all the same.
    stage: str | None = None  # The last stage of the proof that the verdict speaks of.
    blocks_every_pack: bool = False  # A fault of the computer, which the CPU pack would meet too.
    on_gpu: bool = False
    apps: tuple[AppOutcome, ...] = ()


class PackRow(NamedTuple):
    pack: str
    title: str
    summary: str
    state: Tone
    status: str
    figures: str
    on_disk: bool
    usable: bool  # It is on disk for this Python.
    active: bool
    fits: bool


class ProofRow(NamedTuple):
    when: str
    title: str
    passed: bool
    result: str
    device: str
    facts: tuple[Fact, ...]
    findings: tuple[Finding, ...]


class Overview(NamedTuple):
    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    chain: tuple[ChainLink, ...] = ()
    caption: str = ""  # Whose chain it is.
    packs: tuple[PackRow, ...] = ()
    history: tuple[ProofRow, ...] = ()
    previous: str | None = None  # The title of the pack to roll back to.
    can_validate: bool = False
    wants_setup: bool = False
    stale: bool = False
    unfinished: str | None = None  # The pack whose download was broken off.


class Change(NamedTuple):
    overview: Overview
    message: str
    findings: tuple[Finding, ...]


class Result(NamedTuple):
    """What examining or changing an app, a log or a model came to."""

    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    facts: tuple[Fact, ...] = ()
    chain: tuple[ChainLink, ...] = ()
    subject: str = ""
    report: str = ""
    actions: tuple[Action, ...] = ()  # What can follow besides the findings' own, each with its target.
    can_race: bool = False  # Whether a model has run, so that its set-ups can be raced.


class TrialBar(NamedTuple):
    label: str
    share: float | None  # Of the longest bar. None for a trial that does not count.
    time: str
    remark: str
    best: bool


class RaceResult(NamedTuple):
    verdict: Verdict
    bars: tuple[TrialBar, ...] = ()
    findings: tuple[Finding, ...] = ()
    code: tuple[str, ...] = ()  # The winner, as the line to write in each language.
    stored: str | None = None  # Its name in the store.
    chosen: bool = False
    reach: str = ""  # Which apps can have the winner.


class PanelState(NamedTuple):
    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    on_gpu: bool = False
    can_validate: bool = False
    wants_setup: bool = False
    report: Report | None = None  # Of the retry that led to it.


class Question(NamedTuple):
    title: str
    text: str
    accept: str
    lines: tuple[str, ...] = ()
    licences: tuple[tuple[str, str], ...] = ()
    destroys: bool = False
    details: tuple[str, ...] = ()  # Technical lines, which are folded away.
    decline: str = ""  # In place of "Cancel".
