"""What the findings work from: the survey, and the values at a bounded sample of the elements."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.diagnose.survey import SAMPLE, Survey
from verifier.numerics.assess import Assessment, assess
from verifier.numerics.pair import Pair
from verifier.numerics.rule import Rule
from verifier.numerics.summary import Summary


def spread_sample(size: int) -> np.ndarray:
    """All the elements of a small array, and a seeded sample of a large one."""
    return np.arange(size) if size <= 4 * SAMPLE else np.unique(np.random.default_rng(1).integers(size, size=SAMPLE))


def rms(values: np.ndarray) -> float:
    peak = float(np.abs(values).max(initial=0))
    return peak * float(np.sqrt(np.mean(np.abs(values / peak) ** 2))) if 0 < peak < np.inf else peak


@dataclass
class Points:
    """Finite values at some elements, on which an explanation can be tried."""

    elements: np.ndarray
    a: np.ndarray
    e: np.ndarray
    noise: np.ndarray  # the error that rounding and the tolerance account for

    def __getitem__(self, chosen: np.ndarray) -> "Points":
        return Points(self.elements[chosen], self.a[chosen], self.e[chosen], self.noise[chosen])

    def misfit(self, predicted: np.ndarray) -> float | None:
        """The share of the error that a prediction of actual leaves. None unless it fits at every point."""
        left, error = np.abs(self.a - predicted), rms(self.a - self.e)
        fits = left <= self.noise + 0.05 * (np.abs(predicted - self.e) + error)
        share = rms(left) / error if error else 1.0
        return share if fits.all() and share <= 0.3 else None


@dataclass
class Evidence:
    pair: Pair
    rule: Rule
    summary: Summary
    survey: Survey
    names: Sequence[str]

    @cached_property
    def spread(self) -> np.ndarray:
        return spread_sample(self.pair.size)

    @cached_property
    def elements(self) -> np.ndarray:
        return np.union1d(self.spread, np.concatenate([*self.survey.drawn, [self.survey.worst]]))

    @cached_property
    def judged(self) -> Assessment:
        return assess(self.pair, self.rule, self.elements)

    @cached_property
    def wrong(self) -> np.ndarray:
        return self.judged.wrong()

    @cached_property
    def _usable(self) -> np.ndarray:
        usable = np.isfinite(widen(self.judged.actual)) & np.isfinite(widen(self.judged.expected))
        return usable if self.pair.mask is None else usable & self.pair.mask[self.elements]

    @cached_property
    def points(self) -> Points:
        a, e = self.judged.a, self.judged.e
        eps = dtypes.FLOATS[self.rule.precision].eps if self.rule.precision else 0.0
        allowed = np.nan_to_num(self.judged.allowance(), posinf=0.0)
        return Points(self.elements, a, e, 2 * allowed + 2 * eps * np.abs(a))[self._usable]

    @cached_property
    def wrong_points(self) -> Points:
        return self.points[self.wrong[self._usable]]

    @property
    def is_matrix_like(self) -> bool:
        """Whether neighbours in the pair are neighbours in the array."""
        return self.pair.positions is None and self.pair.steps is None

    def noun(self, axis: int) -> str | None:
        """`row` or `column` for a matrix whose axes have no names."""
        named = len(self.names) == len(self.pair.shape)
        nouns = {1: ["value"], 2: ["row", "column"]}.get(len(self.pair.shape))
        return nouns[axis] if nouns and not named else None

    def axis(self, axis: int) -> str:
        if len(self.names) == len(self.pair.shape):
            return self.names[axis]
        return f"{noun}s" if (noun := self.noun(axis)) else f"axis {axis}"
