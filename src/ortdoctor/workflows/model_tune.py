"""`model tune`: races the proven packs and their options on a model, and stores the fastest set-up that is right."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import psutil

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.python import describe_abi
from ortdoctor.facts.tuning import TUNING_BUDGET, ComputesOn, SetUp, TimedTurn, Trial, TrialState, Tuning
from ortdoctor.findings import Cause, Finding, Severity, error, info, warning
from ortdoctor.models import external_data
from ortdoctor.models.comparison import without_numbers
from ortdoctor.models.feeds import Inputs, given_feed, made_up_feeds
from ortdoctor.models.reading import Model, naming_lack_of_memory, read_model
from ortdoctor.models.runner import ports_of, saved_feed
from ortdoctor.models.tuning import placing
from ortdoctor.models.tuning.entrants import entrant, workload_of
from ortdoctor.models.tuning.race import Race
from ortdoctor.models.tuning.turns import Turns
from ortdoctor.progress import Progress
from ortdoctor.runtime import tunings
from ortdoctor.runtime.lookup import not_set_up, proven_pack
from ortdoctor.standalone.installed import CPU_PACK, CPU_PROVIDER, InstalledPack
from ortdoctor.standalone.protection.model_source import file_digest
from ortdoctor.standalone.tunings import DataFile, StoredSetUp, StoredTuning, model_key
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.model_findings import about_model, doubting_made_up_inputs, in_software

__all__ = ["choose_for_apps", "tune_model"]

choose_for_apps = tunings.choose
_MORE_TIME = "Give the race more time with --budget."
_RACING_SHARE = 0.98  # Of the budget. The rest is for ending a turn that is cut short, and for storing.
_LONG_TURN = 10  # Seconds. One that is cut short sooner says nothing about the model.
_BUSY_PERCENT, _GLANCE = 40, 0.2
_UNDECIDED = (TrialState.UNCHECKED, TrialState.UNFINISHED, TrialState.NOT_TRIED)


@naming_lack_of_memory()
def tune_model(
    path: str | os.PathLike[str],
    *,
    inputs: Inputs | None = None,
    packs: Sequence[str] = (),
    python: str | Path | None = None,
    budget: float = TUNING_BUDGET,
    began: float | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Race the packs with these ids, or all that are proven. `budget` counts from `began`, a monotonic time."""
    if not (math.isfinite(budget) and budget > 0):
        raise InputError(f"The budget must be a positive number of seconds, not {budget:g}.")
    began, progress = began or time.monotonic(), progress or Progress()
    progress.step("read", "Reading the model")
    try:
        model = read_model(path)
        context = Context(Options(python=python), progress)
        racing = _packs(context, packs)
    except FindingError as failure:
        return Tuning((failure.finding,))
    if faults := external_data.data_findings(model.proto, model.path):
        return Tuning(tuple(faults))
    feed = next(made_up_feeds(model)) if inputs is None else given_feed(model, inputs)
    key = model_key(model.path.stat().st_size, file_digest(str(model.path)))
    name, data = f"{key}-{tunings.computer_mark(progress)}", _data_files(model, progress)
    load = psutil.cpu_percent(_GLANCE)
    start_up = time.monotonic() - began

    try:
        with saved_feed(feed) as saved:
            executable = context.python.executable if python else None
            turns = Turns(model, saved, tunings.cache_of(name), budget, executable, progress)
            race, reference = _race(turns, racing, proven_pack(CPU_PACK, context.python.key) or racing[0], began)
        tuning = Tuning((), inputs=ports_of(feed), made_up_inputs=inputs is None)
        if reference.times:
            tuning = _outcome(tuning, race, reference, context.mine.active)
            tuning = replace(tuning, findings=(*_of_numbers(turns), *tuning.findings, *_of_load(load)))
            tuning = _kept(tuning, race.trials, name, StoredTuning(context.python.key, data, [], {}, chosen=False))
        else:
            tuning = replace(tuning, findings=(_no_reference(reference, budget, start_up, made_up=inputs is None),))
    finally:
        tunings.drop_unused_caches(name)
    return replace(tuning, findings=about_model(path, tuning.findings))


