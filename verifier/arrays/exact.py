"""Whole numbers and decimals that have to be held as floats: beside floats, or with NaN for those that are missing.

Each keeps its `excess`, which is what float64 took off it. The two together are exact to 32 digits.
"""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

import numpy as np

from verifier.arrays.values import Dense, Mapped


def whole_excess(numbers: np.ndarray) -> np.ndarray:
    if numbers.itemsize < 8:
        return np.zeros(numbers.shape)
    low = numbers & 0xFFFFFFFF  # float64 holds each half, and so their distance to the rounded sum
    return ((numbers - low).astype(np.float64) - numbers.astype(np.float64)) + low.astype(np.float64)


def excess_of(whole: Dense) -> Dense | None:
    """None where float64 holds every value, as it nearly always does."""
    excess = Mapped("float64", whole_excess, whole)
    return excess if whole.dtype in ("int64", "uint64") and any(block.any() for block in excess.blocks()) else None


def split(numbers: Iterable[Decimal | int | None]) -> tuple[np.ndarray, np.ndarray]:
    """The nearest floats and their excess. None is NaN."""
    given = [Decimal("nan" if number is None else number) for number in numbers]
    floats = np.array([float(number) for number in given])
    finite = zip(given, floats.tolist(), np.isfinite(floats).tolist(), strict=True)
    return floats, np.array([float(Fraction(exact) - Fraction(near)) if ok else 0.0 for exact, near, ok in finite])
