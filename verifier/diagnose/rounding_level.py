"""Advice for a failure whose errors are no larger than rounding can make them."""

from verifier.diagnose.evidence import Evidence

# A float32 sum of a million terms can be off by a few hundred steps of its largest result, which is 3e-5.
# As many steps of a half-precision type would be most of the value, so 3% is the limit there.
MOST_STEPS, LARGEST_ERROR = 256, 0.03


def is_rounding_level(evidence: Evidence) -> bool:
    form, summary = evidence.float_format, evidence.summary
    if form is None or summary.non_finite or evidence.is_bounded:
        return False
    return summary.max_error <= min(MOST_STEPS * form.eps, LARGEST_ERROR) * summary.max_expected
