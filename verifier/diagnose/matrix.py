"""What the failing cases of a matrix, or the failing examples of a search, share."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

from verifier.model.space import Params
from verifier.model.wording import counted

MOST_VALUES = 64  # of one name, that are each tried as "is this"
MOST_CONDITIONS = 40  # that are combined: they make 9,880 triples
DIVISORS = [2**power for power in range(12, 0, -1)]  # of those that split the cases alike, the largest is named


class Plainness(IntEnum):
    """Of conditions that say the same about these cases, the first is used.

    If 33 fails and 32 and 64 pass, "is 33" is all that is known. If 48 fails too, it "is not a multiple of 32".
    """

    EQUAL = auto()
    NOT_A_MULTIPLE = auto()
    THRESHOLD = auto()
    UNEQUAL = auto()
    A_MULTIPLE = auto()


@dataclass(frozen=True)
class MatrixCondition:
    name: str
    relation: str  # such as "is at least"
    value: str
    plainness: Plainness
    cases: frozenset[int]  # those for which it holds


@dataclass(frozen=True)
class Claim:
    conditions: Sequence[MatrixCondition]
    joint: str  # "and" or "or"
    cases: frozenset[int]

    @property
    def text(self) -> str:
        """Each name once: "n is at least 32 and is neither 33 nor 64"."""
        by_name: dict[str, dict[str, list[str]]] = {}
        for one in self.conditions:
            by_name.setdefault(one.name, {}).setdefault(one.relation, []).append(one.value)
        joint = f" {self.joint} "
        return joint.join(f"{name} {joint.join(self._phrases(said))}" for name, said in by_name.items())

    def _phrases(self, said: dict[str, list[str]]) -> Iterator[str]:
        if self.joint == "and" and {"is at least", "is at most"} <= said.keys():
            yield f"is from {said.pop('is at least')[0]} to {said.pop('is at most')[0]}"
        for relation, values in said.items():
            if relation == "is not" and values[1:]:
                yield f"is neither {' nor '.join(values)}"
            else:
                yield f"{relation} {f' {self.joint} '.join(values)}"


def shared_by_failures(
    passing: Sequence[Params], failing: Sequence[Params], not_run: Sequence[Params] = ()
) -> str | None:
    """A sentence that is true of every failing case and of no passing one, or None.

    `not_run` are the cases that gave no verdict. Where one of them might have failed elsewhere, the sentence says so.
    """
    if not passing or not failing:
        return None
    # One failure among several names has too many descriptions, and one that stopped the rest may be the first of many.
    if len(failing) == 1 and (len(failing[0]) > 1 or not_run):
        return None
    cases = [*failing, *passing, *not_run]
    failed, ran = frozenset(range(len(failing))), frozenset(range(len(failing) + len(passing)))
    conditions: list[MatrixCondition] = []
    for name in failing[0]:
        if all(name in case for case in cases):
            conditions += _conditions(name, [case[name] for case in cases], len(failing), len(ran))
    conditions.sort(key=lambda condition: condition.plainness)
    for claim in itertools.chain(_conjunctions(conditions, failed), _alternatives(conditions, failed, ran)):
        if claim.cases & ran == failed:
            leaves_some_open = any(case not in claim.cases for case in range(len(ran), len(cases)))
            limit = f", of the {counted(len(ran), 'case')} that ran" if leaves_some_open else ""
            return f"fails only where {claim.text}{limit}"
    return None


def _conditions(name: str, values: list[Any], failed: int, ran: int) -> Iterator[MatrixCondition]:
    """The first `failed` values are those of failures, and the first `ran` those of the cases that ran."""

    def where(relation: str, to: object, plainness: Plainness, holds: Callable[[Any], bool]) -> MatrixCondition:
        cases = frozenset(i for i, value in enumerate(values) if holds(value))
        return MatrixCondition(name, relation, str(to), plainness, cases)

    def equal_or_not(one: Any) -> Iterator[MatrixCondition]:
        yield where("is", one, Plainness.EQUAL, lambda value: value == one)
        if len(distinct) > 2:
            yield where("is not", one, Plainness.UNEQUAL, lambda value: value != one)

    def multiple_or_not(divisor: int) -> Iterator[MatrixCondition]:
        yield where("is not a multiple of", divisor, Plainness.NOT_A_MULTIPLE, lambda value: value % divisor != 0)
        yield where("is a multiple of", divisor, Plainness.A_MULTIPLE, lambda value: value % divisor == 0)

    distinct = list({repr(value): value for value in values[:ran]}.values())
    for one in distinct[:MOST_VALUES]:
        yield from equal_or_not(one)
    if len(distinct) <= 2:
        return  # of 32 and 33, "is 33" says all that "is odd" or "is above 32" could
    if all(type(value) is int for value in values):
        for divisor in DIVISORS:
            if any(value and value % divisor == 0 for value in distinct):
                yield from multiple_or_not(divisor)
    if all(type(value) in (int, float) for value in values):
        low, high = min(values[:failed]), max(values[:failed])
        yield where("is at least", low, Plainness.THRESHOLD, lambda value: value >= low)
        yield where("is at most", high, Plainness.THRESHOLD, lambda value: value <= high)


def _conjunctions(conditions: list[MatrixCondition], failed: frozenset[int]) -> Iterator[Claim]:
    """Up to three conditions that every failure meets. The fewest come first, so none follows from the others."""
    necessary = [condition for condition in conditions if failed <= condition.cases][:MOST_CONDITIONS]
    for count in (1, 2, 3):
        for group in itertools.combinations(necessary, count):
            yield Claim(group, "and", frozenset.intersection(*(condition.cases for condition in group)))


def _alternatives(conditions: list[MatrixCondition], failed: frozenset[int], ran: frozenset[int]) -> Iterator[Claim]:
    """Two conditions that only failures meet. Any two failures are "this or that", so each must cover several."""
    sufficient = [one for one in conditions if one.cases & ran <= failed and len(one.cases & ran) > 1]
    for one, other in itertools.combinations(sufficient[:MOST_CONDITIONS], 2):
        yield Claim((one, other), "or", one.cases | other.cases)
