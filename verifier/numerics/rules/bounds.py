"""A check's `bounds`: each value is finite and lies between two numbers. No tolerance key sets this rule."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.values import Dense
from verifier.model.errors import VerifierError
from verifier.numerics.block import Block
from verifier.numerics.rules.base import ElementRule, Numbers


@dataclass(frozen=True, eq=False)
class Bounds(ElementRule):
    low: float | None
    high: float | None

    @classmethod
    def of(cls, bounds: Mapping[str, float], actual: Dense) -> "Bounds":
        low, high = bounds.get("min"), bounds.get("max")
        if low != low or high != high or (low is not None and high is not None and low > high):
            raise VerifierError(f"no value lies between min {low} and max {high}. Correct `bounds`.")
        if actual.dtype in dtypes.COMPLEX_PARTS and (low is not None or high is not None):
            raise VerifierError("complex numbers have no order, so `bounds` cannot apply. Use `transform: abs(value)`.")
        return cls(low, high)

    def nearest(self, actual: np.ndarray) -> np.ndarray:
        """What is expected: each value itself where it is inside, else the bound that it crosses."""
        given = [bound for bound in (self.low, self.high) if bound is not None]
        if not given:
            return actual
        if actual.dtype.kind in "iu":
            limits = np.iinfo(actual.dtype)
            if all(isinstance(bound, int) and limits.min <= bound <= limits.max for bound in given):
                return np.clip(actual, self.low, self.high)
        return np.clip(widen(actual), *self.interval)

    @property
    def interval(self) -> tuple[float, float]:
        return -np.inf if self.low is None else float(self.low), np.inf if self.high is None else float(self.high)

    def allowance(self, block: Block) -> Numbers:
        return 0.0

    def formula(self, error: str) -> str:
        if self.low is None and self.high is None:
            return "the finite numbers"
        return f"{'' if self.low is None else f'{self.low} <= '}value{'' if self.high is None else f' <= {self.high}'}"
