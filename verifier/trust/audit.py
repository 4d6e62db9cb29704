"""Mutation testing for a tolerance: which planted faults would it let through?"""

import bisect
from dataclasses import replace

from verifier.arrays.values import Dense
from verifier.model.findings import Finding, Kind, Level
from verifier.model.result import Audit
from verifier.model.wording import listing
from verifier.numerics.comparison import Comparison
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair
from verifier.numerics.rules.band import Band
from verifier.numerics.verdict import decide
from verifier.trust import faults

DESCRIPTIONS = {
    "zeros": "all zeros",
    "doubled": "twice the values",
    "negated": "the values with their signs flipped",
    "shifted": "the values moved by one place",
    "last_row": "a last row set to 0",
    "one_element": "one element moved by the largest magnitude",
    "nan": "one NaN",
}
SCALE_ERRORS = [float(f"{digit}e{exponent}") for exponent in range(-16, 0) for digit in (1, 2, 5)] + [1.0]


def _passes(pair: Pair, criteria: Criteria, actual: Dense) -> bool:
    return decide(replace(pair, actual=actual), criteria).passed


def _is_fault(pair: Pair, criteria: Criteria, actual: Dense) -> bool:
    """Whether it moves any value to a side that is checked. Under `at_most`, a time of zero is no fault."""
    unmoved = Criteria((Band(0.0),), "float64", direction=criteria.direction, nan="equal")
    return not _passes(replace(pair, expected=pair.actual), unmoved, actual)


def _smallest_scale_error(pair: Pair, criteria: Criteria) -> float | None:
    """The smallest that is caught both upwards and downwards; for a one-sided rule, on its side."""
    one_sided = criteria.direction or (criteria.bounds and None in criteria.bounds)

    def caught(error: float) -> bool:
        failing = (not _passes(pair, criteria, faults.scaled(pair.actual, 1 + sign * error)) for sign in (1, -1))
        return any(failing) if one_sided else all(failing)

    found = bisect.bisect_left(SCALE_ERRORS, True, key=caught)
    return SCALE_ERRORS[found] if found < len(SCALE_ERRORS) else None


def audit(comparison: Comparison, accepted: list[str]) -> tuple[Audit, list[Finding]]:
    """Plant each fault in each entry on its own, so that one strict entry cannot cover for a lax one."""
    caught: set[str] = set()
    survivors: dict[str, list[str | None]] = {}
    scale_errors = []
    for key in comparison.keys()[0]:
        pair, criteria = comparison.prepare(key)
        if not pair.size:
            continue
        for fault, actual in faults.planted(pair, criteria.direction):
            if not _passes(pair, criteria, actual):
                caught.add(fault)
            elif _is_fault(pair, criteria, actual):
                survivors.setdefault(fault, []).append(key)
        if any(_is_fault(pair, criteria, faults.scaled(pair.actual, factor)) for factor in (2, 0)):
            scale_errors.append(_smallest_scale_error(pair, criteria))
    record = Audit(
        caught=[fault for fault in DESCRIPTIONS if fault in caught and fault not in survivors],
        accepted=[fault for fault in survivors if fault in accepted],
        survived=[fault for fault in survivors if fault not in accepted],
        smallest_scale_error=None if None in scale_errors else max(filter(None, scale_errors), default=None),
    )
    return record, [_survivor(fault, survivors[fault]) for fault in record.survived]


def _survivor(fault: str, keys: list[str | None]) -> Finding:
    place = "" if keys == [None] else f" in {listing(keys, 5)}"
    return Finding(Kind.SURVIVOR, f"`{fault}` survives: {DESCRIPTIONS[fault]}{place} would pass.", Level.FAILURE)
