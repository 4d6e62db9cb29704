"""`scaled` and `offset`."""

import numpy as np

from verifier.diagnose.evidence import Evidence, Points, rms
from verifier.model.findings import Finding, Kind

FEWEST = 3


def _short(value: complex) -> str:
    """Four digits, and more where a factor is close to 1."""
    if value.imag:
        return f"({value:.4g})"
    return next(text for digits in (4, 7, 10, 17) if (text := f"{value.real:.{digits}g}") != "1" or value == 1)


def fit(points: Points) -> Finding | None:
    size = rms(points.e)
    if len(points.a) < FEWEST:
        return None
    offset = (points.a - points.e).mean()
    as_offset = points.misfit(points.e + offset)
    as_scaled = None
    if size and np.count_nonzero(np.abs(points.e) > 0.05 * size) >= FEWEST:
        unit = points.e / size
        factor = np.vdot(unit, points.a / size) / np.vdot(unit, unit)
        as_scaled = points.misfit(factor * points.e) if abs(factor) > 1e-30 else None
    # A few points fit a loose model by chance, so they must fit closely.
    close = 0.3 if len(points.a) >= 16 else 0.05 if len(points.a) >= 6 else 0.005
    # Where expected hardly varies both fit, and neither is claimed unless it fits far better.
    if as_scaled is not None and as_scaled <= close and (as_offset is None or 3 * as_scaled + 1e-9 < as_offset):
        sign = " The sign is flipped." if abs(factor + 1) < 0.01 else ""
        return Finding(Kind.SCALED, f"actual ≈ {_short(complex(factor))} × expected.{sign}")
    if as_offset is not None and as_offset <= close and (as_scaled is None or 3 * as_offset + 1e-9 < as_scaled):
        term = f"- {-offset:.4g}" if np.isrealobj(offset) and offset < 0 else f"+ {offset:.4g}"
        return Finding(Kind.OFFSET, f"actual ≈ expected {term}.")
    return None


def scaled_or_offset(evidence: Evidence) -> Finding | None:
    return fit(evidence.points)
