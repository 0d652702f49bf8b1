"""Says where a float16 model divides by a value that the type has made zero."""

from __future__ import annotations

from ortdoctor.facts.model_faults import Float16Overflow
from ortdoctor.models.float16.divisions import Division
from ortdoctor.models.float16.probes import SMALLEST
from ortdoctor.models.float16.twin import Twin
from ortdoctor.models.graphs import named

TOO_SMALL = f"float16 holds nothing between 0 and {SMALLEST:.0e}"


def underflow_of(division: Division) -> Float16Overflow:
    return Float16Overflow(division.divisor, named(division.node), 0.0)


def vanishes(twin: Twin, division: Division) -> str:
    verb = "takes the logarithm of" if division.node.op_type == "Log" else "divides by"
    return f"{twin.bench.name(division.node)} {verb} '{division.divisor}', which becomes 0 in float16"


def lost_epsilons(twin: Twin, division: Division) -> list[str]:
    """A line of evidence for each on the way to that divisor."""
    guards = (twin.bench.name(node) for made, node in twin.unguarded.items() if made in division.tensors)
    return [f"{guard} has a 0 where an epsilon belongs, which the conversion has probably lost" for guard in guards]
