"""Accounts for what a watched program did, for `watch`, `run` and the window."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.diagnosis.watched import Account, RuntimeUse, Whereabouts, account_for
from ortdoctor.diagnosis.watched.deaths import deaths_in
from ortdoctor.diagnosis.watched.inquiry import Inquiry, load_rules
from ortdoctor.diagnosis.watched.reasons import has_cpu_build
from ortdoctor.facts.observation import Observation
from ortdoctor.findings import Cause, info
from ortdoctor.observation.captures import save_captures
from ortdoctor.observation.records import Records
from ortdoctor.workflows.app_runs import note_run

__all__ = ["Account", "RuntimeUse", "Whereabouts", "has_cpu_build", "load_rules", "settle"]


def settle(seen: Observation, records: Records) -> Account:
    """Reads the records of a program that has ended, saves its captures, and notes its run in the list of apps."""
    try:
        account = account_for(_with_captures(replace(seen, pythons=records.pythons()), records))
        note_run(account)
        return account
    except (Exception, KeyboardInterrupt) as failure:  # noqa: BLE001 - the program's status must still pass
        summary = "What the program did could not be worked out."
        return Account(seen, findings=(info(Cause.NOT_CHECKED, summary, repr(failure)),), whole=False)


def _with_captures(seen: Observation, records: Records) -> Observation:
    folder = seen.arrangement.capture
    if folder is None:
        return seen
    dead = {death.python.pid for death in deaths_in(Inquiry(seen)) if death.python and death.python.pid}
    try:
        return replace(seen, captures=save_captures(records.folder, folder, dead))
    except OSError as failure:
        lost = f"The captured inputs could not be saved in {folder}: {failure.strerror}."
        return replace(seen, outside=replace(seen.outside, blind_spots=(*seen.outside.blind_spots, lost)))
