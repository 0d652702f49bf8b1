"""An app's state in plain words, and its one main button."""

from __future__ import annotations

import os

from ortdoctor.errors import FindingError
from ortdoctor.facts.apps import AppState, Basis, KnownApp
from ortdoctor.facts.next_move import NextMove, next_move
from ortdoctor.findings import Cause
from ortdoctor.gui.app_values import AppListing, AppRow
from ortdoctor.gui.headlines import in_plain_words
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.values import Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.gui.worker.plainly import when
from ortdoctor.workflows.my_apps import kept_apps

_SEE_WHERE = say("Start it here to see where it runs.")
_BADLY_INSTALLED = say("Its installed parts do not fit together.")
_OF_AN_APP = {
    Cause.PACKAGE_CONFLICT: _BADLY_INSTALLED,
    Cause.PYTHON_ABI: _BADLY_INSTALLED,
    Cause.LIBRARY_MISSING: say("It cannot find a file that it needs."),
    Cause.PLATFORM_UNSUPPORTED: say("It was made for another kind of computer."),
    Cause.GPU_NOT_USED: "",
}


def listing(line: Line) -> AppListing:
    try:
        kept = kept_apps(line)
    except FindingError as failure:
        return AppListing(findings=(failure.finding,))
    rows = (row_of(app, can_undo=app.path in kept.undoable) for app in kept.apps)
    return AppListing(tuple(rows), kept.findings, kept.never_filled)


def row_of(app: KnownApp, *, can_undo: bool = False) -> AppRow:
    condition, move = app.condition, next_move(app)
    verdict = _verdict(app, move)
    if move is not NextMove.START and any(map(os.path.exists, app.prospects.downloads)):
        broken_off = say("Its download was not finished, and will carry on from where it stopped.")
        verdict = verdict._replace(text=joined(verdict.text, broken_off))
    refused, has_run = app.prospects.refusal is not None, condition.basis is not Basis.FILES
    return AppRow(app.name, str(app.path), verdict, condition.reason, move, can_undo, refused, has_run)


def _verdict(app: KnownApp, move: NextMove) -> Verdict:
    condition = app.condition
    moment = when(condition.time) if condition.time else ""
    match condition.state:
        case AppState.ON_GPU:
            return Verdict(Tone.GOOD, say("Seen on the GPU"), moment and say("It ran there {when}.", when=moment))
        case AppState.CAN_USE_GPU if condition.cause:
            text = say("It passed a test there, but something in the app may keep it on the CPU.")
            return Verdict(Tone.WARNING, say("Can use the GPU"), text)
        case AppState.CAN_USE_GPU:
            passed = moment and say("It passed a test there {when}.", when=moment)
            return Verdict(Tone.NOTE, say("Can use the GPU"), joined(passed, _SEE_WHERE))
        case AppState.ON_CPU if not app.prospects.has_gpu:
            return Verdict(Tone.IDLE, say("On the CPU"), say("No GPU was found in this computer."))
        case AppState.ON_CPU:
            hopeless = _why_it_stays(app) if move is NextMove.START else ""
            why = "" if hopeless and app.prospects.cpu_build else _why_on_the_cpu(app)
            return Verdict(Tone.WARNING, say("On the CPU"), joined(why, hopeless))
        case AppState.BROKEN:
            hopeless = say("A fix cannot mend this. Details says what can.") if move is NextMove.START else ""
            return Verdict(Tone.BAD, say("Broken"), joined(_sentence(condition.cause), hopeless))
        case AppState.MISSING if os.path.lexists(app.path):
            return Verdict(Tone.IDLE, say("Moved or deleted"), say("Its folder is there, but the app is not in it."))
        case AppState.MISSING:
            return Verdict(Tone.IDLE, say("Moved or deleted"), say("It is no longer at this place."))
    return Verdict(Tone.WAITING, say("Not known yet"), _sentence(condition.cause) or _SEE_WHERE)


def _why_on_the_cpu(app: KnownApp) -> str:
    if app.prospects.cpu_build:
        return say("It was installed without GPU support.")
    if app.condition.by_choice:
        return say("It does not ask for the GPU.")
    if app.condition.basis is Basis.WATCH:
        return joined(say("It tried the GPU, and could not use it."), _sentence(app.condition.cause))
    return _sentence(app.condition.cause) or say("Something in the app keeps it off the GPU.")


def _why_it_stays(app: KnownApp) -> str:
    prospects = app.prospects
    if app.condition.by_choice and not prospects.cpu_build:
        return say("Look for a GPU setting in the app itself.")
    if reason := _sentence(prospects.obstacle):
        return joined(say("It cannot be moved to the GPU yet."), reason)
    if reason := _sentence(prospects.refusal.cause if prospects.refusal else None):
        return joined(say("It failed its test on the GPU, so it was left as it was."), reason)
    if prospects.refusal and not app.app_kind:
        return say("It cannot be moved: no GPU support suits both this app and this computer.")
    if prospects.refusal or prospects.cpu_build:
        return say("It cannot be moved from here, because of how it was made or installed. Details says more.")
    return ""


def _sentence(cause: Cause | None) -> str:
    if cause in _OF_AN_APP:
        return _OF_AN_APP[cause]
    return in_plain_words(cause)
