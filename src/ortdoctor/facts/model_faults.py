"""Where in a model a fault lies: what the search by halving found, and what leaves float16's range."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class NamedNode(NamedTuple):
    name: str  # May be empty. Its first output is then what it goes by.
    op_type: str
    output: str


class Culprit(StrEnum):
    NODE = "node"  # One node shows the fault alone.
    FUSION = "fusion"  # Several do together, and not once they are kept from being fused.
    TOGETHER = "together"  # Several do together, fused or not.
    ROUNDING = "rounding"  # Each is right, and their rounding adds up or tips a decision.
    NO_NODE = "no-node"  # Any model shows it.
    NOT_REPEATED = "not-repeated"
    UNKNOWN = "unknown"  # The search could not be finished.


@dataclass(frozen=True)
class NodeSearch:
    blame: Culprit
    node: NamedNode | None
    nodes: tuple[NamedNode, ...]  # All that take part, or that are still suspect.
    trials: int
    searched: int  # How many nodes could have been at fault.


@dataclass(frozen=True)
class Float16Overflow:
    tensor: str
    node: NamedNode  # What makes it, or for a weight or a divisor what reads it.
    size: float | None  # Its value that is furthest from zero, in float32. A weight's is lost, a divisor's is 0.


@dataclass(frozen=True)
class Float16Repair:
    overflow: Float16Overflow
    verified: bool
