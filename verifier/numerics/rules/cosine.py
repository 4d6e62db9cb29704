"""`cosine`: the two sides point the same way."""

import math

import numpy as np

from verifier.model.tolerance import Written
from verifier.model.wording import rounded_up
from verifier.numerics.block import Vectors
from verifier.numerics.rules.base import Numbers, VectorRule, register
from verifier.numerics.rules.norms import L2
from verifier.numerics.sums import Sums


@register("cosine")
class Cosine(VectorRule):
    key = "cosine"

    def tally(self, vectors: Vectors) -> Sums:
        return vectors.sums

    def value(self, tally: Sums) -> np.ndarray:
        """Zeros have no direction: they are alike, and at right angles to anything else."""
        actual, expected = tally.actual.squares, tally.expected.squares
        with np.errstate(all="ignore"):
            cosine = np.clip(tally.products / np.sqrt(actual * expected), -1, 1)
        return np.where((actual > 0) & (expected > 0), cosine, actual == expected)

    def formula(self) -> str:
        return f"cosine(actual, expected) >= {self.limit:.15g}"

    def shown(self, value: float) -> str:
        """With enough digits to tell it from 1: 0.99999987 is not 1."""
        return f"{value:.6g}" if value < 0.9999 or value == 1 else f"{value:.{2 - math.floor(math.log10(1 - value))}g}"

    def distance(self, value: Numbers) -> Numbers:
        return 1 - value

    def holds(self, value: np.ndarray) -> np.ndarray:
        return value >= self.limit

    @classmethod
    def limit_for(cls, distance: float) -> Written:
        return {"cosine": max(round(1 - rounded_up(distance), 17), -1)}

    @property
    def accepts_zero(self) -> bool:
        return self.limit <= 0

    def even_error(self, tally: Sums, count: int) -> float:
        return L2(math.sqrt(1 - self.limit)).even_error(tally, count)
