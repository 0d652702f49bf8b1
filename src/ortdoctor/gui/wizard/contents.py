"""What the first page and the last page say."""

from __future__ import annotations

from ortdoctor.gui.buttons import Buttons
from ortdoctor.gui.cards import cards
from ortdoctor.gui.meters import Stages
from ortdoctor.gui.parts import Banner, Item, Text, column, fact_table, frame, row
from ortdoctor.gui.values import Advice, Outcome, Tone

_AHEAD = (
    "You see what we recommend, and how large it is, before anything is downloaded.",
    "It goes into a folder of your own. It needs no administrator, and changes no driver or setting.",
    "We run a test model on it, and call it ready only if the answers are right.",
)


def found(advice: Advice, buttons: Buttons) -> list[Item]:
    steps = (
        row(Text(f"{number}.", "muted", wrap=False), Text(text, "muted"), grow=1)
        for number, text in enumerate(_AHEAD, 1)
    )
    return [
        Banner(advice.verdict, large=True, framed=False),
        frame(fact_table(advice.facts), margin=18),
        cards(advice.findings, buttons, unfolded=1, lead=False) if advice.findings else 4,
        column(Text("What happens next", "strong"), *steps, gap=7),
    ]


def ending(outcome: Outcome, buttons: Buttons) -> list[Item]:
    items: list[Item] = [Banner(outcome.verdict, large=True)]
    if outcome.findings:
        items.append(cards(outcome.findings, buttons, unfolded=1, lead=False))
    if outcome.stage:
        items.append(stages := Stages(gap=6))
        stages.reach(outcome.stage, Tone.GOOD if outcome.succeeded else Tone.BAD)
    if outcome.facts:
        items.append(frame(fact_table(outcome.facts), margin=18))
    return items
