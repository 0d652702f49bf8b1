"""A run in the window's words: where the app runs or ran, why, and what puts that right."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ortdoctor import words
from ortdoctor.facts.starting import GpuLoad
from ortdoctor.gui.headlines import headline
from ortdoctor.gui.phrases import joined, say
from ortdoctor.gui.run_values import Live, MeterRow, ModelRow
from ortdoctor.gui.values import Tone, Verdict
from ortdoctor.present import watch as present
from ortdoctor.workflows.run_logged import Prospect
from ortdoctor.workflows.watch import Account, RuntimeUse, Whereabouts, has_cpu_build

_MOST_MODELS = 6
_GB = 1 << 30  # As the GPU's box counts them.
_NO_SUPPORT = say("It has no GPU support.")
_REASONS = {
    Whereabouts.DENIED: say("It asked for the GPU, and could not have it."),
    Whereabouts.FELL_BACK: say("The GPU failed, and the CPU took over."),
    Whereabouts.REFUSED: say("The GPU would not take its model."),
    Whereabouts.ON_SOFTWARE: say("It reached no real GPU."),
    Whereabouts.CPU_BUILD: _NO_SUPPORT,
    Whereabouts.NO_PROVIDER: say("It has no GPU support, or never asked for the GPU."),
    Whereabouts.NEVER_ASKED: say("It never asked for the GPU."),
    Whereabouts.CPU_FIRST: say("It asks for the CPU ahead of the GPU."),
    Whereabouts.ON_PROCESSOR: say("Its settings choose the CPU."),
    Whereabouts.CPU_WON: say("The CPU was the best for its model."),
}


def live(name: str, now: Prospect) -> Live:
    account = now.account
    stays = say("It keeps running if you close this window.")
    if account.on_gpu:
        title = say("{app} is running on your {gpu}", app=name, gpu=_gpu(now.gpus))
        verdict = Verdict(Tone.GOOD, title, joined(_partly(account), stays))
    elif account.on_gpu is False and _has_worked(account):
        text = joined(_why(account), say("Stop it to see what can be done about that."))
        verdict = Verdict(Tone.WARNING, say("{app} is running on the CPU", app=name), text)
    elif now.waiting:
        verdict = Verdict(Tone.NOTE, say("{app} may be waiting for you", app=name), say("See the end of its output."))
    else:
        seen = say("No model has run yet.") if _knows_models(account) else say("No GPU has been seen at work yet.")
        verdict = Verdict(Tone.BUSY, say("{app} is running", app=name), joined(seen, stays))
    return Live(verdict, model_rows(account), tuple(_meters(now.loads)), now.addresses, now.waiting, now.noted)


def ending(name: str, account: Account, gpus: Sequence[str]) -> Verdict:
    ran_on_it = say("{app} ran on your {gpu}", app=name, gpu=_gpu(gpus))
    if _has_failed(account):
        before = say("Until then it ran on your {gpu}.", gpu=_gpu(gpus)) if account.on_gpu else ""
        fault = next((finding for finding in account.findings if finding.is_error), None)
        why = say("{cause}.", cause=headline(fault.cause)) if fault else say("Its output may say why.")
        return Verdict(Tone.BAD, say("{app} failed", app=name), joined(why, before))
    stopped = say("You stopped it.") if account.observation.outside.stopped else ""
    if account.on_gpu:
        once = say("That was for this run only. The app is unchanged.") if account.observation.arrangement.pack else ""
        return Verdict(Tone.GOOD, ran_on_it, joined(_partly(account), once, stopped))
    if account.on_gpu is False and _has_worked(account):
        return Verdict(Tone.WARNING, say("{app} ran on the CPU", app=name), joined(_why(account), stopped))
    if account.whole and _knows_models(account) and not _has_worked(account):
        title = say("You stopped {app}", app=name) if stopped else say("{app} has ended", app=name)
        return Verdict(Tone.NOTE, title, say("No model was seen to run, so it is not known if it uses the GPU."))
    unknown = say("It could not be told whether {app} used the GPU", app=name)
    return Verdict(Tone.NOTE, unknown, stopped or say("It has ended."))


def _has_failed(account: Account) -> bool:
    """An app that goes on without its models has failed too."""
    outside = account.observation.outside
    no_runtime = not account.uses and any(python.import_error for python in account.observation.pythons)
    no_model = bool(account.uses) and all(use.where is Whereabouts.NOT_MADE for use in account.uses)
    return (bool(outside.status) and not outside.stopped) or no_runtime or no_model


def _gpu(names: Sequence[str]) -> str:
    return words.listing([words.short_device(name) for name in names]) if names else say("GPU")


def _knows_models(account: Account) -> bool:
    return all(use.session for use in account.uses)


def _has_worked(account: Account) -> bool:
    return any(use.session.runs if use.session else True for use in account.uses)


def _partly(account: Account) -> str:
    on_cpu = any(use.session.cpu_runs if use.session else use.on_gpu is False for use in account.uses)
    return say("Some of its work is done by the CPU.") if on_cpu else ""


def _why(account: Account) -> str:
    use = next((use for where in _REASONS for use in account.uses if use.where is where), None)
    return "" if use is None else _NO_SUPPORT if has_cpu_build(use) else _REASONS[use.where]


def model_rows(account: Account) -> tuple[ModelRow, ...]:
    groups: dict[tuple[str, Tone, str], list[RuntimeUse]] = {}
    for use in account.uses:
        groups.setdefault((use.name, *_place(use)), []).append(use)
    files = [os.path.basename(name) for name in {name for name, _, _ in groups}]
    rows = [
        ModelRow(_model_name(name, alike[0], files), state, place, _amount(alike))
        for (name, state, place), alike in groups.items()
    ]
    if len(rows) > _MOST_MODELS:
        rows[_MOST_MODELS - 1 :] = [ModelRow(say("{count} more", count=len(rows) - _MOST_MODELS + 1), Tone.IDLE, "")]
    return tuple(rows)


def _model_name(name: str, use: RuntimeUse, files: list[str]) -> str:
    if use.session is None:
        return say("The models of {program}", program=name)
    return os.path.basename(name) if files.count(os.path.basename(name)) == 1 else name


def _place(use: RuntimeUse) -> tuple[Tone, str]:
    if use.where is Whereabouts.NOT_MADE:
        return Tone.BAD, say("Could not be loaded")
    if use.where is Whereabouts.NOT_KNOWN:
        return Tone.NOTE, say("Not known")
    if use.where is Whereabouts.ON_GPU:
        return (Tone.GOOD, say("On the GPU")) if use.on_gpu else (Tone.WAITING, say("Loaded for the GPU"))
    return Tone.WARNING, say("On the CPU")


def _amount(alike: Sequence[RuntimeUse]) -> str:
    sessions = [use.session for use in alike if use.session and use.session.provider]
    runs = sum(session.runs for session in sessions)
    if not runs:
        return say("No runs") if sessions else ""
    each = present.short_time(sum(session.seconds for session in sessions) / runs)
    if runs == 1:
        return say("1 run, {time}", time=each)
    return say("{runs} runs, {time} each", runs=f"{runs:,}", time=each)


def _meters(loads: Sequence[GpuLoad]) -> Iterator[MeterRow]:
    unknown = say("Not known")
    for load in loads:
        gpu = words.short_device(load.name)
        busy = unknown if load.percent is None else say("{percent}%", percent=load.percent)
        yield MeterRow(say("Load of your {gpu}", gpu=gpu), busy, load.percent)
        if load.used is None or not load.memory:
            yield MeterRow(say("Its memory"), unknown, None)
        else:
            share = say("{used} of {whole} GB", used=f"{load.used / _GB:.1f}", whole=f"{round(load.memory / _GB, 1):g}")
            yield MeterRow(say("Its memory"), share, 100 * load.used // load.memory)
