"""The smallest tolerance of the same form that would have passed."""

import math
from dataclasses import replace

import numpy as np

from verifier.diagnose.evidence import spread_sample
from verifier.model.tolerance import Tolerance, Written
from verifier.model.wording import flow_yaml, rounded_up
from verifier.numerics.assess import assess
from verifier.numerics.criteria import resolve
from verifier.numerics.keys import rule_keys
from verifier.numerics.scan import scan
from verifier.numerics.verdict import ArrayVerdict, vectors_accept_zero

KEPT_WITH_ATOL = ("direction", "where", "nan", "inf", "align", "ignore")


def suggestion(verdict: ArrayVerdict) -> str:
    """Ready to paste. Empty where no tolerance would do: a NaN, a missing step, another dtype."""
    tolerance = verdict.criteria.tolerance
    if tolerance is None or verdict.summary.non_finite or verdict.pair.problems:
        return ""
    looser = _loosened(verdict, replace(tolerance, per_key={}).written())
    if any(isinstance(value, float) and not math.isfinite(value) for value in looser.values()):
        return ""
    caveat = ", but that is weak: zero would pass too" if _would_be_weak(verdict, Tolerance.of(looser)) else ""
    return flow_yaml(printable(looser)) + caveat


def _loosened(verdict: ArrayVerdict, written: Written) -> Written:
    changes = [rule.limit_for(float(rule.distance(value))) for rule, value in verdict.broken_array_rules.items()]
    if not verdict.vectors_hold:
        changes += _for_vectors(verdict)
    if not (verdict.elements_hold and verdict.vectors_hold):
        peaks = {rule: verdict.summary.tallies[rule] for rule in verdict.criteria.element_rules}
        changes += [rule.loosened(peak) for rule, peak in peaks.items() if peak.used > 1]
    if written.get("preset") == "auto" and any(keys and keys.keys() & rule_keys().keys() for keys in changes):
        del written["preset"]
    for keys in changes:
        if keys is None:
            kept = {key: value for key, value in written.items() if key in KEPT_WITH_ATOL}
            return {"atol": rounded_up(_unrounded_error(verdict))} | kept
        written |= keys
    return Tolerance.of(written).written()


def _for_vectors(verdict: ArrayVerdict) -> list[Written | None]:
    """A limit for each broken rule that has one. The vectors that break the others can only be excused."""
    census = verdict.census
    assert census
    limits = {rule: rule.limit_for(float(rule.distance(spread.worst))) for rule, spread in census.spreads.items()}
    changes = [limit for rule, limit in limits.items() if limit and census.spreads[rule].broken]
    left = min(sum(census.spreads[rule].broken for rule, limit in limits.items() if not limit), census.failing)
    if left == census.count:  # `allow` never excuses all
        return [None]
    return [*changes, {"allow": left}] if left > verdict.excusable else list(changes)


def _unrounded_error(verdict: ArrayVerdict) -> float:
    if not verdict.criteria.round_expected:
        return verdict.summary.max_error
    return scan(verdict.pair, replace(verdict.criteria, round_actual=None, round_expected=None)).summary.max_error


def _would_be_weak(verdict: ArrayVerdict, tolerance: Tolerance) -> bool:
    pair = verdict.pair
    criteria = resolve(tolerance, pair, verdict.criteria.baseline)
    judged = assess(pair, criteria, spread_sample(pair.size))
    mostly = 2 * np.count_nonzero(judged.zero_would_pass()) > np.count_nonzero(judged.e)
    return bool(mostly) and vectors_accept_zero(pair, criteria)


def printable(tolerance: Written) -> Written:
    """With its expressions as text."""
    return {key: str(value) if key in ("where", "beta", "relative_to") else value for key, value in tolerance.items()}
