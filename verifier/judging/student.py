"""Student's t distribution, which is all the statistics that `runs` needs. The tests hold it to SciPy's."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev

TINY = 1e-300
DEGREE = 32  # of the polynomial that stands in for the quantile: enough for ten digits


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    value, above, below = TINY, TINY, 0.0
    for term in range(10_000):
        m = term // 2
        if term == 0:
            numerator = 1.0
        elif term % 2:
            numerator = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        else:
            numerator = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        below = 1 / ((1 + numerator * below) or TINY)
        above = (1 + numerator / above) or TINY
        value *= above * below
        if abs(above * below - 1) < 1e-15:
            break
    return value


def upper_tail(t: float, freedom: float) -> float:
    """The chance of a value above t, for t > 0."""
    a, b = freedom / 2, 0.5
    x, rest = freedom / (freedom + t * t), t * t / (freedom + t * t)
    front = math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log(rest))
    # The fraction converges quickly only on this side of the mean; the other follows by symmetry.
    if x < (a + 1) / (a + b + 2):
        return front * _beta_fraction(a, b, x) / a / 2
    return (1 - front * _beta_fraction(b, a, rest) / b) / 2


@cache
def quantile(confidence: float, freedom: float) -> float:
    """For a confidence from 0.5."""
    low, high = 0.0, 1.0
    while upper_tail(high, freedom) > 1 - confidence:
        low, high = high, 2 * high
    for _ in range(52):
        middle = (low + high) / 2
        if upper_tail(middle, freedom) > 1 - confidence:
            low = middle
        else:
            high = middle
    return low


@cache
def quantiles(confidence: float, fewest: int, most: int) -> Callable[[np.ndarray], np.ndarray]:
    """The quantile for arrays of degrees of freedom in this range: Welch's differ from element to element."""
    if fewest == most:
        return lambda freedom: np.full(np.shape(freedom), quantile(confidence, fewest))
    # Against 1/freedom, the quantile's logarithm is nearly a straight line. arcsinh is a logarithm that allows 0.
    exact = np.vectorize(lambda inverse: math.asinh(quantile(confidence, 1 / inverse)))
    fitted = Chebyshev.interpolate(exact, DEGREE, domain=[1 / most, 1 / fewest])
    return lambda freedom: np.sinh(fitted(1 / np.clip(freedom, fewest, most)))
