"""`kl`: both sides are logits, and KL(softmax(expected) ‖ softmax(actual)) is at most the limit, in nats."""

from dataclasses import dataclass

import numpy as np

from verifier.model.errors import VerifierError
from verifier.numerics.block import Vectors
from verifier.numerics.rules.base import Rule, Setting, VectorRule, register


@dataclass(frozen=True)
class Softmaxes:
    """With x = expected - its peak and y = actual - its peak, so that nothing overflows and an offset cancels."""

    expected_peak: np.ndarray  # -inf for a piece with nothing to compare
    actual_peak: np.ndarray
    expected_mass: np.ndarray  # Σ exp(x)
    actual_mass: np.ndarray  # Σ exp(y)
    gap: np.ndarray  # Σ exp(x)·(x - y)

    def merged(self, other: "Softmaxes") -> "Softmaxes":
        peaks = np.maximum(self.expected_peak, other.expected_peak), np.maximum(self.actual_peak, other.actual_peak)
        return Softmaxes(*peaks, *(self._sums_below(*peaks) + other._sums_below(*peaks)))

    def _sums_below(self, expected_peak: np.ndarray, actual_peak: np.ndarray) -> np.ndarray:
        """The three sums, had these been the peaks."""
        with np.errstate(all="ignore"):
            x, y = _below(self.expected_peak, expected_peak), _below(self.actual_peak, actual_peak)
            gap = _weighted(np.exp(x), self.gap + self.expected_mass * (x - y))
            return np.stack([np.exp(x) * self.expected_mass, np.exp(y) * self.actual_mass, gap])


def _below(logits: np.ndarray, peak: np.ndarray) -> np.ndarray:
    return logits - np.where(np.isfinite(peak), peak, 0.0)


def _weighted(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A weight of zero counts for nothing, even of an infinity."""
    return np.where(weights > 0, weights * values, 0.0)


def _exponentials(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    peak = logits.max(axis=1)
    below = _below(logits, peak[:, None])
    return peak, below, np.exp(below)


@register("kl")
class KullbackLeibler(VectorRule):
    key = "kl"
    modifiers = ("allow", "along")
    is_for_logits = True

    @classmethod
    def build(cls, setting: Setting) -> Rule:
        assert setting.layout
        if setting.layout.length == 1:
            problem = f"`kl` could never fail, since the vectors along axis {setting.layout.axis} have one value each."
            raise VerifierError(problem, hint="Name another axis with `along`.", key="kl")
        return super().build(setting)

    def tally(self, vectors: Vectors) -> Softmaxes:
        (actual_peak, y, q), (expected_peak, x, p) = map(_exponentials, vectors.logits)
        return Softmaxes(expected_peak, actual_peak, p.sum(axis=1), q.sum(axis=1), _weighted(p, x - y).sum(axis=1))

    def value(self, tally: Softmaxes) -> np.ndarray:
        with np.errstate(all="ignore"):
            divergence = tally.gap / tally.expected_mass + np.log(tally.actual_mass / tally.expected_mass)
        # Rounding leaves about 1e-16 of either sign where the true value is zero.
        return np.where(tally.expected_mass > 0, np.maximum(divergence, 0.0), 0.0)

    def formula(self) -> str:
        return f"KL(expected ‖ actual) <= {self.limit:g}"

    def blame(self, vectors: Vectors) -> np.ndarray:
        """The change in probability."""
        (_, _, q), (_, _, p) = map(_exponentials, vectors.logits)
        return np.abs(p / p.sum(axis=1, keepdims=True) - q / q.sum(axis=1, keepdims=True))
