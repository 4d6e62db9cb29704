"""Advice for a failure whose errors are no larger than rounding can make them."""

from verifier.diagnose.evidence import Evidence
from verifier.model.findings import Finding, Kind

# A float32 sum of a million terms can be off by a few hundred steps of its largest result, which is 3e-5.
# As many steps of a half-precision type would be most of the value, so 3% is the limit there.
MOST_STEPS, LARGEST_ERROR = 256, 0.03
# A correct kernel rounds each row's sum, and errs most where terms cancel, so these do not rule rounding out.
COMPATIBLE = (Kind.NORMALISATION, Kind.BY_VALUE)


def advice(evidence: Evidence, causes: list[Finding]) -> str | None:
    criteria = evidence.criteria
    preset = criteria.tolerance.preset if criteria.tolerance else None
    if criteria.baseline or preset == "rounding":
        return None  # these have measured what rounding can do
    if any(cause.kind not in COMPATIBLE for cause in causes) or not is_rounding_level(evidence):
        return None
    level = f"the errors are at the level of {criteria.precision} rounding."
    baseline = "a `baseline`, a trusted implementation at the same precision"
    if preset == "auto" and evidence.pair.inputs:
        return f"{level} To tell rounding from a bug, use `tolerance: rounding`, or add {baseline}"
    return f"{level} Add {baseline}, to tell rounding from a bug"


def is_rounding_level(evidence: Evidence) -> bool:
    form, summary = evidence.float_format, evidence.summary
    if form is None or summary.non_finite or evidence.is_bounded:
        return False
    return summary.max_error <= min(MOST_STEPS * form.eps, LARGEST_ERROR) * summary.max_expected
