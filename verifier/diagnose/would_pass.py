"""The smallest tolerance of the same form that would have passed."""

import math
from dataclasses import replace

import numpy as np

from verifier.diagnose.evidence import spread_sample
from verifier.model.tolerance import Tolerance
from verifier.model.wording import rounded_up
from verifier.numerics import rule as rules
from verifier.numerics.assess import assess, zero_would_pass
from verifier.numerics.scan import scan
from verifier.numerics.verdict import Verdict


def loosened(verdict: Verdict, tolerance: Tolerance) -> Tolerance | None:
    """None where no tolerance would do: a NaN, a missing step, another dtype."""
    summary, rule = verdict.summary, verdict.rule
    if summary.non_finite or verdict.pair.problems or rule.bounds:
        return None
    keys: Tolerance = {}
    if not verdict.elements_hold:
        factor = summary.max_used
        if factor > 1 and (math.isinf(factor) or rule.printed):
            kept = {key: tolerance[key] for key in ("direction", "where", "nan", "inf") if key in tolerance}
            return _finite({"atol": rounded_up(_unrounded_error(verdict))} | kept)
        if factor > 1 and rule.atol and rule.rtol * factor >= 1:
            # An rtol of 1 accepts anything smaller than expected, so only atol grows.
            keys |= {"atol": rounded_up(summary.max_error), "rtol": rule.rtol}
        elif factor > 1 and rule.atol is not None:
            limits = {"atol": rule.atol, "rtol": rule.rtol}
            keys |= {key: rounded_up(limit * factor) for key, limit in limits.items() if limit}
        if factor > 1 and rule.baseline_limit is not None and summary.max_error > rule.baseline_limit:
            if not rule.baseline_error:
                return _finite({"atol": rounded_up(summary.max_error)})
            ulp = rule.baseline_limit - (rule.baseline_factor or 0) * rule.baseline_error
            keys["baseline_factor"] = rounded_up((summary.max_error - ulp) / rule.baseline_error)
        if rule.ulps is not None and summary.max_ulps > rule.ulps:
            keys["ulps"] = int(summary.max_ulps)
    for name, _ in verdict.broken_norms:
        assert summary.norms
        value = summary.norms.value(name)
        keys[name] = max(round(1 - rounded_up(1 - value), 17), -1) if name == "cosine" else rounded_up(value)
    if "percent" in tolerance and "rtol" in keys:
        keys["percent"] = float(f"{keys.pop('rtol') * 100:.2g}")
    base = {key: value for key, value in tolerance.items() if key != "per_key"}
    if base.get("preset") == "auto" and keys:
        del base["preset"]
    return _finite(base | keys)


def _unrounded_error(verdict: Verdict) -> float:

    if not verdict.rule.round_expected:
        return verdict.summary.max_error
    return scan(verdict.pair, replace(verdict.rule, round_actual=None, round_expected=None)).summary.max_error


def _finite(tolerance: Tolerance) -> Tolerance | None:
    return None if any(isinstance(x, float) and not math.isfinite(x) for x in tolerance.values()) else tolerance


def would_be_weak(verdict: Verdict, tolerance: Tolerance) -> bool:
    pair = verdict.pair
    rule = rules.resolve(tolerance, pair.actual, pair.expected)
    if rule.baseline_factor is not None:
        rule = replace(rule, baseline_limit=max(verdict.summary.max_error, verdict.rule.baseline_limit or 0))
    elements = spread_sample(pair.size)
    judged = assess(pair, rule, elements)
    passes = np.count_nonzero(zero_would_pass(pair, elements, judged))
    return rule.norms_accept_zero and bool(2 * passes > np.count_nonzero(judged.e))


def printable(tolerance: Tolerance) -> Tolerance:
    """With its expressions as text."""
    return {key: str(value) if key in ("where", "beta", "relative_to") else value for key, value in tolerance.items()}