def _packs(context: Context, named: Sequence[str]) -> list[InstalledPack]:
    """The active one first, since it wins a tie."""
    if context.damage:
        raise FindingError(context.damage)
    python, found = context.python, []
    whose = describe_abi(python.abi), str(context.options.python) if context.options.python else None
    for pack_id in dict.fromkeys(named or context.mine.proven):
        if (pack := proven_pack(pack_id, python.key)) is None:
            context.spec(pack_id)  # Raises for a name that is no pack's.
            raise not_set_up(pack_id, *whose)
        found.append(pack)
    if not found:
        raise not_set_up(None, *whose)
    return sorted(found, key=lambda pack: pack.id != context.mine.active)


def _data_files(model: Model, progress: Progress) -> list[DataFile]:
    found = []
    for location in external_data.locations(model.proto):
        progress.check()
        path = model.path.parent / location
        found.append(DataFile(location, path.stat().st_size, path.stat().st_mtime_ns, file_digest(str(path))))
    return found


def _race(turns: Turns, packs: Sequence[InstalledPack], cpu: InstalledPack, began: float) -> tuple[Race, Trial]:
    """The CPU's defaults go first, for their numbers, whether or not they are in the race."""

    def take_turn(set_up: SetUp, limit: float) -> TimedTurn:
        spent = time.monotonic() - began
        turns.progress.step("race", f"Timing {set_up.title} ({spent:.0f} s of {turns.budget:g})")
        return turns.take(set_up, limit)

    workload = workload_of(turns.model)
    entrants = [entrant(pack, workload, turns.cache / pack.id) for pack in packs]
    race = Race(entrants, take_turn, lambda: began + turns.budget * _RACING_SHARE - time.monotonic())
    racing = (trial for trial in race.trials if trial.set_up.pack.id == cpu.id and cpu.provider == CPU_PROVIDER)
    reference = next(racing, None) or Trial(SetUp(cpu, CPU_PROVIDER, ComputesOn.CPU))
    race.turn(reference, turns.budget)
    if reference.right:
        race.run()
    return race, reference


def _no_reference(reference: Trial, budget: float, start_up: float, *, made_up: bool) -> Finding:
    if reference.state is not TrialState.FAILED and reference.cost < _LONG_TURN:
        summary = f"The budget of {budget:g} s was spent before the model had run once, so nothing was raced."
        evidence = f"starting up, reading the model and asking the drivers took {start_up:.1f} s, and are not cut short"
        remedy = "Each turn starts a process too, so even a small model needs ten seconds or more."
        return error(Cause.NOT_CHECKED, summary, evidence, remedy=remedy, at_terminal=_MORE_TIME)
    if reference.state is not TrialState.FAILED or reference.finding is None:
        summary = f"The model did not get through one run on the CPU in {budget:g} s, so nothing was raced."
        remedy = "Every trial is checked against the CPU's numbers. Smaller inputs take less time."
        return error(Cause.HANG, summary, remedy=remedy, at_terminal=_MORE_TIME)
    finding = reference.finding.with_evidence("nothing was raced, since every trial is checked against the CPU")
    return doubting_made_up_inputs(finding) if made_up else finding


def _outcome(tuning: Tuning, race: Race, reference: Trial, active: str | None) -> Tuning:
    leaders = placing.front(race.trials)
    best = leaders[0] if leaders else None
    findings = [*_of_trials(race.trials), *_of_race(race, best, reference)]
    usual = next((trial for trial in race.trials if trial.set_up.pack.id == active), None)
    trials = tuple(placing.ranked(race.trials))
    return replace(tuning, findings=tuple(findings), trials=trials, best=best, tied=tuple(leaders[1:]), usual=usual)


def _of_trials(trials: Sequence[Trial]) -> Iterator[Finding]:
    """One for each way in which a pack has lost trials."""
    alike: dict[tuple[str, Cause], list[tuple[SetUp, Finding]]] = {}
    for trial in trials:
        if trial.finding:
            alike.setdefault((trial.set_up.pack.id, trial.finding.cause), []).append((trial.set_up, trial.finding))
    for (pack, cause), lost in alike.items():
        names = words.listing(" with ".join(set_up.changes) or "its defaults" for set_up, _ in lost)
        finding = lost[0][1].at_most(Severity.WARNING)
        finding = replace(finding, summary=f"The {pack} pack does not count with {names}. {finding.summary}")
        if cause is Cause.HANG:
            finding = finding.advising("Compiling a large model can take minutes.").with_terminal_way(_MORE_TIME)
        elif cause is Cause.WRONG_RESULT and not lost[0][0].changes:
            finding = finding.advising("", Action(Command.MODEL_RUN, pack=pack, purpose="To find where they part"))
        elif lost[0][0].changes:  # Only these options are at fault, and they are simply not used.
            finding = finding.at_most(Severity.INFO).advising("")
        yield finding


