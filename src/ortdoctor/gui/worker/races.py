"""Racing the set-ups for a model, and choosing the winner for the user's apps."""

from __future__ import annotations

from ortdoctor.facts.tuning import ComputesOn, SetUp, Trial, Tuning
from ortdoctor.gui.phrases import as_a_whole, say
from ortdoctor.gui.values import RaceResult, Tone, TrialBar, Verdict
from ortdoctor.gui.worker.line import Line
from ortdoctor.present import tuning as present
from ortdoctor.providers import provider_named
from ortdoctor.words import time_taken
from ortdoctor.workflows.model_tune import choose_for_apps, tune_model


def race(line: Line, path: str, inputs: str | None, python: str | None) -> RaceResult:
    return result_of(tune_model(path, inputs=inputs, python=python, progress=line))


def result_of(tuning: Tuning) -> RaceResult:
    tone = Tone.GOOD if tuning.best else Tone.WARNING
    verdict = Verdict(tone, as_a_whole(present.headline(tuning)), present.explanation(tuning))
    longest = max((trial.seconds or 0 for trial in tuning.trials if trial.right), default=0)
    result = RaceResult(verdict, tuple(_bar(trial, tuning, longest) for trial in tuning.trials), tuning.findings)
    if tuning.best is None:
        return result
    code = tuple(present.lines_to_write(tuning.best.set_up).text().splitlines())
    return result._replace(code=code, stored=tuning.stored, chosen=tuning.chosen, reach=_reach(tuning.best.set_up))


def _bar(trial: Trial, tuning: Tuning, longest: float) -> TrialBar:
    label, remark = present.label(trial.set_up), as_a_whole(present.remark(trial, tuning))
    if not (trial.right and trial.seconds):
        return TrialBar(label, None, "", remark, best=False)
    return TrialBar(label, trial.seconds / longest, time_taken(trial.seconds), remark, trial is tuning.best)


def _reach(winner: SetUp) -> str:
    provider = provider_named(winner.provider)
    if provider.on_cpu:
        return say("They will run this model on the CPU.")
    if winner.hardware is not ComputesOn.ACCELERATOR:
        return say("One without {provider} gets the best that it can run.", provider=provider.title)
    return say(
        "One that does not use {provider} gets the best that it can run, so move it to the GPU first.",
        provider=provider.title,
    )


def choose(line: Line, result: RaceResult, chosen: bool) -> RaceResult:
    assert result.stored
    choose_for_apps(result.stored, chosen)
    return result._replace(chosen=chosen)
