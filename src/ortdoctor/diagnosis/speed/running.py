"""The slowness of one model that only a running program shows, from the sum of its sessions in one process."""

from __future__ import annotations

import os
from pathlib import Path

from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.speed.cures import CACHE_FOLDER, SLOW_START, Placement, percent
from ortdoctor.facts.observation import SeenSession
from ortdoctor.facts.speed import Comparisons
from ortdoctor.findings import Cause, Finding, Severity, info, warning
from ortdoctor.providers import provider_named
from ortdoctor.providers.code_lines import CodeLines
from ortdoctor.providers.speed import cache_options
from ortdoctor.versions import version_numbers
from ortdoctor.words import time_taken

_SEVERAL, _MANY = 5, 20  # Sessions of one model, or changes of shape.
_FEW_RUNS = 4  # For each session.
_LEAST_LOSS, _LEAST_SHARE = 0.5, 0.25
_LEAST_COMPARISONS = 3
_LONGEST_NAME = 40
_SLOW_RUN, _SLOW_COMPILING = 0.02, 10.0
_KEEP_IT = CodeLines("session = ort.InferenceSession(model, options, providers=providers)  # once, outside the loop")


def session_findings(session: SeenSession, placement: Placement) -> list[Finding]:
    shapes = _changing_shapes(session, placement)
    is_alarm = shapes is not None and shapes.severity is Severity.WARNING
    found = [_made_anew(session, placement), _search(session, placement, shapes_told=is_alarm), shapes]
    return list(filter(None, [*found, _compiling(session, placement)]))


def model_name(session: SeenSession) -> str:
    """A long path keeps its last folder, since many a model is called model.onnx."""
    is_long_path = session.path and len(session.model) > _LONGEST_NAME
    name = os.path.join(*Path(session.model).parts[-2:]) if is_long_path else session.model
    return name.replace("\n", "\\n")


def _whole(session: SeenSession) -> float:
    return session.pace.making + session.seconds


def _first_runs_extra(session: SeenSession) -> float:
    """Nothing where there was no later run to compare them with."""
    later_runs = session.runs - session.made
    if later_runs <= 0:
        return 0
    usual = (session.seconds - session.pace.first_runs) / later_runs
    return max(session.pace.first_runs - session.made * usual, 0)


def _try_alone(session: SeenSession, purpose: str) -> Action | None:
    return Action(Command.MODEL_RUN, session.path, purpose=purpose) if session.path else None


def _made_anew(session: SeenSession, placement: Placement) -> Finding | None:
    made, runs = session.made, session.runs
    if made < _SEVERAL or runs < made / 2:
        return None
    lost = (session.pace.making + _first_runs_extra(session)) * (made - 1) / made
    is_a_habit, for_few_runs, costs = made >= _MANY, runs <= _FEW_RUNS * made, lost >= _LEAST_LOSS
    if [is_a_habit, for_few_runs, costs].count(True) < 2 or lost <= _LEAST_SHARE * _whole(session):
        return None
    summary = (
        f"The program made {made:,} sessions of {model_name(session)} for {runs:,} runs, "
        f"which took {percent(lost / _whole(session))} of its time in ONNX Runtime."
    )
    evidence = f"making them took {time_taken(session.pace.making)}, and the runs {time_taken(session.seconds)}"
    advice = "Make the session once and keep it, or the object that holds it. All threads can share it."
    return warning(Cause.SLOW, summary, evidence, remedy=placement.written(advice, _KEEP_IT))


def _cost_of_each(comparisons: Comparisons, placement: Placement) -> float:
    """Nothing unless most of the comparisons agree, so that a few disturbed runs raise no alarm."""
    if comparisons.made < _LEAST_COMPARISONS or comparisons.slower <= comparisons.made / 2:
        return 0
    each = comparisons.extra / comparisons.made
    return each if each >= placement.least_shape_cost else 0


