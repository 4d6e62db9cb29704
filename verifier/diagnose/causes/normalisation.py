"""`normalisation`: each vector along one axis is expected's times a factor of its own.

A softmax that sums its padding, or a norm that divides by the wrong count or misplaces its epsilon, looks so.
"""

from dataclasses import dataclass

import numpy as np

from verifier.diagnose.causes.affine import factor_text
from verifier.diagnose.evidence import Evidence, Points, rms
from verifier.model.findings import Finding, Kind

FIRST_TRY = 4  # vectors: most axes are ruled out by these, without reading the rest
VECTORS = 128
# One value of each vector fixes its factor and proves nothing, so one-hot rows never count. It takes this many more.
WITNESSES = 8
# A factor for each vector always fits better than one for all. On mere noise it leaves 70% of the misfit in vectors
# of two, and 99% in vectors of 50. To be claimed it must leave less than a quarter.
FAR_BETTER = 4


@dataclass(frozen=True)
class Fit:
    """Each array has a row for each vector."""

    a: np.ndarray
    e: np.ndarray
    wrong: np.ndarray
    noise: np.ndarray
    factors: np.ndarray

    @property
    def left(self) -> np.ndarray:
        return np.abs(self.a - self.factors * self.e)

    def holds(self) -> bool:
        """Beyond noise, a factor may miss by 2% of what it changes: one of 1.5 predicts 3 for 2, give or take 0.02."""
        return bool((self.left <= self.noise + 0.02 * np.abs((self.factors - 1) * self.e)).all())


def find(evidence: Evidence) -> Finding | None:
    if not evidence.is_array or evidence.is_vector:
        return None
    for axis in reversed(evidence.long_axes):
        if not _fit(evidence.vectors(axis, FIRST_TRY)).holds():
            continue
        fit = _fit(evidence.vectors(axis, VECTORS))
        if fit.holds() and _has_witnesses(fit) and _beats_simpler_causes(fit):
            return Finding(Kind.NORMALISATION, _text(evidence, axis, fit))
    return None


def _fit(points: Points) -> Fit:
    a, e = np.where(points.is_usable, points.a, 0), np.where(points.is_usable, points.e, 0)
    peaks = np.abs(e).max(axis=1, keepdims=True)
    unit = e / peaks  # so that squares neither overflow nor vanish
    factors = (unit.conj() * a / peaks).sum(axis=1, keepdims=True) / (np.abs(unit) ** 2).sum(axis=1, keepdims=True)
    return Fit(a, e, points.wrong, np.where(points.is_usable, points.noise, 0), np.where(peaks > 0, factors, 1))


def _has_witnesses(fit: Fit) -> bool:
    """Whether the factors explain errors that did not choose them. Under a loose `atol` anything small "fits"."""
    is_wrong = fit.wrong.any(axis=1)
    explained = (np.abs(fit.a - fit.e) > FAR_BETTER * fit.left) & (fit.a != 0)
    witnesses = np.maximum(explained[is_wrong].sum(axis=1) - 1, 0)
    # In most vectors, most of the values that are not zero: a row with one huge, wrong value is not renormalised.
    is_convincing = 2 * witnesses >= np.maximum(np.count_nonzero(fit.e[is_wrong], axis=1) - 1, 1)
    return bool(witnesses.sum() >= WITNESSES and 2 * is_convincing.sum() > is_wrong.sum())


def _beats_simpler_causes(fit: Fit) -> bool:
    """One factor for all is `scaled`, and where vectors hardly vary, a constant for each would do as well."""
    size, error = rms(fit.e), fit.a - fit.e
    unit = fit.e / size
    one_factor = np.vdot(unit, fit.a / size) / np.vdot(unit, unit)
    rivals = fit.a - one_factor * fit.e, error - error.mean(axis=1, keepdims=True)
    exact = 1e-15 * rms(fit.a)  # two fits that leave only float64's rounding cannot be told apart
    return all(rms(left) > FAR_BETTER * (rms(fit.left) + exact) for left in rivals)


def _text(evidence: Evidence, axis: int, fit: Fit) -> str:
    factors = fit.factors[fit.wrong.any(axis=1), 0]
    if np.iscomplexobj(factors):
        seen = f"such as {factor_text(factors[0])}"
    else:
        low, high = factor_text(factors.min()), factor_text(factors.max())
        seen = f"such as {low}" if low == high else f"from about {low} to {high}"
    return (
        f"each {evidence.vector_along(axis)} is expected's times a factor of its own, {seen}. "
        "Is the sum, norm or scale that belongs to it right?"
    )
