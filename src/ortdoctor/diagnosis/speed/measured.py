"""The findings of `model run`. A cure that is an option is first tried, and advised only if it has helped."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum

from ortdoctor import words
from ortdoctor.actions import Action, Command
from ortdoctor.diagnosis.speed.cures import CACHE_FOLDER, SLOW_START, Placement, percent
from ortdoctor.facts.models import shape_text
from ortdoctor.facts.speed import OperatorTime, Timing
from ortdoctor.findings import Cause, Finding, info, warning
from ortdoctor.providers.code_lines import OptionValue, provider_lines, session_lines
from ortdoctor.providers.speed import cache_options
from ortdoctor.standalone.installed import CPU_PROVIDER
from ortdoctor.words import time_taken

_LONGEST_START_TO_TRY_AGAIN = 30.0
_HELPS = 0.7  # A cure must leave at most this much of the time.
_LEAST_LOSS, _LEAST_SHARE = 0.001, 0.25  # Of one run, for an alarm.
_NO_FASTER, _CLEARLY_SLOWER = 0.9, 1.5  # The pack's time over the CPU's.
_SMALL_JOB = 0.02  # Seconds on the CPU.
_QUANTISED = ("Integer", "Quantize", "QLinear", "QGemm", "QAttention")
_OPERATORS_NAMED = 3


class Remeasure(Enum):
    """Another way to make the session, whose figures would tell whether a cure works."""

    QUICK_SEARCH = "a quicker search"
    CACHE = "a cache"
    UNOPTIMISED = "no optimising"


@dataclass(frozen=True)
class Measured:
    placement: Placement
    timing: Timing
    run: float  # As it is reported, from more runs than the timing's own.
    cpu_run: float | None = None  # None where comparing with it says nothing of a GPU.
    made_up_inputs: bool = False
    external_data: bool = False
    free_sizes: Mapping[str, int] = field(default_factory=dict)  # Of the named dimensions, as they were given.
    tried: Mapping[Remeasure, Timing | None] = field(default_factory=dict)  # None for one that failed.


def worth_trying(placement: Placement, timing: Timing) -> Iterator[Remeasure]:
    if timing.start > _LONGEST_START_TO_TRY_AGAIN:
        return
    if placement.search and (_shapes_cost(placement, timing) or timing.first_run_extra >= SLOW_START):
        yield Remeasure.QUICK_SEARCH
    if _has_cache(placement):
        if timing.start >= SLOW_START:
            yield Remeasure.CACHE
    elif timing.loading >= SLOW_START:
        yield Remeasure.UNOPTIMISED


def measured_findings(measured: Measured) -> list[Finding]:
    each_run = _cpu_nodes(measured) or _no_faster(measured)
    each_start = _compiling(measured) or _loading(measured)
    return list(filter(None, [each_run, _new_shapes(measured), each_start, _first_run(measured)]))


def with_slowness(findings: list[Finding], slowness: list[Finding], timing: Timing) -> list[Finding]:
    """The note that calls the nodes on the CPU harmless says what they cost, or gives way to the alarm about them."""
    notes = [finding for finding in findings if finding.cause is Cause.HARMLESS and _is_of_cpu_nodes(finding)]
    others = [finding for finding in findings if finding not in notes]
    if any(map(_is_of_cpu_nodes, slowness)):
        notes = []
    elif left := _left_on_cpu(timing):
        share = percent(sum(timing.shares_lost(left)))
        advice = f"With their copies they take {share} of a run, so a cure would gain little."
        notes = [note.advising(advice, *note.actions) for note in notes]
    return [*notes, *others, *slowness]


def _is_of_cpu_nodes(finding: Finding) -> bool:
    return any(action.command is Command.MODEL_CHECK for action in finding.actions)


def _left_on_cpu(timing: Timing) -> list[OperatorTime]:
    return [operator for operator in timing.operators if operator.on_cpu and not operator.on_shapes]


def _has_cache(placement: Placement) -> bool:
    return bool(cache_options(placement.provider, CACHE_FOLDER))


def _shapes_cost(placement: Placement, timing: Timing) -> bool:
    shape = timing.typical_shape
    return shape is not None and shape.first - shape.again >= max(placement.least_shape_cost, shape.again)


def _quicker_search(measured: Measured) -> Timing | None:
    """Its figures, unless it has made the later runs slower."""
    other = measured.tried.get(Remeasure.QUICK_SEARCH)
    return other if other and other.run * _HELPS <= measured.timing.run else None


def _start_share(timing: Timing, seconds: float) -> str:
    return f"{percent(seconds / timing.to_first_result)} of the time to the first result"


def _compiling(measured: Measured) -> Finding | None:
    placement, timing = measured.placement, measured.timing
    if not _has_cache(placement) or timing.start < SLOW_START:
        return None
    evidence = [f"loading took {time_taken(timing.loading)}, and the first run {time_taken(timing.first_run)}"]
    if Remeasure.CACHE in measured.tried:
        cached = measured.tried[Remeasure.CACHE]
        if cached is None or cached.start > _HELPS * timing.start:
            return None
        evidence.append(f"with a cache, the second start took {time_taken(cached.start)}")
    summary = (
        f"{placement.title} compiles the model at each start, which takes {time_taken(timing.start)}: "
        f"{_start_share(timing, timing.start)}."
    )
    return warning(Cause.SLOW, summary, *evidence, remedy=placement.cache())


def _loading(measured: Measured) -> Finding | None:
    timing, plain = measured.timing, measured.tried.get(Remeasure.UNOPTIMISED)
    if plain is None or plain.loading > _HELPS * timing.loading:
        return None
    saving: dict[str, OptionValue] = {"optimized_model_filepath": "optimized.onnx"}
    if measured.external_data:
        saving["session.optimized_model_external_initializers_file_name"] = "optimized.onnx.data"
    steps: list[tuple[str, dict[str, OptionValue]]] = [
        ("Save the optimised model once, on the computer and the provider that will run it:", saving),
        ("From then on load that file, with the optimiser off:", {"graph_optimization_level": "ORT_DISABLE_ALL"}),
    ]
    remedy = "\n".join(measured.placement.written(advice, session_lines(options)) for advice, options in steps)
    lost = timing.loading - plain.loading
    summary = (
        f"ONNX Runtime optimises the model at each start, which takes {time_taken(lost)}: {_start_share(timing, lost)}."
    )
    evidence = f"loading took {time_taken(timing.loading)}, and {time_taken(plain.loading)} with the optimiser off"
    return warning(Cause.SLOW, summary, evidence, remedy=remedy)


def _first_run(measured: Measured) -> Finding | None:
    timing, other = measured.timing, _quicker_search(measured)
    extra = timing.first_run_extra
    if extra < max(SLOW_START, timing.run) or _compiling(measured):
        return None
    summary = f"The first run takes {time_taken(extra)} longer than later ones: {_start_share(timing, extra)}."
    if other and other.first_run <= _HELPS * timing.first_run:
        evidence = f"it took {time_taken(timing.first_run)}, and {time_taken(other.first_run)} with the option below"
        return warning(Cause.SLOW, summary, evidence, remedy=measured.placement.quick_search())
    remedy = "Run the model once while the program starts, and leave that run out when you time it."
    return info(Cause.SLOW, summary, remedy=remedy)


def _new_shapes(measured: Measured) -> Finding | None:
    timing, placement, shape = measured.timing, measured.placement, measured.timing.typical_shape
    if shape is None or not _shapes_cost(placement, timing):
        return None
    extra = shape.first - shape.again
    summary = f"Each new input shape costs {time_taken(extra)}: {percent(extra / shape.first)} of the run that has it."
    name, sizes = next(iter(shape.shapes.items()))
    evidence = [
        f"with '{name}' as {shape_text(sizes)}, a run took {time_taken(shape.first)} "
        f"and the next {time_taken(shape.again)}",
        "this does not matter to a program that always gives the same shapes",
    ]
    every_change = timing.return_extra >= extra / 2
    if every_change:
        evidence.insert(1, f"going back to an earlier shape cost {time_taken(timing.return_extra)} too")
    remedy = placement.padding(every_change=every_change, sizes=measured.free_sizes)
    other = _quicker_search(measured)
    if other and (quick := other.typical_shape):
        helps = quick.first <= _HELPS * shape.first
        way = "the option below" if helps else "a quicker search for convolutions, which is no cure,"
        evidence.insert(1, f"with {way} a run with a new shape took {time_taken(quick.first)}")
        if helps and _shapes_cost(placement, other):
            remedy = f"{placement.quick_search()}\nFor the rest: {placement.padding(every_change=every_change)}"
        elif helps:
            remedy = placement.quick_search()
    return warning(Cause.SLOW, summary, *evidence, remedy=remedy)


def _cpu_nodes(measured: Measured) -> Finding | None:
    timing, placement = measured.timing, measured.placement
    if all(operator.on_cpu for operator in timing.operators):
        return None
    left, copies = _left_on_cpu(timing), timing.copies
    computing, copying = timing.shares_lost(left)
    share = computing + copying
    if share < _LEAST_SHARE or share * measured.run < _LEAST_LOSS:
        return None
    summary = f"Nodes that {placement.title} leaves to the CPU take {percent(share)} of each run, with their copies."
    evidence = [_operator_line(operator, timing) for operator in left[:_OPERATORS_NAMED]]
    if copies:
        count = sum(operator.calls for operator in copies)
        evidence.append(f"{count:,} copies between the CPU and the device: {percent(copying)}, without their waiting")
    remedy = _cure_for(left, placement)
    if _is_no_faster(measured):
        evidence.append(_comparison(measured))
        remedy = _on_the_cpu(f"{remedy} Until then, run it on the CPU alone, and append no other provider.", placement)
    action = Action(Command.MODEL_CHECK, purpose="To list the operators that the GPU lacks")
    return warning(Cause.SLOW, summary, *evidence, remedy=remedy, action=action)


def _operator_line(operator: OperatorTime, timing: Timing) -> str:
    nodes = f"{operator.op_type} ×{operator.calls:,}, above all" if operator.calls > 1 else operator.op_type
    return f"{nodes} '{operator.slowest}': {percent(timing.share_of_run(operator.seconds))}"


def _cure_for(left: list[OperatorTime], placement: Placement) -> str:
    named = [operator.op_type for operator in left[:_OPERATORS_NAMED]]
    if any(word in op_type for op_type in named for word in _QUANTISED):
        return "This model was quantised for the CPU. On a GPU, use its float32 or float16 version."
    if not named:
        return "Export the model with fixed input shapes, so that its arithmetic on shapes is done once."
    return (
        f"Export the model with an opset and a type for which {placement.title} has {words.listing(named)}, "
        "or with those steps moved out of it."
    )


def _is_no_faster(measured: Measured) -> bool:
    return measured.cpu_run is not None and measured.run >= _NO_FASTER * measured.cpu_run


def _comparison(measured: Measured) -> str:
    on_cpu = time_taken(measured.cpu_run or 0)
    return f"one run takes {time_taken(measured.run)} on {measured.placement.title}, and {on_cpu} on the CPU"


def _on_the_cpu(advice: str, placement: Placement) -> str:
    return placement.written(advice, provider_lines(CPU_PROVIDER, {}))


def _no_faster(measured: Measured) -> Finding | None:
    operators = measured.timing.operators
    took_nothing = bool(operators) and all(operator.on_cpu for operator in operators)
    if measured.cpu_run is None or not _is_no_faster(measured) or took_nothing:
        return None
    placement, lost = measured.placement, measured.run - measured.cpu_run
    job = "so small a job" if measured.cpu_run < _SMALL_JOB else "this model"
    saving = f": the CPU would save {percent(lost / measured.run)} of each run" if lost > 0 else ""
    summary = f"{placement.title} is no faster than the CPU for {job}{saving}."
    evidence = [_comparison(measured)]
    if measured.made_up_inputs and measured.timing.new_shapes:
        evidence.append("the inputs were made up and are small, and yours may give the GPU more to do")
    batches = "Give it more in each run, such as a larger batch. Or run" if measured.timing.new_shapes else "Run"
    remedy = _on_the_cpu(f"{batches} it on the CPU alone, and append no other provider.", placement)
    matters = lost >= _LEAST_LOSS and measured.run >= _CLEARLY_SLOWER * measured.cpu_run
    return (warning if matters else info)(Cause.SLOW, summary, *evidence, remedy=remedy)