def _changing_shapes(session: SeenSession, placement: Placement) -> Finding | None:
    pace = session.pace
    if pace.changes < _SEVERAL:
        return None
    changed = f"The input shapes of {model_name(session)} changed {pace.changes:,.0f} times in {session.runs:,} runs"
    costs = [
        (_cost_of_each(pace.repeats, placement), pace.changes),
        (_cost_of_each(pace.returns, placement), pace.new_shapes),
    ]
    each, times = max(costs, key=lambda cost: cost[0] * cost[1])
    lost = min(each * times, session.seconds)
    if lost >= max(_LEAST_LOSS, _LEAST_SHARE * session.seconds):
        summary = f"{changed}, which took about {percent(lost / session.seconds)} of their time."
        evidence = f"a run with other shapes took {time_taken(each)} longer than the next with the same ones"
    elif _is_likely_costly(session, placement):
        summary = f"{changed}, and {placement.title} prepares its work anew for each change."
        evidence = (
            f"the runs took {time_taken(session.seconds)}; too few repeated a shape to tell how much of that it cost"
        )
    else:
        return _of_unknown_cost(session, changed)
    search = placement.search
    remedy = placement.padding(every_change=search is not None)
    if search and session.options.get(search.option, search.thorough) == search.thorough:
        remedy += f" The search for convolutions may be part of the cost. {placement.quick_search()}"
    return warning(Cause.SLOW, summary, evidence, remedy=remedy, action=_try_alone(session, "To measure a new shape"))


def _of_unknown_cost(session: SeenSession, changed: str) -> Finding | None:
    pace = session.pace
    if pace.new_shapes < max(_MANY, session.runs / 2) or pace.repeats.made >= _LEAST_COMPARISONS:
        return None
    evidence = f"the runs took {time_taken(session.seconds)}; too few repeated a shape to tell what that cost"
    remedy = "If a new shape is slow for this model, pad or resize the inputs to one size or a few."
    return info(Cause.SLOW, f"{changed}.", evidence, remedy=remedy, action=_try_alone(session, "To measure that"))


def _is_likely_costly(session: SeenSession, placement: Placement) -> bool:
    """Where the cost could not be measured, only for a provider that is known to pay it, and only for slow runs."""
    pace = session.pace
    prepares = placement.search or provider_named(placement.provider).speed.compiles_for_shapes
    keeps_changing = pace.changes >= max(2 * _SEVERAL, session.runs / 2)
    usual = (session.seconds - pace.first_runs) / max(session.runs - session.made, 1)
    return bool(prepares) and keeps_changing and pace.repeats.made < _LEAST_COMPARISONS and usual >= _SLOW_RUN


def _search(session: SeenSession, placement: Placement, *, shapes_told: bool) -> Finding | None:
    search = placement.search
    chosen = session.options.get(search.option) if search and session.runs else None
    if search is None or chosen is None:
        return None
    setting = f"{model_name(session)} runs with {search.option} set to {chosen}"
    spent = f"its {session.runs:,} runs took {time_taken(session.seconds)}"
    if chosen == search.poor and version_numbers(session.ort_version or "") >= search.poor_since:
        summary = f"{setting}, which can make each convolution many times slower."
        evidence = f"despite its name, in ONNX Runtime {session.ort_version} it chooses the methods of last resort"
        return warning(Cause.SLOW, summary, evidence, spent, remedy=placement.quick_search())
    if chosen != search.thorough or shapes_told:
        return None
    extra = _first_runs_extra(session)
    if extra >= max(SLOW_START, _LEAST_SHARE * _whole(session)):
        summary = f"{setting}, and its first run's extra work took {percent(extra / _whole(session))} of its time."
        return warning(Cause.SLOW, summary, spent, remedy=placement.quick_search())
    summary = f"{setting}, which slows the first run of each shape. Here that was not seen to cost much."
    return info(Cause.SLOW, summary, spent, remedy=placement.quick_search())


def _compiling(session: SeenSession, placement: Placement) -> Finding | None:
    """A plugin's options are not seen, so it may have a cache that this start has filled."""
    cache = cache_options(placement.provider, CACHE_FOLDER)
    switch = next(iter(cache), "")  # The first of its options turns it on.
    has_one = session.options.get(switch, "").lower() not in ("", "0", "false")
    lost = session.pace.making + _first_runs_extra(session)
    if not cache or has_one or placement.plugin or lost < _SLOW_COMPILING * session.made:
        return None
    summary = (
        f"{placement.title} compiles {model_name(session)} at each start, which took {time_taken(lost)}: "
        f"{percent(lost / _whole(session))} of its time in ONNX Runtime."
    )
    return warning(Cause.SLOW, summary, remedy=placement.cache())
