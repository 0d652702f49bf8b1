"""The result of `model tune`, as JSON and in the words that the command line and the window share."""

from __future__ import annotations

from typing import Any

from ortdoctor import words
from ortdoctor.facts.tuning import ComputesOn, SetUp, Trial, TrialState, Tuning
from ortdoctor.findings import Report
from ortdoctor.present.models import port_json
from ortdoctor.providers.code_lines import CodeLines, joined, provider_lines, session_lines
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.standalone.tunings import as_settings
from ortdoctor.words import time_taken

_WHY_NOT = {
    TrialState.WRONG: "wrong numbers",
    TrialState.UNCHECKED: "numbers not checked",
    TrialState.FAILED: "failed",
    TrialState.LEFT_TO_CPU: "left to the CPU",
    TrialState.UNFINISHED: "did not finish",
    TrialState.NOT_TRIED: "no time to try",
}
_MOST_TIES_NAMED = 3


def tuning_report(tuning: Tuning) -> Report:
    details = {
        "trials": [_trial(trial, tuning) for trial in tuning.trials],
        "best": tuning.best and _trial(tuning.best, tuning),
        "inputs": [port_json(port) for port in tuning.inputs],
        "made_up_inputs": tuning.made_up_inputs,
        "stored": tuning.stored is not None,
        "code": tuning.best and lines_to_write(tuning.best.set_up)._asdict(),
    }
    return Report(tuning.findings, details)


def _trial(trial: Trial, tuning: Tuning) -> dict[str, Any]:
    set_up = trial.set_up
    return {
        "pack": set_up.pack.id,
        "provider": set_up.provider,
        "options": set_up.options,
        "right": trial.right,
        "first_seconds": trial.first_seconds,
        "seconds": trial.seconds,
        "session_options": list(set_up.session_options),
        "hardware": set_up.hardware.value,
        "state": trial.state.value,
        "turns": trial.times,
        "tied": trial in tuning.tied,
    }


def lines_to_write(set_up: SetUp) -> CodeLines:
    """With the pack's own options, which a program that does without ortdoctor has to give too."""
    attributes, calls = as_settings(dict(set_up.session_options))
    of_session = session_lines(attributes | dict(entry for _, entry in calls))
    options = {**set_up.pack.options, **set_up.provider_options}
    return joined(of_session, provider_lines(set_up.provider, options, plugin=bool(set_up.pack.plugin)))


def label(set_up: SetUp) -> str:
    """Whatever does not compute on a GPU or an NPU says so."""
    where = {ComputesOn.CPU: " on the CPU", ComputesOn.SOFTWARE: " in software"}.get(set_up.hardware, "")
    changes = ", ".join(set_up.changes) or "defaults"
    return f"{set_up.pack.id}{'' if set_up.provider == CPU_PROVIDER else where} ({changes})"


def remark(trial: Trial, tuning: Tuning) -> str:
    if trial is tuning.best:
        return "best"
    return "tied" if trial in tuning.tied else _WHY_NOT.get(trial.state, "")


def headline(tuning: Tuning) -> str:
    if tuning.best is None:
        return "No set-up can be recommended"
    set_up = tuning.best.set_up
    rivals = [trial for trial in tuning.trials if trial.set_up.hardware is not ComputesOn.CPU]
    if set_up.hardware is ComputesOn.CPU and any(trial.right for trial in rivals):
        is_level = any(trial in tuning.tied for trial in rivals)
        return "The CPU is as fast as anything on this model" if is_level else "The CPU wins on this model"
    if set_up.hardware is ComputesOn.CPU and rivals:
        return "Only the CPU is known to run this model rightly"
    if any(trial.state is TrialState.NOT_TRIED for trial in tuning.trials):
        return f"Of the set-ups that were tried, the best is {label(set_up)}"
    if tuning.best is tuning.usual:
        return "The defaults are as fast as anything on this model"
    return f"The best set-up is {label(set_up)}"


def explanation(tuning: Tuning) -> str:
    best, usual = tuning.best, tuning.usual
    if best is None or best.seconds is None:
        return ""
    sentences = [f"One run takes {time_taken(best.seconds)} on {label(best.set_up)}."]
    if usual and usual.right and usual.seconds and usual is not best and usual not in tuning.tied:
        sentences.append(f"That is {usual.seconds / best.seconds:.3g} times as fast as {label(usual.set_up)}.")
    if tuning.tied:
        names = [label(trial.set_up) for trial in tuning.tied]
        others = words.listing(names) if len(names) <= _MOST_TIES_NAMED else f"{len(names)} others"
        sentences.append(f"It is a tie with {others}{_tie_break(best, tuning.tied)}.")
    if tuning.made_up_inputs:
        sentences.append("The inputs were made up, and other sizes may have another winner.")
    return " ".join(sentences)


def _tie_break(best: Trial, tied: tuple[Trial, ...]) -> str:
    if len(best.set_up.changes) > min(len(trial.set_up.changes) for trial in tied):
        return ", but it starts much sooner"
    return "" if best.set_up.changes else ", so the defaults are kept"
