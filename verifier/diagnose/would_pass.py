"""The smallest tolerance of the same form that would have passed."""

import math
from dataclasses import replace

import numpy as np

from verifier.diagnose.evidence import spread_sample
from verifier.model.tolerance import Tolerance, Written
from verifier.model.wording import flow_yaml, rounded_up
from verifier.numerics.assess import assess
from verifier.numerics.criteria import resolve
from verifier.numerics.scan import scan
from verifier.numerics.verdict import Verdict

KEPT_WITH_ATOL = ("direction", "where", "nan", "inf", "align", "ignore")


def suggestion(verdict: Verdict) -> str:
    """Ready to paste. Empty where no tolerance would do: a NaN, a missing step, another dtype."""
    tolerance = verdict.criteria.tolerance
    if tolerance is None or verdict.summary.non_finite or verdict.pair.problems:
        return ""
    looser = _loosened(verdict, replace(tolerance, per_key={}).written())
    if any(isinstance(value, float) and not math.isfinite(value) for value in looser.values()):
        return ""
    caveat = ", but that is weak: zero would pass too" if _would_be_weak(verdict, Tolerance.of(looser)) else ""
    return flow_yaml(printable(looser)) + caveat


def _loosened(verdict: Verdict, written: Written) -> Written:
    changes = [rule.loosened(float(rule.distance(value))) for rule, value in verdict.broken_array_rules.items()]
    if not verdict.elements_hold:
        peaks = {rule: verdict.summary.tallies[rule] for rule in verdict.criteria.element_rules}
        changes += [rule.loosened(peak) for rule, peak in peaks.items() if peak.used > 1]
    if written.get("preset") == "auto":  # its limits are all in the changes
        del written["preset"]
    for keys in changes:
        if keys is None:
            kept = {key: value for key, value in written.items() if key in KEPT_WITH_ATOL}
            return {"atol": rounded_up(_unrounded_error(verdict))} | kept
        written |= keys
    return Tolerance.of(written).written()


def _unrounded_error(verdict: Verdict) -> float:
    if not verdict.criteria.round_expected:
        return verdict.summary.max_error
    return scan(verdict.pair, replace(verdict.criteria, round_actual=None, round_expected=None)).summary.max_error


def _would_be_weak(verdict: Verdict, tolerance: Tolerance) -> bool:
    pair = verdict.pair
    criteria = resolve(tolerance, pair, verdict.criteria.baseline)
    judged = assess(pair, criteria, spread_sample(pair.size))
    mostly = 2 * np.count_nonzero(judged.zero_would_pass()) > np.count_nonzero(judged.e)
    return bool(mostly) and all(rule.accepts_zero for rule in criteria.array_rules)


def printable(tolerance: Written) -> Written:
    """With its expressions as text."""
    return {key: str(value) if key in ("where", "beta", "relative_to") else value for key, value in tolerance.items()}
