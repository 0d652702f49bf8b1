"""Running the user's program on the active pack."""

from __future__ import annotations

from pathlib import Path

from ortdoctor import words
from ortdoctor.facts.observation import Arrangement
from ortdoctor.findings import Severity
from ortdoctor.gui.values import Fact, Result, Tone, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.present import watch as present
from ortdoctor.workflows.run import NeedsSetup
from ortdoctor.workflows.run_logged import run_logged
from ortdoctor.workflows.watch import Account


def run_program(line: Line, command: list[str], folder: str, wanted: Arrangement) -> Result:
    """An answer from the window stops the program."""
    try:
        ran = run_logged(command, Path(folder or Path.home()), wanted, line, line.answered)
    except NeedsSetup as need:
        verdict = Verdict(Tone.WARNING, "This program's Python needs a pack of its own", need.finding.summary)
        return Result(verdict, actions=need.finding.actions)
    facts = (
        *(Fact("Runtime", runtime, ran.launch.note) for runtime in present.runtime_lines(ran.account)),
        Fact("Command", words.command(*ran.launch.command)),
        Fact("Its output", str(ran.log)),
    )
    findings = tuple(finding for finding in ran.account.findings if finding.severity is not Severity.INFO)
    return Result(_verdict(ran.account), findings, facts, output=ran.output)


def _verdict(account: Account) -> Verdict:
    outside, headline = account.observation.outside, present.headline(account)
    places = [f"{name}: {place}" for name, place in present.use_lines(account)]
    if outside.stopped:
        return Verdict(Tone.NOTE, "You stopped the program", "\n".join([headline, *places]))
    if outside.status:
        return Verdict(Tone.BAD, "The program failed", "\n".join([present.ending(account) or "", *places]))
    tone = {True: Tone.GOOD, False: Tone.WARNING, None: Tone.NOTE}[account.on_gpu]
    return Verdict(tone, headline.rstrip("."), "\n".join(filter(None, [present.ending(account), *places])))
