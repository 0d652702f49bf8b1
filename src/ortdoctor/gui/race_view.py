"""The trials of a race as a bar chart, with the offer to use the winner."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QLayout

from ortdoctor.gui.parts import Banner, Bar, Evidence, Fold, Item, Text, button, column, frame, grid, row, tr
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.values import RaceResult, TrialBar

_STEPS, _LEAST = 1000, 12  # The shortest bar can still be seen.


def race_card(result: RaceResult, choose: Callable[[bool], object]) -> QFrame:
    items: list[Item] = [Banner(result.verdict, framed=False)]
    if result.bars:
        items += [Text(say("The time for one run. Shorter is better."), "small"), _chart(result.bars)]
    if result.stored:
        items += [4, _offer(result, choose)]
    if result.code:
        title = say("For your own code")
        items.append(Fold(title, lambda: Evidence(result.code, title)))
    return frame(column(*items))


def _chart(bars: Sequence[TrialBar]) -> QGridLayout:
    """Every bar has its figure and its remark in words, so nothing is told by length or colour alone."""
    chart = grid(across=14, down=7, grow=1)
    for number, trial in enumerate(bars):
        role = "strong" if trial.best else "muted" if trial.share is None else ""
        chart.addWidget(Text(trial.label, role, wrap=False), number, 0)
        if trial.share is None:
            chart.addWidget(Text(say("Does not count: {reason}", reason=trial.remark), "muted"), number, 1, 1, 3)
            continue
        bar = Bar(joined(trial.label, trial.time, trial.remark, between=", "))
        bar.setProperty("role", "best" if trial.best else "trial")
        bar.setAccessibleDescription(tr(say("The time for one run. Shorter is better.")))
        bar.show_share(max(round(trial.share * _STEPS), _LEAST), _STEPS)
        chart.addWidget(bar, number, 1)
        chart.addWidget(Text(trial.time, role, wrap=False), number, 2, Qt.AlignmentFlag.AlignRight)
        chart.addWidget(Text(trial.remark, "tag" if trial.best else "small", wrap=False), number, 3)
    return chart


def _offer(result: RaceResult, choose: Callable[[bool], object]) -> QLayout:
    if result.chosen:
        title, switch = say("Your apps use the best set-up"), button(say("Stop using it"), lambda: choose(False))
    else:
        title, switch = say("Use it in your apps"), button(say("Use the best"), lambda: choose(True), "primary")
    what = say("It is for Python apps that you start from this window, when they load this very model.")
    text = joined(what, result.reach, say("No app is changed."))
    return row(column(Text(title, "strong"), Text(text, "muted"), gap=2), switch, gap=16, grow=0)