def _of_race(race: Race, best: Trial | None, reference: Trial) -> Iterator[Finding]:
    if best is None:
        yield error(Cause.NOT_CHECKED, "No set-up is known to give the right numbers, so there is no winner.")
    elif reference not in race.trials and not placing.is_level(best, reference):
        summary = "The CPU, which was not in the race, is faster on this model than any pack that was."
        taken = words.time_taken(placing.pace(reference))
        yield info(Cause.SLOW, summary, f"it took {taken} when it gave the reference")
    untried = [trial for trial in race.trials if trial.state is TrialState.NOT_TRIED]
    if race.cut_short and (untried or (best and len(best.turns) < 2)):
        left = f"{len(untried)} of {len(race.trials)} set-ups untried" if untried else "the winner timed only once"
        summary = f"The time was up with {left}."
        remedy = "Another may be faster."
        yield warning(Cause.NOT_CHECKED, summary, remedy=remedy, at_terminal=_MORE_TIME)
    played = dict.fromkeys(trial.set_up.pack.id for trial in race.trials if trial.set_up.pack.software)
    yield from map(in_software, played)


def _of_numbers(turns: Turns) -> Iterator[Finding]:
    if spoilt := without_numbers(turns.reference or {}):
        summary = f"The CPU gives NaN or infinity in {words.few(spoilt)}, so matching it says little about a set-up."
        action = Action(Command.MODEL_RUN, purpose="To look for an overflow")
        yield warning(Cause.NOT_CHECKED, summary, remedy="Check that the inputs suit the model.", action=action)


def _of_load(percent: float) -> Iterator[Finding]:
    if percent >= _BUSY_PERCENT:
        summary = f"Other programs kept the processor {percent:.0f}% busy, so the winner is one for a busy computer."
        yield info(Cause.NOT_CHECKED, summary, remedy="If that is not usual, close them and try again.")


def _is_decided(trial: Trial) -> bool:
    """A GPU that was busy or short of memory may well win next time."""
    return trial.state not in _UNDECIDED and not (trial.finding and trial.finding.cause.passing)


def _kept(tuning: Tuning, trials: list[Trial], name: str, empty: StoredTuning) -> Tuning:
    """Store the result, unless it would take the model off a GPU that was never beaten."""
    decided = {trial.set_up.pack.id: trial.set_up.provider for trial in trials if _is_decided(trial)}
    if tuning.best is None:
        if decided:
            tunings.forget(name)  # What an earlier race found has just been wrong, or has failed.
        return tuning
    on_gpus = [trial.set_up.pack.id for trial in trials if trial.set_up.hardware is ComputesOn.ACCELERATOR]
    open_packs = [pack for pack in dict.fromkeys(on_gpus) if pack not in decided]
    if open_packs and tuning.best.set_up.hardware is not ComputesOn.ACCELERATOR:
        summary = f"The result was not stored, since {words.listing(open_packs)} could not be judged and may be faster."
        return replace(tuning, findings=(*tuning.findings, warning(Cause.NOT_CHECKED, summary)))
    earlier = tunings.stored(name)
    chosen = earlier is not None and earlier.chosen
    set_ups = [_stored(trial.set_up) for trial in placing.best_of_each_pack(trials)]
    try:
        tunings.store(name, empty._replace(set_ups=set_ups, raced=decided, chosen=chosen))
    except FindingError as failure:
        return replace(tuning, findings=(*tuning.findings, failure.finding.with_evidence("the result was not stored")))
    return replace(tuning, stored=name, chosen=chosen)


def _stored(set_up: SetUp) -> StoredSetUp:
    pack, options = set_up.pack, (dict(set_up.provider_options), dict(set_up.session_options))
    return StoredSetUp(pack.id, Path(pack.folder).name, pack.gpu or "", pack.ort_version, set_up.provider, *options)
