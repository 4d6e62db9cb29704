"""`precision`, and errors at the level of rounding."""

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import round_to
from verifier.diagnose.evidence import Evidence, rms
from verifier.model.findings import Finding, Kind

NARROWEST_FIRST = ("float8_e5m2", "float8_e4m3fn", "bfloat16", "float16", "float32")


def narrowed(evidence: Evidence) -> Finding | None:
    """Claimed only where every actual value fits a narrower type, and the errors are of that type's size."""
    points, own = evidence.points, dtypes.FLOATS.get(evidence.rule.precision or "")
    if own is None or evidence.pair.actual.traits.text:
        return None
    for name in NARROWEST_FIRST:
        form = dtypes.FLOATS[name]
        if form.bits >= own.bits or not np.array_equal(round_to(points.a, name), points.a):
            continue
        # Each value that needs more bits would fit by chance with probability 2**-(the bits that are missing).
        needing_more = len(np.unique(points.e[round_to(points.e, name) != points.e]))
        small = rms(points.a - points.e) <= min(32 * form.eps, 0.2) * rms(points.e)
        if small and needing_more * (own.bits - form.bits) >= 20:
            return Finding(
                Kind.PRECISION,
                f"computed in {name}: every actual value fits it exactly, and the errors are of its size "
                f"({rms(points.a - points.e) / rms(points.e):.1e} of the values).",
            )
    return None


def is_rounding_level(evidence: Evidence) -> bool:
    form = dtypes.FLOATS.get(evidence.rule.precision or "")
    if form is None or evidence.summary.non_finite or evidence.rule.bounds or evidence.pair.actual.traits.text:
        return False
    return evidence.summary.max_error <= min(64 * form.eps, 0.03) * evidence.summary.max_expected
