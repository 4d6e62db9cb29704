"""Sums for the norm rules. They are kept as fractions, so that nothing overflows or underflows."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np


@dataclass(frozen=True)
class NormSums:
    error: Fraction = Fraction(0)
    error_squares: Fraction = Fraction(0)
    error_peak: Fraction = Fraction(0)
    expected: Fraction = Fraction(0)
    expected_squares: Fraction = Fraction(0)
    expected_peak: Fraction = Fraction(0)
    actual_squares: Fraction = Fraction(0)
    products: Fraction = Fraction(0)

    def plus(self, other: "NormSums", times: int = 1) -> "NormSums":
        pairs = zip(vars(self), vars(self).values(), vars(other).values(), strict=True)
        return NormSums(*(max(x, y) if name.endswith("peak") else x + y * times for name, x, y in pairs))

    def _ratio_squared(self, name: str) -> tuple[Fraction, Fraction]:
        if name == "l2":
            return self.error_squares, self.expected_squares
        top, bottom = (self.error, self.expected) if name == "l1" else (self.error_peak, self.expected_peak)
        return top * top, bottom * bottom

    def value(self, name: str) -> float:
        if name == "cosine":
            if not (self.actual_squares and self.expected_squares):
                return float(self.actual_squares == self.expected_squares)
            square = min(self.products**2 / (self.actual_squares * self.expected_squares), Fraction(1))
            return root(square) if self.products > 0 else -root(square)
        top, bottom = self._ratio_squared(name)
        return root(top / bottom) if bottom else math.inf if top else 0.0

    def holds(self, name: str, limit: float) -> bool:
        if name == "cosine":
            return self.value(name) >= limit
        top, bottom = self._ratio_squared(name)
        return top <= Fraction(limit) ** 2 * bottom or self.value(name) <= limit > 0


def root(square: Fraction) -> float:
    half = (square.numerator.bit_length() - square.denominator.bit_length()) // 2
    try:
        return math.ldexp(math.sqrt(square / Fraction(4) ** half), half)
    except OverflowError:
        return math.inf


def _scaled(values: np.ndarray) -> tuple[np.ndarray, Fraction]:
    """The values over a power of two that brings the largest near 1, and that power."""
    exponent = math.frexp(np.abs(values).max(initial=0))[1]
    return np.ldexp(values, -exponent), Fraction(2) ** exponent


def _sums(values: np.ndarray) -> tuple[Fraction, Fraction, Fraction]:
    x, unit = _scaled(np.abs(values))
    return Fraction(x.sum()) * unit, Fraction((x * x).sum()) * unit * unit, Fraction(x.max(initial=0)) * unit


def of_block(a: np.ndarray, e: np.ndarray, error: np.ndarray) -> NormSums:
    with np.errstate(all="ignore"):
        if np.isfinite(error).all():
            errors = _sums(error)
        else:  # the difference of two huge numbers overflowed
            total, squares, peak = _sums(np.where(error > 0, a / 4 - e / 4, 0))
            errors = total * 4, squares * 16, peak * 4
        expected = _sums(e)
        if "c" in (a.dtype.kind, e.dtype.kind):
            a, e = (side.astype(np.complex128).view(np.float64) for side in (a, e))
            expected = expected[0], _sums(e)[1], expected[2]
        (x, x_unit), (y, y_unit) = _scaled(a), _scaled(e)
        return NormSums(*errors, *expected, _sums(a)[1], Fraction((x * y).sum()) * x_unit * y_unit)
