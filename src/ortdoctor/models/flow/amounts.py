"""Numbers that are known only in part: sizes, and whatever a graph computes from sizes.

A *selection* is a number given to one thing that may pick nothing, such as a NonZero's mask. A *scenario* is a set of
selections that are all empty. An Amount has bounds that always hold, and its exact value in a few scenarios. With
n the count of selection 0: n is 0 in {0}, max(n, 1) is 1 in {0}, and n + m is 0 only in {0, 1}.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, reduce

Scenario = frozenset[int]
Bounds = tuple[float, float]
INF = math.inf
# These limits keep the work for one node constant, and so the whole analysis linear.
_MOST_SCENARIOS, _MOST_SELECTIONS, _MOST_FACTORS = 16, 2048, 8
_NONE: Mapping[Scenario, float] = {}


class Amount:
    """Compared by identity: two sizes are known to be equal if they are the same object."""

    __slots__ = ("factors", "high", "low", "when")

    def __init__(self, low: float = -INF, high: float = INF, when: Mapping[Scenario, float] = _NONE) -> None:
        self.low, self.high = low, high
        self.when = when if len(when) <= _MOST_SCENARIOS else dict(list(when.items())[-_MOST_SCENARIOS:])
        self.factors: tuple[Amount, ...] = ()  # Kept for a product, so that a Reshape's -1 can cancel them.

    @property
    def value(self) -> int | None:
        """The number itself, if it is always the same whole number."""
        return int(self.low) if self.low == self.high and abs(self.low) != INF and self.low % 1 == 0 else None

    @property
    def gaps(self) -> list[Scenario]:
        """The scenarios in which it is zero."""
        return [scenario for scenario, value in self.when.items() if value == 0]

    def at(self, scenario: Scenario) -> Bounds:
        for known, value in self.when.items():
            if known <= scenario:
                return value, value
        return self.low, self.high

    def is_zero(self, scenario: Scenario) -> bool:
        return self.at(scenario) == (0, 0)

    def is_positive(self, scenario: Scenario) -> bool:
        return self.at(scenario)[0] > 0


@lru_cache(maxsize=4096)
def exactly(number: float) -> Amount:
    return Amount(number, number) if number == number else Amount()


ZERO, ONE = exactly(0), exactly(1)


def some_size(gaps: Iterable[Scenario] = (), low: float = 0) -> Amount:
    when = dict.fromkeys(gaps, 0.0)
    return Amount(0 if when else low, INF, when)


def combine(rule: Callable[..., Bounds], *operands: Amount) -> Amount:
    """Apply a rule on bounds: once in general, and once in each scenario that an operand knows."""
    low, high = rule(*[(operand.low, operand.high) for operand in operands])
    if low == high:
        return exactly(low)
    when: dict[Scenario, float] = {}

    def settle(scenario: Scenario) -> bool:
        if not any(known <= scenario for known in when):
            least, most = rule(*[operand.at(scenario) for operand in operands])
            if least != most:
                return False
            when[scenario] = least
        return True

    unsettled = [left for operand in operands if (left := [each for each in operand.when if not settle(each)])]
    if len(unsettled) > 1:
        # Newest first: a join is empty when the last selection of each branch is, whatever came before.
        for group in itertools.islice(itertools.product(*(left[::-1] for left in unsettled)), _MOST_SCENARIOS):
            if sum(map(len, group)) <= _MOST_SELECTIONS:
                settle(frozenset().union(*group))
    return Amount(low if low == low else -INF, high if high == high else INF, when)


def add(a: Amount, b: Amount) -> Amount:
    if a.value == 0 or b.value == 0:
        return b if a.value == 0 else a
    return combine(lambda x, y: (x[0] + y[0], x[1] + y[1]), a, b)


def subtract(a: Amount, b: Amount) -> Amount:
    if b.value == 0 or a is b:
        return ZERO if a is b else a
    return combine(lambda x, y: (x[0] - y[1], x[1] - y[0]), a, b)


def _times(x: Bounds, y: Bounds) -> Bounds:
    corners = [p * q if p and q else 0 for p in x for q in y]
    low, high = min(corners), max(corners)
    return (low, high) if low > -1e300 and low < 1e300 else (-INF, INF)  # Whole numbers must not grow without end.


def multiply(a: Amount, b: Amount) -> Amount:
    if a.value == 1 or b.value == 1:
        return b if a.value == 1 else a
    result = combine(_times, a, b)
    factors = (a.factors or (a,)) + (b.factors or (b,))
    if result.low != result.high and len(factors) <= _MOST_FACTORS:
        result.factors = factors
    return result


def product(amounts: Iterable[Amount]) -> Amount:
    return reduce(multiply, amounts, ONE)


def _over(x: Bounds, y: Bounds) -> Bounds:
    if y[0] <= 0 <= y[1]:
        return -INF, INF
    if x[0] == x[1] and y[0] == y[1]:
        return x[0] / y[0], x[0] / y[0]
    return _times(x, (1 / y[1], 1 / y[0]))


def divide(a: Amount, b: Amount) -> Amount:
    return a if b.value == 1 else combine(_over, a, b)


def rounded(a: Amount, how: Callable[[float], int] = math.trunc) -> Amount:
    return combine(lambda x: tuple(end if abs(end) == INF else how(end) for end in x), a)  # type: ignore[arg-type,return-value]


def cancel(above: Sequence[Amount], below: Sequence[Amount]) -> Amount:
    """product(above) / product(below), where that is known to be a whole number."""
    top = [factor for amount in above for factor in amount.factors or (amount,)]
    bottom = []
    for factor in (factor for amount in below for factor in amount.factors or (amount,)):
        if factor.value is None and factor in top:
            top.remove(factor)
        else:
            bottom.append(factor)
    free = [factor for factor in top if factor.value is None]
    fixed, divisor = product(factor for factor in top if factor.value is not None).value, product(bottom)
    if fixed is not None and divisor.value and fixed % divisor.value == 0:
        return product([*free, exactly(fixed // divisor.value)])
    whole = product(top)
    return some_size((gap for gap in whole.gaps if not divisor.is_zero(gap)), min(max(whole.low, 0), 1))


def minimum(a: Amount, b: Amount) -> Amount:
    if a.high <= b.low or b.high <= a.low:
        return a if a.high <= b.low else b
    return combine(lambda x, y: (min(x[0], y[0]), min(x[1], y[1])), a, b)


def maximum(a: Amount, b: Amount) -> Amount:
    if a.low >= b.high or b.low >= a.high:
        return a if a.low >= b.high else b
    return combine(lambda x, y: (max(x[0], y[0]), max(x[1], y[1])), a, b)


def greater(a: Amount, b: Amount) -> Amount:
    return combine(lambda x, y: (int(x[0] > y[1]), int(x[1] > y[0])), a, b)


def equal(a: Amount, b: Amount) -> Amount:
    return combine(lambda x, y: (int(x[0] == x[1] == y[0] == y[1]), int(x[0] <= y[1] and y[0] <= x[1])), a, b)


def negate(a: Amount) -> Amount:
    """Logical not."""
    return equal(a, ZERO)


def truth(a: Amount) -> Amount:
    return negate(negate(a))


def choose(condition: Amount, yes: Amount, no: Amount) -> Amount:
    if yes is no or condition.value is not None:
        return no if condition.value == 0 else yes

    def rule(test: Bounds, x: Bounds, y: Bounds) -> Bounds:
        if test[0] > 0:
            return x
        return y if test == (0, 0) else (min(x[0], y[0]), max(x[1], y[1]))

    return combine(rule, condition, yes, no)


def as_size(a: Amount) -> Amount:
    """A number that is used as a size, and so is not negative."""
    return maximum(a, ZERO)


def broadcast(a: Amount, b: Amount) -> Amount:
    if a is b or a.value == 1 or b.value == 1:
        return b if a.value == 1 else a
    if a.value is not None or b.value is not None:
        return a if a.value is not None else b
    if a.when and b.when and a.when != b.when:
        return some_size(a.gaps + b.gaps)
    return b if b.when and not a.when else a


def slice_length(size: Amount, start: Amount, end: Amount, stride: int) -> Amount:
    if stride == 1 and start.value == 0 and (end is size or end.low >= 2**31 - 1):
        return size

    def rule(n: Bounds, first: Bounds, last: Bounds) -> Bounds:
        if all(low == high and abs(low) != INF for low, high in (n, first, last)):
            length = len(range(*slice(int(first[0]), int(last[0]), stride).indices(max(int(n[0]), 0))))
            return length, length
        if last == (0, 0) and stride > 0:
            return 0, 0
        return (min(n[0], last[0], 1) if first == (0, 0) and stride > 0 and last[0] > 0 else 0), n[1]

    return combine(rule, size, start, end)
