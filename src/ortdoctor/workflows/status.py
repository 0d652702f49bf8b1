"""The `status` command: what the store has recorded, the apps, and the environment that is active.

It starts no process, so that it answers at once even where a driver is slow or hangs. `workflows/readiness.py` is the
thorough one, which surveys the computer and looks at every file of the pack.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ortdoctor import folders, words
from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError
from ortdoctor.facts.apps import KnownApp
from ortdoctor.findings import Cause, Finding, Severity, info, warning
from ortdoctor.machine.pythons import active_environment
from ortdoctor.platforms import unserved
from ortdoctor.proof.recorded import RecordedProof, recorded_proofs
from ortdoctor.runtime.faults import model_faults
from ortdoctor.runtime.lookup import proven_pack, require_files
from ortdoctor.standalone.installed import InstalledPack, proven_keys, python_key
from ortdoctor.workflows.apps import AppsResult, list_apps


class ActivePack(NamedTuple):
    python: str  # Its `python_key`.
    pack: InstalledPack
    proof: RecordedProof | None  # The latest, if that passed.
    changed: tuple[str, ...]  # The libraries of that proof which have been replaced or deleted since.

    @property
    def device(self) -> str | None:
        return self.proof.device_name(self.pack.gpu) if self.proof else None


@dataclass(frozen=True)
class Status:
    active: tuple[ActivePack, ...]  # One for each Python that has one.
    apps: tuple[KnownApp, ...]
    environment: Path | None
    findings: tuple[Finding, ...]

    @property
    def own(self) -> ActivePack | None:
        """That of the Python which ortdoctor runs on."""
        return next((active for active in self.active if active.python == python_key()), None)

    @property
    def environment_app(self) -> KnownApp | None:
        """The one whose ORT is in that environment. Conda's base holds other environments, further down."""
        place = self.environment and Path(os.path.realpath(self.environment))
        return next((app for app in self.apps if place in app.runtime.parents[:3]), None)


def status() -> Status:
    """A store or a list of apps that cannot be read is a finding, and the rest is told all the same."""
    if refusal := unserved():
        return Status((), (), None, (refusal,))
    try:
        active, findings = _from_the_store(folders.home())
    except FindingError as failure:
        active, findings = [], [failure.finding]
    try:
        listed = list_apps()
    except FindingError as failure:
        listed = AppsResult((), (failure.finding,))
    return Status(tuple(active), listed.apps, active_environment(), (*findings, *listed.findings))


def _from_the_store(home: Path) -> tuple[list[ActivePack], list[Finding]]:
    packs = {python_key(): proven_pack()}
    packs |= {key: proven_pack(key=key) for key in proven_keys(str(home))}
    try:
        records, damage = recorded_proofs(home), None
    except FindingError as failure:
        records, damage = [], failure.finding
    by_folder = {record.folder: record for record in records}
    active = [_active(key, pack, by_folder.get(os.path.basename(pack.folder))) for key, pack in packs.items() if pack]
    latest = {(record.pack, record.abi): record for record in records}.values()
    packs_folder = folders.packs_home() / "packs"
    installed = [record for record in latest if os.path.isdir(packs_folder / record.folder)]
    findings = [finding for record in installed for finding in _recorded(record)]
    findings += model_faults(home, {record.folder for record in installed})
    findings += filter(None, (damage, *(_doubt(own) for own in active if own.python == python_key())))
    if not active:
        findings.append(info(Cause.NOT_SET_UP, "No pack is set up.", action=Action(Command.SETUP)))
    return active, findings


def _active(key: str, pack: InstalledPack, proof: RecordedProof | None) -> ActivePack:
    if proof is None or not proof.passed:
        return ActivePack(key, pack, None, ())
    outside = (path for path in proof.libraries if proof.folder not in path)  # The pack's own move with the store.
    return ActivePack(key, pack, proof, tuple(path for path in outside if _is_newer(path, proof)))


def _is_newer(path: str, proof: RecordedProof) -> bool:
    try:
        return os.stat(path).st_mtime > proof.time
    except (OSError, ValueError):
        return True


def _doubt(active: ActivePack) -> Finding | None:
    try:
        require_files(active.pack)
    except FindingError as failure:
        return failure.finding
    if active.proof and not active.changed:
        return None
    summary = f"A driver or a library has changed since the {active.pack.id} pack was proven."
    if active.proof is None:
        summary = f"There is no record of the {active.pack.id} pack's proof."
    return warning(Cause.NOT_CHECKED, summary, *active.changed[:3], action=Action(Command.VALIDATE))


def _recorded(record: RecordedProof) -> Iterator[Finding]:
    outcome = "passed" if record.passed else "failed"
    for finding in record.findings:
        source = f"recorded when the {record.pack} pack {outcome} its proof, on {words.moment(record.time)}"
        yield finding.at_most(Severity.WARNING).with_evidence(source)
