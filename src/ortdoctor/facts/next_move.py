"""The one thing to do next for a remembered app."""

from __future__ import annotations

from enum import Enum, auto

from ortdoctor.actions import Command
from ortdoctor.facts.apps import AppState, KnownApp


class NextMove(Enum):
    """What an app's main button does."""

    START = auto()
    FIX = auto()
    MOVE = auto()
    PREFER_GPU = auto()  # A move that also overrules what the app asks for.
    LOCATE = auto()


def next_move(app: KnownApp) -> NextMove:
    condition = app.condition
    if condition.state is AppState.MISSING:
        return NextMove.LOCATE
    cure = condition.cure
    if condition.state is AppState.ON_CPU:  # A run does not always tell what would help.
        cure = cure or app.prospects.cure
    if cure is None:
        return NextMove.START
    if cure.prefer_gpu or (condition.by_choice and not app.app_kind):
        return NextMove.PREFER_GPU
    return NextMove.MOVE if cure.command is Command.FIX_GPU else NextMove.FIX
