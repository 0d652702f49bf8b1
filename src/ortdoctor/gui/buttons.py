"""What a finding's action becomes in the window: a button, which each screen offers for what it can do exactly."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ortdoctor.actions import Action, Command
from ortdoctor.gui.phrases import say

_LABELS = {
    Command.SETUP: say("Set up"),
    Command.VALIDATE: say("Retry validation"),
    Command.PLAN: say("See what suits this computer"),
    Command.RUN: say("Start again"),
    Command.WATCH: say("Start again"),
    Command.CHECK: say("Check the app"),
    Command.FIX: say("Fix"),
    Command.FIX_GPU: say("Move to GPU"),
    Command.UNDO: say("Undo the fix"),
    Command.REPORT: say("Copy report"),
    Command.MODEL_CHECK: say("Check the model"),
    Command.MODEL_REPAIR: say("Repair"),
    Command.MODEL_RUN: say("Try on my GPU"),
    Command.MODEL_TUNE: say("Find the fastest"),
    Command.PACKS_LIST: say("Packs"),
    Command.PACKS_USE: say("Use"),
    Command.PACKS_VERIFY: say("Verify files"),
    Command.PACKS_IMPORT: say("Import…"),
    Command.APPS_SCAN: say("Find my apps"),
    Command.APPS_REMOVE: say("Forget"),
    Command.SET_INDEX: say("Index and proxy…"),
    Command.SET_PROXY: say("Index and proxy…"),
    Command.RESET_NETWORK: say("Reset index and proxy"),
    Command.SET_FOLDER: say("Choose another drive…"),
    Command.DISCARD_FOLDER: say("Start afresh…"),
}
# The commands that put a fault right, and what a card says of one when its finding has no advice.
CURES = {
    Command.FIX: say("We can fix this. You see the plan first, and can undo it."),
    Command.FIX_GPU: say("We can move it to your GPU. You see the plan first, and can undo it."),
    Command.MODEL_REPAIR: say("We can save a repaired copy, and verify it."),
    Command.SETUP: say("Set-up can put this right. You see what it would download first."),
}


class ActionButton(NamedTuple):
    text: str
    press: Callable[[], object] | None  # None where the screen has this very button already.


Buttons = Callable[[Action], ActionButton | None]  # None for an action that the screen cannot perform.


def no_buttons(action: Action) -> None:
    return None


def label(action: Action, pack_title: str | None = None) -> str:
    if action.command is Command.FIX and action.prefer_gpu:
        return _LABELS[Command.FIX_GPU]
    text = _LABELS[action.command]
    if name := pack_title or action.pack:
        own = {Command.SETUP: say("Set up {name}", name=name), Command.PACKS_USE: say("Use {name}", name=name)}
        text = own.get(action.command) or say("{action} with {name}", action=text, name=name)
    if action.python:
        text = say("{action} for that Python", action=text)
    if action.gpu:
        text = say("{action} on that GPU", action=text)
    if action.prefer_gpu and action.command is not Command.FIX_GPU:
        text = say("{action} on the GPU", action=text)
    if action.timeout:
        text = say("{action} with more time", action=text)
    if action.fallback:
        text = say("{action} with the CPU in reserve", action=text)
    return say("{action} with its own libraries", action=text) if action.isolated else text


def each_cure_once(buttons: Buttons) -> Buttons:
    """For one screenful of cards. Faults that one plan mends share the first one's button."""
    given: set[tuple[str, ...]] = set()

    def button_for(action: Action) -> ActionButton | None:
        offered, arguments = buttons(action), tuple(action.arguments)
        if offered and arguments in given:
            return offered._replace(press=None)
        if action.command in CURES:
            given.add(arguments)
        return offered

    return button_for


def settings_of(action: Action) -> dict[str, object]:
    """Its options, as fields of `workflows.context.Options`."""
    given = {name: getattr(action, name) for name in ("pack", "python", "gpu", "isolated", "timeout")}
    return {name: value for name, value in given.items() if value}
