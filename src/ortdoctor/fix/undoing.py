"""Decides whether a fix can be taken back without harming what the user has installed since."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from packaging.utils import canonicalize_name

from ortdoctor import words
from ortdoctor.errors import FindingError
from ortdoctor.facts.requirements import Pins
from ortdoctor.facts.target import Distribution, Target
from ortdoctor.findings import Cause, Finding, error, info, warning
from ortdoctor.fix.journal import FOLDER, Journal
from ortdoctor.fix.locations import recorded_paths

_MOST_NAMED = 5


class Spared(NamedTuple):
    """What an undo leaves as it is, and the notes that say so."""

    packages: set[str]  # Added by the fix, and needed by a later package.
    paths: set[str]  # As the journal names them.
    notes: list[Finding]


def displaced_note(root: Path, paths: Sequence[Path]) -> Iterator[Finding]:
    """Names the files that had to make way, and that no installer could bring back."""
    if paths:
        summary = "Files that belong to no package were in the way, and have been set aside."
        remedy = f"They are kept in {root / FOLDER}, and undoing the fix puts them back."
        yield info(Cause.HARMLESS, summary, *_some(paths), remedy=remedy)


def _some(paths: Sequence[Path]) -> list[str]:
    return words.first_few(map(str, paths), _MOST_NAMED)


def what_to_spare(target: Target, journal: Journal) -> Spared:
    """Raises FindingError if the undo would overwrite a newer file, or break a later package's requirement."""
    changed = journal.changed_since()
    if target.app and journal.record.finished:
        return _rebuilt(journal, {entry.path for entry in changed})
    # An interrupted fix leaves a broken environment, which its user may well have repaired with pip.
    repaired = {} if journal.record.finished else _owners(target, journal.root, {entry.path for entry in changed})
    paths = set[str]().union(*repaired.values(), _earlier_records(journal, list(repaired)))
    if changed := [entry for entry in changed if entry.path not in paths]:
        owners = list(dict.fromkeys(entry.package for entry in changed if entry.package and journal.record.finished))
        what = f"Uninstall {words.listing(owners)}" if owners else "Move them away"
        summary = "Files have been installed or changed since the fix, and undoing it would destroy them."
        raise _refusal(summary, _some([journal.root / entry.path for entry in changed]), what)
    keep = _needed_since(target, journal, {package.name for package in repaired})
    notes = [
        info(
            Cause.HARMLESS, f"{package.name} {package.version} stays, because it was installed after the interruption."
        )
        for package in repaired
    ]
    notes += [
        warning(Cause.PACKAGE_CONFLICT, f"{name} stays, because a package installed after the fix needs it.", reason)
        for name, reason in keep.items()
    ]
    return Spared(set(keep), paths, notes)


def _rebuilt(journal: Journal, changed: set[str]) -> Spared:
    """A build or an update of an app writes files anew, and those are then its own again."""
    summary = "Files that were built or installed after the fix stay as they are."
    paths = [journal.root / name for name in sorted(changed)]
    # Nothing is put back into an output that has been deleted whole.
    gone = {
        entry.path for entry in journal.record.entries if entry.new and not (journal.root / entry.path).parent.exists()
    }
    return Spared(set(), changed | gone, [info(Cause.HARMLESS, summary, *_some(paths))] if changed else [])


def _owners(target: Target, root: Path, changed: set[str]) -> dict[Distribution, set[str]]:
    """The distributions that list any of these files, each with all of its files that are there."""
    owners = {}
    for package in target.distributions if changed else ():
        paths = (*recorded_paths(package), package.folder / "RECORD")
        names = {path.relative_to(root).as_posix() for path in paths if path.is_relative_to(root)}
        if not names.isdisjoint(changed):
            owners[package] = {name for name in names if os.path.lexists(root / name)}
    return owners


def _earlier_records(journal: Journal, repaired: Sequence[Distribution]) -> Iterator[str]:
    """The .dist-info that the fix set aside for these distributions. With it they would be installed twice."""
    names = {package.name for package in repaired}
    for path in (*(entry.path for entry in journal.record.entries if entry.old), *journal.record.emptied):
        folders = (part for part in PurePosixPath(path).parts if part.endswith(".dist-info"))
        if any(canonicalize_name(folder.partition("-")[0]) in names for folder in folders):
            yield path


def _needed_since(target: Target, journal: Journal, repaired: set[str]) -> dict[str, str]:
    """The packages that the fix added and a later package needs, each with the reason."""
    record = journal.record
    ours = {entry.package for entry in record.entries if entry.package} - repaired
    later = {
        package.name for package in target.distributions if record.packages.get(package.name) != package.version
    } - ours
    askers = sorted(later | repaired)
    pins, keep = Pins(target).all if askers else [], dict[str, str]()
    for asker in askers:
        for pin in pins:
            if pin.by != asker or pin.name not in ours or pin.name in keep:
                continue
            if pin.name not in record.packages:
                keep[pin.name] = str(pin)
                askers.append(pin.name)
            elif asker in later - repaired and not pin.allows(record.packages[pin.name]):
                summary = f"{asker} has been installed since the fix, and undoing it would break that."
                evidence = [f"{pin}, and {record.packages[pin.name]} would come back"]
                raise _refusal(summary, evidence, f"Uninstall {asker}")
    return keep


def _refusal(summary: str, evidence: list[str], what: str) -> FindingError:
    remedy = f"Nothing was changed. {what}, then undo again."
    return FindingError(error(Cause.PACKAGE_CONFLICT, summary, *evidence, remedy=remedy))
