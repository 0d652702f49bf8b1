"""What a fix would do, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ortdoctor.facts.pack import Archive, Licence, Plugin, download_size
from ortdoctor.facts.target import Distribution, Wrapper
from ortdoctor.findings import Finding
from ortdoctor.providers import CPU
from ortdoctor.providers.fix_rules import Aim, FixRules


@dataclass(frozen=True)
class Route:
    """The provider that the start-up file is to know, and any ONNX Runtime that it is to serve."""

    provider: str
    version: str
    overlay: tuple[Archive, ...] = ()  # Wheels that are imported ahead of the installed packages.
    pinned: Distribution | None = None  # An installed ONNX Runtime that is to be the overlay, as it is now.
    plugin: Plugin | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    device: str | None = None

    @property
    def has_overlay(self) -> bool:
        return bool(self.overlay or self.pinned)


class WrapperChange(NamedTuple):
    """The start-up file is to act on the wrapper's import."""

    wrapper: Wrapper
    wheel: Archive | None = None  # To be imported in its place.
    stand_in: bool = False  # It is to get the environment's ONNX Runtime in place of its own.


@dataclass(frozen=True)
class FixWork:
    """The changes behind a plan's steps."""

    rules: FixRules = CPU.fixes  # Those of the provider that the target will have.
    removed: tuple[Distribution, ...] = ()
    wheels: tuple[Archive, ...] = ()  # Installed as distributions.
    unpacked: tuple[Archive, ...] = ()  # Only their libraries are taken.
    restored: Mapping[Path, Path | bytes] = field(default_factory=dict, repr=False)  # Files that are put back.
    libraries: tuple[Path, ...] = ()  # Those at hand, which the hook loads or which are copied to the app.
    hook: bool = False
    switch_on: bool = False  # Only the line that starts an earlier fix's hook is written.
    runtime: Archive | None = None  # The one of the `wheels` that is ONNX Runtime.
    route: Route | None = None  # With none, an earlier fix's stays.
    steers: Aim = Aim.MEND  # Which sessions are sent to its provider: none, those that ask for a GPU, or all.
    import_site: bool = False  # A line for an embedded Python's `._pth`.
    beside: tuple[Path, ...] = ()  # The folders of an app that get the libraries.
    redirected: Path | None = None  # The library that has to load them for the provider.
    wrappers: tuple[WrapperChange, ...] = ()

    @property
    def from_store(self) -> tuple[Archive, ...]:
        """The archives whose files are linked from the store, which fetches them if it lacks them."""
        wheels = filter(None, [self.runtime, *(change.wheel for change in self.wrappers)])
        return (*wheels, *(self.route.overlay if self.route else ()), *self.unpacked)

    @property
    def not_from_store(self) -> tuple[Archive, ...]:
        """The wheels that are installed straight from their downloads, since the store keeps only a part of each."""
        return tuple(wheel for wheel in self.wheels if wheel != self.runtime)


@dataclass(frozen=True)
class FixPlan:
    """With no `steps` there is nothing that a fix can do.

    `findings` are the faults as they stand. `notes` are what the user should know of this plan, and what it leaves to
    them. `archives` are the downloads; `licences` have to be accepted for them.
    """

    target: Path
    steps: tuple[str, ...] = ()
    archives: tuple[Archive, ...] = ()
    licences: tuple[Licence, ...] = ()
    disk_bytes: int = 0
    findings: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()
    work: FixWork = FixWork()

    @property
    def download_bytes(self) -> int:
        return download_size(self.archives)
