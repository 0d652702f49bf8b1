"""Decides whether a fix can be taken back without harming what the user has installed since."""

from __future__ import annotations

from ortdoctor import words
from ortdoctor.errors import FindingError
from ortdoctor.findings import Cause, error
from ortdoctor.host.target.facts import Target
from ortdoctor.mending.journal import Journal
from ortdoctor.mending.pins import Pins

_MOST_NAMED = 5


def packages_to_keep(target: Target, journal: Journal) -> dict[str, str]:
    """Those that the fix added and a later package needs, each with the reason.

    Raises FindingError if the undo would overwrite a newer file, or break a later package's requirement.
    """
    record = journal.record
    if changed := journal.changed_since():
        owners = list(dict.fromkeys(entry.package for entry in changed if entry.package))
        what = f"Uninstall {words.listing(owners)}" if owners else "Move them away"
        evidence = [str(journal.root / entry.path) for entry in changed[:_MOST_NAMED]]
        evidence += [f"and {len(changed) - _MOST_NAMED} more"] * (len(changed) > _MOST_NAMED)
        summary = "Files have been installed or changed since the fix, and undoing it would destroy them."
        raise _refusal(summary, evidence, what)

    ours = {entry.package for entry in record.entries if entry.package}
    later = {one.name for one in target.distributions if record.packages.get(one.name) != one.version} - ours
    pins, keep, askers = Pins(target).all if later else [], dict[str, str](), list(later)
    for asker in askers:
        for pin in pins:
            if pin.by != asker or pin.name not in ours or pin.name in keep:
                continue
            if pin.name not in record.packages:
                keep[pin.name] = str(pin)
                askers.append(pin.name)
            elif asker in later and not pin.allows(record.packages[pin.name]):
                summary = f"{asker} has been installed since the fix, and undoing it would break that."
                evidence = [f"{pin}, and {record.packages[pin.name]} would come back"]
                raise _refusal(summary, evidence, f"Uninstall {asker}")
    return keep


def _refusal(summary: str, evidence: list[str], what: str) -> FindingError:
    remedy = f"Nothing was changed. {what}, then undo again."
    return FindingError(error(Cause.PACKAGE_CONFLICT, summary, *evidence, remedy=remedy))
