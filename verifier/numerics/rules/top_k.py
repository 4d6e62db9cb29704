"""`top_k`: whatever could be among a vector's k largest in actual is among its k largest in expected.

Ties count in expected's favour and against actual's. With k = 1, actual [1, 2, 0] meets expected [5, 5, 1], where
either of two is the largest. Actual [0, 0, 0] does not meet [5, 4, 1], since any of its three could be picked.
"""

from dataclasses import dataclass

import numpy as np

from verifier.model.errors import VerifierError
from verifier.model.tolerance import Written
from verifier.numerics.block import Vectors
from verifier.numerics.rules.base import Setting, VectorRule, register


@dataclass(frozen=True)
class Leaders:
    """Up to k columns each, in no order. Places that hold nothing are -inf."""

    k: int
    expected: np.ndarray  # its largest values
    actual: np.ndarray  # its largest; of those that tie for the last place, the ones that expected puts lowest
    standing: np.ndarray  # expected's values at those places

    @classmethod
    def among(cls, k: int, expected: np.ndarray, actual: np.ndarray, standing: np.ndarray) -> "Leaders":
        if actual.shape[1] <= k:
            return cls(k, expected, actual, standing)
        last = _kth_largest(actual, k)
        preference = np.where(actual > last, -np.inf, np.where(actual == last, standing, np.inf))
        chosen = np.argpartition(preference, k - 1, axis=1)[:, :k]
        picked = (np.take_along_axis(side, chosen, axis=1) for side in (actual, standing))
        return cls(k, np.partition(expected, -k, axis=1)[:, -k:].copy(), *picked)

    def merged(self, other: "Leaders") -> "Leaders":
        sides = ((self.expected, other.expected), (self.actual, other.actual), (self.standing, other.standing))
        return Leaders.among(self.k, *map(np.hstack, sides))


def _kth_largest(rows: np.ndarray, k: int) -> np.ndarray:
    return np.partition(rows, -k, axis=1)[:, -k, None]


@register("top_k")
class TopK(VectorRule):
    key = "top_k"
    modifiers = ("allow", "along")
    is_for_logits = True
    is_graded = False

    @classmethod
    def build(cls, setting: Setting) -> "TopK":
        assert setting.layout
        k, length = int(setting.tolerance.limits["top_k"]), setting.layout.length
        if 0 < length <= k:
            raise VerifierError(
                f"`top_k: {k}` could never fail, since the vectors along axis {setting.layout.axis} "
                f"have a length of {length}.",
                hint="Lower it, or name another axis with `along`.",
                key="top_k",
            )
        return cls(k)

    @property
    def kept(self) -> int:
        return int(self.limit)

    def tally(self, vectors: Vectors) -> Leaders:
        actual, expected = vectors.logits
        return Leaders.among(self.kept, expected, actual, expected)

    def value(self, tally: Leaders) -> np.ndarray:
        """How far below expected's k-th largest it puts the lowest of actual's leaders."""
        lowest = np.where(np.isfinite(tally.actual), tally.standing, np.inf).min(axis=1)
        with np.errstate(over="ignore"):
            return np.maximum(tally.expected.min(axis=1) - lowest, 0.0)

    def formula(self) -> str:
        return f"top_{self.kept}(actual) ⊆ top_{self.kept}(expected)"

    def holds(self, value: np.ndarray) -> np.ndarray:
        return value <= 0

    def used(self, value: np.ndarray) -> np.ndarray:
        return np.where(value > 0, 1 + value, 0.0)

    @classmethod
    def limit_for(cls, distance: float) -> Written | None:
        return None  # a larger k is not always a looser one

    def blame(self, vectors: Vectors) -> np.ndarray:
        """The leader of actual that expected puts lowest."""
        actual, expected = vectors.logits
        return np.where((actual >= _kth_largest(actual, self.kept)) & np.isfinite(actual), -expected, -np.inf)
