"""Whether the end of a curve keeps rising, and when it will reach a limit."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from verifier.history.steps import best_cut, squares

BY_CHANCE = 0.002  # of steady curves, the share that may pass for rising, over all the stretches tried
FEWEST, SHORTEST_STRETCH, STRETCH_GROWTH = 6, 8, 1.5  # five values rise by chance once in 120
MOST_POINTS = 24  # a longer stretch is judged by the means of this many parts


class Trend(NamedTuple):
    start: int  # its first point
    points_left: float  # until the limit


class _Fit(NamedTuple):
    unexplained: float
    points_left: float


@cache
def _chances(count: int) -> np.ndarray:
    """Kendall's exact test: for each k, how often `count` shuffled values have at most k pairs out of order."""
    shares = np.ones(1)
    for size in range(2, count + 1):
        shares = np.convolve(shares, np.full(size, 1 / size))
    return np.cumsum(shares)


def _chance_of_rise(y: np.ndarray) -> float:
    """It goes by order alone, so it holds for noise of any shape. Ties count against a rise."""
    if len(y) > MOST_POINTS:
        edges = np.arange(MOST_POINTS + 1) * len(y) // MOST_POINTS
        y = np.add.reduceat(y, edges[:-1]) / np.diff(edges)
    return float(_chances(len(y))[np.count_nonzero(np.triu(y[:, None] >= y, 1))])


def _stretches(count: int) -> Iterator[int]:
    length = float(SHORTEST_STRETCH)
    while length < count:
        yield int(length)
        length *= STRETCH_GROWTH
    yield count


def _line(y: np.ndarray) -> tuple[float, np.ndarray]:
    """The slope, and the fitted values."""
    x = np.arange(len(y)) - (len(y) - 1) / 2
    slope = float(x @ y) / float(x @ x)
    return slope, y.mean() + slope * x


def _fits(y: np.ndarray, limit: float) -> Iterator[_Fit]:
    """Errors grow by equal amounts or by equal factors. So may a value that falls to its limit shrink."""
    slope, fitted = _line(y)
    if slope > 0:
        yield _Fit(float(np.sum((y - fitted) ** 2)), (limit - fitted[-1]) / slope)
    sign = math.copysign(1, limit)
    if limit and (sign * y > 0).all():
        slope, fitted = _line(np.log(sign * y))
        if sign * slope > 0:
            yield _Fit(float(np.sum((y - sign * np.exp(fitted)) ** 2)), (math.log(sign * limit) - fitted[-1]) / slope)


def _has_levelled_off(y: np.ndarray) -> bool:
    """Whether the last third rises at less than half the rate of the whole, beyond what its noise excuses."""
    end = y[-max(len(y) // 3, 4) :]
    slope, fitted = _line(end)
    error = math.sqrt(float(np.sum((end - fitted) ** 2)) / (len(end) - 2) / squares(np.arange(len(end))))
    return slope + 2.5 * error < _line(y)[0] / 2


def rising(y: np.ndarray, limit: float) -> Trend | None:
    """The values are finite. Of the stretches that end at the last one, it takes that which rises most surely."""
    # Most results repeat exactly until a commit changes them, and a repeat is no evidence either way.
    changes = np.flatnonzero(np.diff(y, prepend=math.nan) != 0)
    if len(changes) < FEWEST:
        return None
    tried = sorted((_chance_of_rise(y[changes[-length:]]), length) for length in _stretches(len(changes)))
    for chance, length in tried:
        if chance * len(tried) > BY_CHANCE:
            break
        start = int(changes[-length + 1]) - 1  # the last of the first value's repeats
        stretch = y[start:]
        fit = min(_fits(stretch, limit), default=None)
        left_by_a_step = squares(stretch) - best_cut(stretch)[0]
        if fit and fit.unexplained < left_by_a_step and not _has_levelled_off(stretch):
            return Trend(start, max(float(fit.points_left), 0.0))
    return None
