"""Mutation testing for a tolerance: which planted faults would it let through?"""

import bisect
from dataclasses import replace

from verifier.arrays.values import Dense
from verifier.model.findings import Finding, Kind, Level
from verifier.model.result import Audit
from verifier.model.wording import listing
from verifier.numerics.comparison import Comparison
from verifier.numerics.pair import Pair
from verifier.numerics.rule import Rule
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


def _passes(pair: Pair, rule: Rule, actual: Dense) -> bool:
    return decide(replace(pair, actual=actual), rule).passed


def _changes_something(pair: Pair, actual: Dense) -> bool:
    return not _passes(replace(pair, expected=pair.actual), Rule("float64", atol=0.0, nan="equal"), actual)


def _smallest_scale_error(pair: Pair, rule: Rule) -> float | None:
    """The smallest that is caught both upwards and downwards; for a one-sided rule, on its side."""
    one_sided = rule.direction or (rule.bounds and None in rule.bounds)

    def caught(error: float) -> bool:
        failing = (not _passes(pair, rule, faults.scaled(pair.actual, 1 + sign * error)) for sign in (1, -1))
        return any(failing) if one_sided else all(failing)

    found = bisect.bisect_left(SCALE_ERRORS, True, key=caught)
    return SCALE_ERRORS[found] if found < len(SCALE_ERRORS) else None


def audit(comparison: Comparison, accepted: list[str]) -> tuple[Audit, list[Finding]]:
    """Plant each fault in each entry on its own, so that one strict entry cannot cover for a lax one."""
    tried: set[str] = set()
    survivors: dict[str, list[str | None]] = {}
    scale_errors = []
    for key in comparison.keys()[0]:
        pair, rule = comparison.prepare(key)
        for fault, actual in faults.planted(pair, rule.direction) if pair.size else ():
            if not _passes(pair, rule, actual):
                tried.add(fault)
            elif _changes_something(pair, actual):
                survivors.setdefault(fault, []).append(key)
        if pair.size and _changes_something(pair, faults.scaled(pair.actual, 2)):
            scale_errors.append(_smallest_scale_error(pair, rule))
    record = Audit(
        caught=[fault for fault in DESCRIPTIONS if fault in tried - survivors.keys()],
        accepted=[fault for fault in survivors if fault in accepted],
        survived=[fault for fault in survivors if fault not in accepted],
        smallest_scale_error=None if None in scale_errors else max(scale_errors, default=None),  # type: ignore[type-var]
    )
    findings = []
    for fault in record.survived:
        place = "" if survivors[fault] == [None] else f" in {listing(survivors[fault], 5)}"
        text = f"`{fault}` survives: {DESCRIPTIONS[fault]}{place} would pass."
        findings.append(Finding(Kind.SURVIVOR, text, Level.FAILURE))
    return record, findings
