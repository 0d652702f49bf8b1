"""Finds the root cause where a watched program could not have its provider, or failed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.watched.inquiry import Inquiry
from ortdoctor.diagnosis.watched.uses import RuntimeUse, checked, has_loaded_provider, target_of
from ortdoctor.facts.processes import SoughtLibrary
from ortdoctor.findings import Cause, Component, Finding, error
from ortdoctor.platforms import this_platform
from ortdoctor.providers import component_of, provider_named

_FOLDERS_SHOWN = 4
_ON_AN_APP = (Command.CHECK, Command.FIX, Command.FIX_GPU)
_VALIDATE = Action(Command.VALIDATE, purpose="To test the pack")


def root_cause(inquiry: Inquiry, use: RuntimeUse, sought: Sequence[SoughtLibrary], said: str = "") -> Finding | None:
    """By what the loader missed, what the files and the driver show, what ORT `said`, and what was printed."""
    check = checked(inquiry, use)
    faults = list(check.faults)
    if use.process and has_loaded_provider(use.process) and not sought:  # Measured, it had its libraries.
        faults = [fault for fault in faults if fault.cause is not Cause.LIBRARY_MISSING]
    seen = [_in_vain(library) for library in sought]
    if fatal := use.process and use.process.crash and use.process.crash.seeking:
        # What it died for want of comes before whatever else is wrong with the computer.
        faults.sort(key=lambda fault: not any(fatal.lower() in line.lower() for line in fault.evidence))
    for library in sought:
        if library.name.lower() not in check.unloadable and component_of(library.name) != Component.DRIVER:
            return missing_library(inquiry, use, library)
    if faults:
        return faults[0].with_evidence(*seen)
    return from_messages(inquiry, use, said)


def from_messages(inquiry: Inquiry, use: RuntimeUse | None, said: str = "") -> Finding | None:
    told = [*(inquiry.said(said) if said else ()), *inquiry.printed]
    finding = next((finding for finding in told if finding.cause is not Cause.PROCESS_CRASH), None)
    if finding is None or use is None:
        return finding
    if use.provider:
        loaded = use.process.libraries if use.process else ()
        finding = provider_named(use.provider).packs.measured(finding, inquiry.survey, loaded)
    model = use.session.path if use.session else None
    if use.pack and use.session and (use.session.gpu_provider or use.session.refused) and _sends_to_setup(finding):
        # The pack is proven on this GPU, so set-up would change nothing. It is this model that the GPU cannot run.
        action = Action(Command.MODEL_RUN, model, purpose="To try the model alone")
        return finding.advising("Keep this model on the CPU, or export it anew.", *([action] if model else []))
    return aimed(finding, target_of(inquiry, use), model)


def _sends_to_setup(finding: Finding) -> bool:
    return any(action.command is Command.SETUP and not action.pack for action in finding.actions)


def aimed(finding: Finding, target: str | None, model: str | None) -> Finding:
    """A log cannot say which folder or model its commands are to be run on. We know."""
    targets = dict.fromkeys(_ON_AN_APP, target)
    targets |= dict.fromkeys((Command.MODEL_CHECK, Command.MODEL_REPAIR, Command.MODEL_RUN), model)
    actions = [replace(action, target=action.target or targets.get(action.command)) for action in finding.actions]
    if target is None:
        actions = [_VALIDATE if action.command in _ON_AN_APP else action for action in actions]
    return finding.advising(finding.advice, *dict.fromkeys(actions))


def missing_library(inquiry: Inquiry, use: RuntimeUse | None, library: SoughtLibrary) -> Finding:
    platform, asker = this_platform(), os.path.basename(library.wanted_by or "")
    summary = f"{library.name} cannot be found" + (f", and {asker} needs it." if asker else ".")
    place = "beside the program" if platform.searches_beside_program else f"in a folder on {platform.search_variable}"
    evidence = [_in_vain(library)]
    if library.searched:
        more = ["others"] if len(library.searched) > _FOLDERS_SHOWN else []
        evidence.append(f"it looked in {words.listing([*library.searched[:_FOLDERS_SHOWN], *more])}")
    finding = error(Cause.LIBRARY_MISSING, summary, *evidence, component=component_of(library.name))
    if use and inquiry.is_from_a_pack(library.for_library or library.wanted_by):
        return finding.advising("", _VALIDATE)
    return finding.advising(f"Get {library.name} from the maker of what needs it, and put it {place}.")


def quoted(message: str) -> str:
    from ortdoctor.diagnosis.helpers import quote  # It brings the rules of `explain` with it.

    return quote(message)


def _in_vain(library: SoughtLibrary) -> str:
    asker = os.path.basename(library.wanted_by or "") or "the program"
    return f"{asker} sought {library.name} in vain"
