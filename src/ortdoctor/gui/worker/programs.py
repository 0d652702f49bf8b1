"""Running the user's program on the active pack."""

from __future__ import annotations

from pathlib import Path

from ortdoctor import words
from ortdoctor.gui.values import Fact, Result, Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.workflows.run import NeedsSetup
from ortdoctor.workflows.run_watched import run_watched


def run_program(line: Line, command: list[str], folder: str) -> Result:
    """An answer from the window stops the program."""
    try:
        ran = run_watched(command, Path(folder or Path.home()), line, line.answered)
    except NeedsSetup as need:
        verdict = Verdict(Tone.WARNING, "This program's Python needs a pack of its own", need.finding.summary)
        return Result(verdict, actions=need.finding.actions)
    if ran.failure:
        verdict = Verdict(Tone.BAD, "The program failed", f"It ended with {ran.failure}.")
    else:
        verdict = Verdict(Tone.NOTE, "You stopped the program" if ran.stopped else "The program has finished")
    facts = (
        Fact("Command", words.command(*ran.launch.command)),
        Fact("Pack", ran.launch.pack.id, ran.launch.note),
        Fact("Its output", str(ran.log)),
    )
    return Result(verdict, ran.findings, facts, output=ran.output)
