"""`l1`, `l2` and `linf`: a norm of the error, over the same norm of expected."""

import math
from abc import abstractmethod

import numpy as np

from verifier.numerics.block import Vectors
from verifier.numerics.rules.base import VectorRule, register
from verifier.numerics.sums import Magnitudes, Sums


class Norm(VectorRule):
    modifiers = ("direction", "along")

    @staticmethod
    @abstractmethod
    def norm(magnitudes: Magnitudes, count: int = 1) -> np.ndarray:
        """In the magnitudes' unit. With a `count`, the value of each of so many equal elements that have this norm."""

    def tally(self, vectors: Vectors) -> Sums:
        return vectors.sums

    def value(self, tally: Sums) -> np.ndarray:
        error, expected = tally.error, tally.expected
        with np.errstate(all="ignore"):
            ratio = np.ldexp(self.norm(error) / self.norm(expected), error.exponent - expected.exponent)
        # A ratio that underflows is still above a limit of zero.
        return np.where(error.peak > 0, np.maximum(ratio, math.ulp(0)), 0.0)

    def formula(self) -> str:
        return f"{self.key}(actual - expected) / {self.key}(expected) <= {self.limit:g}"

    @property
    def accepts_zero(self) -> bool:
        return self.limit >= 1

    def even_error(self, tally: Sums, count: int) -> float:
        return self.limit * np.ldexp(self.norm(tally.expected, count), tally.expected.exponent).item()


@register("l1")
class L1(Norm):
    key = "l1"

    @staticmethod
    def norm(magnitudes: Magnitudes, count: int = 1) -> np.ndarray:
        return magnitudes.total / count


@register("l2")
class L2(Norm):
    key = "l2"

    @staticmethod
    def norm(magnitudes: Magnitudes, count: int = 1) -> np.ndarray:
        return np.sqrt(magnitudes.squares / count)


@register("linf")
class Linf(Norm):
    key = "linf"

    @staticmethod
    def norm(magnitudes: Magnitudes, count: int = 1) -> np.ndarray:
        return magnitudes.peak
