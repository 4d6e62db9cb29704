"""`scaled` and `offset`: actual is expected times one factor, or plus one constant."""

import math

import numpy as np

from verifier.diagnose.evidence import Evidence, Points, rms
from verifier.model.findings import Finding, Kind

FEWEST = 3
# Where expected hardly varies both fit: 2 for 1 is "times 2" and "plus 1". One must fit three times as well.
FAR_BETTER = 3


def find(evidence: Evidence) -> Finding | None:
    return fit(evidence.points)


def fit(points: Points) -> Finding | None:
    if len(points) < FEWEST:
        return None
    offset, factor = (points.a - points.e).mean(), _factor(points)
    as_offset = points.misfit(points.e + offset)
    as_scaled = math.inf if factor is None else points.misfit(factor * points.e)
    limit = _largest_misfit(len(points))
    if factor is not None and as_scaled <= limit and _is_far_better(as_scaled, as_offset):
        sign = " The sign is flipped." if abs(factor + 1) < 0.01 else ""
        return Finding(Kind.SCALED, f"actual ≈ {factor_text(factor)} × expected.{sign}")
    if as_offset <= limit and _is_far_better(as_offset, as_scaled):
        term = f"- {-offset:.4g}" if np.isrealobj(offset) and offset < 0 else f"+ {offset:.4g}"
        return Finding(Kind.OFFSET, f"actual ≈ expected {term}.")
    return None


def factor_text(factor: complex) -> str:
    """Four digits, and more where those would read as 1: 1.414, but 1.0001."""
    if factor.imag:
        return f"({factor:.4g})"
    for digits in (4, 7, 10):
        if (text := f"{factor.real:.{digits}g}") != "1":
            return text
    return f"{factor.real:.17g}"


def _factor(points: Points) -> complex | None:
    """By least squares. None where it would rest on one or two large values, as with [900, 0.1, 0.2], or is zero."""
    size = rms(points.e)
    if not size or np.count_nonzero(np.abs(points.e) > 0.05 * size) < FEWEST:
        return None
    unit = points.e / size  # so that squares neither overflow nor vanish
    factor = (np.vdot(unit, points.a / size) / np.vdot(unit, unit)).item()
    return factor if abs(factor) > 1e-30 else None


def _largest_misfit(count: int) -> float:
    """Few points fit a loose model by chance: any three that are each 10% to 13% high look like "times 1.11"."""
    if count >= 16:
        return 0.3
    return 0.05 if count >= 6 else 0.005


def _is_far_better(misfit: float, other: float) -> bool:
    return FAR_BETTER * misfit + 1e-9 < other  # two exact fits differ only by rounding
