"""What the failing cases of a matrix share."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Params = dict[str, Any]


@dataclass(frozen=True)
class Condition:
    name: str
    text: str
    cases: frozenset[int]  # those for which it holds
    cost: int  # the plainer condition is preferred


def _conditions(name: str, values: list[Any]) -> Iterator[Condition]:
    def where(text: str, cost: int, holds: Any) -> Condition:
        return Condition(name, f"{name} {text}", frozenset(i for i, x in enumerate(values) if holds(x)), cost)

    distinct = list({repr(value): value for value in values}.values())
    for one in distinct[:64]:
        yield where(f"is {one}", 1, lambda x, one=one: x == one)
        if len(distinct) > 2:
            yield where(f"is not {one}", 4, lambda x, one=one: x != one)
    if len(distinct) > 2 and all(type(value) is int for value in distinct):
        for divisor in (2**power for power in range(12, 0, -1)):
            # Of the powers of two that split the values alike, the largest comes first.
            if any(value % divisor == 0 and value for value in distinct):
                yield where(f"is not a multiple of {divisor}", 2, lambda x, divisor=divisor: x % divisor)
                yield where(f"is a multiple of {divisor}", 5, lambda x, divisor=divisor: x % divisor == 0)


def _thresholds(name: str, values: list[Any], failing: frozenset[int]) -> Iterator[Condition]:
    if all(type(value) in (int, float) for value in values) and len(set(values)) > 2:
        low, high = min(values[i] for i in failing), max(values[i] for i in failing)
        yield Condition(name, f"{name} is at least {low}", frozenset(i for i, x in enumerate(values) if x >= low), 3)
        yield Condition(name, f"{name} is at most {high}", frozenset(i for i, x in enumerate(values) if x <= high), 3)


def shared_by_failures(passing: list[Params], failing: list[Params]) -> str | None:
    """A sentence that is true of every failing case and of no passing one."""
    cases = failing + passing
    if not passing or not failing or (len(failing) == 1 and len(cases[0]) > 1):
        return None
    target = frozenset(range(len(failing)))
    conditions: list[Condition] = []
    for name in (name for name in cases[0] if all(name in case for case in cases)):
        values = [case[name] for case in cases]
        conditions += [*_conditions(name, values), *_thresholds(name, values, target)]
    conditions.sort(key=lambda condition: condition.cost)
    necessary = [condition for condition in conditions if target <= condition.cases][:40]
    for count in (1, 2, 3):
        for group in itertools.combinations(necessary, count):
            if frozenset.intersection(*(condition.cases for condition in group)) == target:
                return "fails only where " + " and ".join(condition.text for condition in group)
    sufficient = [condition for condition in conditions if condition.cases and condition.cases <= target][:40]
    for one, other in itertools.combinations(sufficient, 2):
        # Any two failures are "this or that"; it says something only where each covers several.
        if one.cases | other.cases == target and min(len(one.cases), len(other.cases)) > 1:
            return f"fails only where {one.text} or {other.text}"
    return None
