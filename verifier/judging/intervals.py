"""Confidence limits of a difference of means, and where they lie against what is allowed."""

from dataclasses import dataclass

import numpy as np

from verifier.judging.student import quantiles


def half_width(sides: list[np.ndarray], confidence: float) -> np.ndarray:
    """From the difference to each of its one-sided limits. A side has one row for each run.

    With two noisy sides this is Welch's interval, which does not assume equal variances. A side of one row is
    fixed, and leaves Student's.
    """
    noisy = [side for side in sides if len(side) > 1]
    freedoms = [len(side) - 1 for side in noisy]
    with np.errstate(all="ignore"):
        # From the first run, so that equal runs have no variance at all.
        squares = [(side - side[0]).var(axis=0, ddof=1) / len(side) for side in noisy]
        total = np.sum(squares, axis=0)
        freedom = 1 / sum((square / total) ** 2 / own for square, own in zip(squares, freedoms, strict=True))
        quantile = quantiles(confidence, min(freedoms), sum(freedoms))
        return quantile(np.nan_to_num(freedom, nan=1.0)) * np.sqrt(total)


@dataclass
class Intervals:
    """For some elements: `centre` ± `half` against `low` and `high`."""

    centre: np.ndarray
    half: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def room(self) -> np.ndarray:
        """From the centre to the nearer limit. It is negative outside them."""
        return np.minimum(self.centre - self.low, self.high - self.centre)

    @property
    def within(self) -> np.ndarray:
        return self.half <= self.room

    @property
    def outside(self) -> np.ndarray:
        """The whole interval is beyond a limit."""
        return self.half < -self.room

    @property
    def runs_factor(self) -> np.ndarray:
        """By how much the runs must grow for the interval to clear the limit, if the centre stays.

        An interval shrinks as the root of the runs: ±0.004 with 0.002 of room needs four times as many.
        """
        with np.errstate(all="ignore"):
            return (self.half / self.room) ** 2
