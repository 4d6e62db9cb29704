"""The sums behind the norms and the cosine, for each of some vectors.

They are held in units of a power of two near the vector's largest value, so that no square overflows or underflows.
"""

from dataclasses import dataclass

import numpy as np

NO_EXPONENT = -4000  # of a vector of zeros: below any other, so that it never sets the unit of a merged sum


@dataclass(frozen=True)
class Magnitudes:
    exponent: np.ndarray  # the unit is 2**exponent
    peak: np.ndarray
    total: np.ndarray
    squares: np.ndarray

    def merged(self, other: "Magnitudes") -> "Magnitudes":
        exponent = np.maximum(self.exponent, other.exponent)
        mine, theirs = self.exponent - exponent, other.exponent - exponent
        return Magnitudes(
            exponent,
            np.maximum(np.ldexp(self.peak, mine), np.ldexp(other.peak, theirs)),
            np.ldexp(self.total, mine) + np.ldexp(other.total, theirs),
            np.ldexp(self.squares, 2 * mine) + np.ldexp(other.squares, 2 * theirs),
        )


@dataclass(frozen=True)
class Sums:
    error: Magnitudes
    actual: Magnitudes
    expected: Magnitudes
    products: np.ndarray  # in actual's unit times expected's

    @classmethod
    def of(cls, a: np.ndarray, e: np.ndarray, error: np.ndarray) -> "Sums":
        """Each row is a vector."""
        if np.isfinite(error).all():
            errors, _ = _measured(error)
        else:  # the difference of two huge numbers overflowed
            errors, _ = _measured(np.where(error > 0, a / 4 - e / 4, 0), extra_exponent=2)
        (actual, x), (expected, y) = _measured(a), _measured(e)
        return cls(errors, actual, expected, _dot(x, y))

    def merged(self, other: "Sums") -> "Sums":
        actual, expected = self.actual.merged(other.actual), self.expected.merged(other.expected)
        exponent = actual.exponent + expected.exponent
        mine, theirs = (np.ldexp(s.products, s.actual.exponent + s.expected.exponent - exponent) for s in (self, other))
        return Sums(self.error.merged(other.error), actual, expected, mine + theirs)


def _dot(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (x * y.conj()).real.sum(axis=1)


def _measured(rows: np.ndarray, extra_exponent: int = 0) -> tuple[Magnitudes, np.ndarray]:
    """The magnitudes, and the rows in their units."""
    peak, exponent = np.frexp(np.abs(rows).max(axis=1))
    scaled = np.ldexp(rows.real, -exponent[:, None])
    if rows.dtype.kind == "c":
        scaled = scaled + 1j * np.ldexp(rows.imag, -exponent[:, None])
    exponent = np.where(peak > 0, exponent + extra_exponent, NO_EXPONENT)
    return Magnitudes(exponent, peak, np.abs(scaled).sum(axis=1), _dot(scaled, scaled)), scaled
