"""The warnings that a verdict comes with: reasons to trust it less than it seems."""

from verifier.arrays import dtypes
from verifier.model.findings import Finding, Kind, Level, unchecked
from verifier.numerics.precision import own_dtype
from verifier.numerics.verdict import Verdict


def warnings_of(verdict: Verdict) -> list[Finding]:
    return [finding for check in (_nothing_finite, _weak, _coarse_expected) if (finding := check(verdict))]


def _nothing_finite(verdict: Verdict) -> Finding | None:
    if verdict.passed and verdict.summary.compared and not verdict.has_finite_value():
        return unchecked("every value is NaN or infinite on both sides, so no number was compared.")
    return None


def _weak(verdict: Verdict) -> Finding | None:
    if not (verdict.passed and verdict.is_weak):
        return None
    what = "an error as large as the value itself" if verdict.criteria.direction else "zero"
    text = (
        f"{what} would also have passed for most of the non-zero expected values. "
        "Tighten the tolerance, or scale the inputs."
    )
    return Finding(Kind.WEAK, text, Level.WARNING)


def _coarse_expected(verdict: Verdict) -> Finding | None:
    pair, criteria = verdict.pair, verdict.criteria
    if criteria.tolerance is None or criteria.tolerance.preset != "auto":
        return None
    own = dtypes.real_part(own_dtype(pair.actual, pair.expected))
    if own not in dtypes.FLOATS or own == criteria.precision:
        return None
    text = f"expected is {pair.expected.dtype}, less precise than actual's {own}, so `auto` uses its looser limits."
    return Finding(Kind.COARSE_EXPECTED, text, Level.WARNING)
