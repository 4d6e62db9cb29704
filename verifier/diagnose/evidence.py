"""What the causes work from: the survey, and the values at a bounded sample of the elements."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.diagnose.survey import SAMPLE, MismatchSurvey
from verifier.numerics.assess import Assessment, assess
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair
from verifier.numerics.totals import ScanTotals

LONGEST_VECTOR = 512  # of a longer one, this many values are sampled


def spread_sample(size: int) -> np.ndarray:
    """All the elements of a small array, and a seeded sample of a large one."""
    return np.arange(size) if size <= 4 * SAMPLE else np.unique(np.random.default_rng(1).integers(size, size=SAMPLE))


def rms(values: np.ndarray) -> float:
    peak = float(np.abs(values).max(initial=0))
    return peak * float(np.sqrt(np.mean(np.abs(values / peak) ** 2))) if 0 < peak < np.inf else peak


@dataclass(frozen=True)
class Points:
    """The values at some elements, on which an explanation can be tried. The arrays have one shape."""

    elements: np.ndarray
    a: np.ndarray
    e: np.ndarray
    noise: np.ndarray  # the error that rounding and the tolerance account for
    wrong: np.ndarray
    compared: np.ndarray  # false for what `where` leaves out

    def __len__(self) -> int:
        return len(self.elements)

    def __getitem__(self, chosen: np.ndarray) -> "Points":
        return Points(*(array[chosen] for array in vars(self).values()))

    @property
    def is_finite(self) -> np.ndarray:
        return np.isfinite(self.a) & np.isfinite(self.e)

    @property
    def is_usable(self) -> np.ndarray:
        return self.is_finite & self.compared

    def misfit(self, predicted: np.ndarray) -> float:
        """The share of the error that a prediction of actual leaves. Infinite unless it fits at every point.

        It may miss a point by the noise, by 5% of the change that it predicts there, and by 5% of the typical error.
        So "times 2" fits 20.4 for 10, but not 22, and all told it must take away 70% of the error.
        """
        left, error = np.abs(self.a - predicted), rms(self.a - self.e)
        fits = left <= self.noise + 0.05 * (np.abs(predicted - self.e) + error)
        share = rms(left) / error if error else 1.0
        return share if fits.all() and share <= 0.3 else math.inf


@dataclass
class Evidence:
    pair: Pair
    criteria: Criteria
    summary: ScanTotals
    survey: MismatchSurvey
    names: Sequence[str]  # the check's `axes`

    @property
    def is_bounded(self) -> bool:
        """Whether there are `bounds` in the place of expected values."""
        return bool(self.criteria.bounds)

    @property
    def float_format(self) -> dtypes.FloatFormat | None:
        """The less precise side's. None for whole numbers, and for printed ones, whose rounding is decimal."""
        return None if self.pair.actual.traits.text else dtypes.FLOATS.get(self.criteria.precision or "")

    @property
    def is_array(self) -> bool:
        """Whether it is neither sparse nor a series, so that neighbours in the pair are neighbours along its axes."""
        return self.pair.positions is None and not self.pair.is_curve

    @property
    def long_axes(self) -> list[int]:
        return [axis for axis, length in enumerate(self.pair.shape) if length > 1]

    @property
    def is_vector(self) -> bool:
        return len(self.long_axes) < 2

    @cached_property
    def spread(self) -> np.ndarray:
        return spread_sample(self.pair.size)

    @cached_property
    def drawn(self) -> np.ndarray:
        """All the mismatches, or a seeded sample of them."""
        return np.concatenate(self.survey.drawn)

    @property
    def drawn_indices(self) -> tuple[np.ndarray, ...]:
        return np.unravel_index(self.drawn, self.pair.shape)

    @cached_property
    def elements(self) -> np.ndarray:
        return np.union1d(self.spread, np.append(self.drawn, self.survey.worst))

    @cached_property
    def is_typical(self) -> np.ndarray:
        """Which of `elements` were chosen blindly. Only those tell how common something is."""
        return np.isin(self.elements, self.spread) & self.sample.compared

    @cached_property
    def judged(self) -> Assessment:
        return assess(self.pair, self.criteria, self.elements)

    @property
    def wrong(self) -> np.ndarray:
        return self.sample.wrong

    @cached_property
    def sample(self) -> Points:
        """At `elements`, with NaN, infinities and what `where` leaves out."""
        return self._points(self.elements, self.judged)

    @cached_property
    def points(self) -> Points:
        """The part of `sample` that is finite and compared."""
        return self.sample[self.sample.is_usable]

    @cached_property
    def wrong_points(self) -> Points:
        return self.points[self.points.wrong]

    def all_mismatches(self) -> Iterator[Points]:
        """A tile at a time. This is another pass over the data, so it is for a cause that the sample supports."""
        if self.survey.count <= SAMPLE:
            yield self.sample[self.sample.wrong]
            return
        for tile in self.survey.tiles:
            points = self._points(np.arange(tile.start, tile.stop), assess(self.pair, self.criteria, tile))
            yield points[points.wrong]

    def vectors(self, axis: int, most: int) -> Points:
        """Some vectors along an axis, a row for each. Three in four pass through a mismatch."""
        length, stride = self.pair.shape[axis], math.prod(self.pair.shape[axis + 1 :])
        generator = np.random.default_rng(2)
        through = generator.permutation(self.drawn)[: most - most // 4]
        through = np.append(through, generator.integers(self.pair.size, size=most // 4))
        starts, firsts = np.unique(through - through // stride % length * stride, return_index=True)
        along = np.arange(length) if length <= LONGEST_VECTOR else generator.choice(length, LONGEST_VECTOR, False)
        elements = starts[:, None] + along * stride
        if length > LONGEST_VECTOR:
            elements[:, 0] = through[firsts]
        points = self._points(elements.ravel(), assess(self.pair, self.criteria, elements.ravel()))
        return points[np.arange(elements.size).reshape(elements.shape)]

    def _points(self, elements: np.ndarray, judged: Assessment) -> Points:
        a, e = widen(judged.actual), widen(judged.expected)
        compared = np.ones(len(elements), bool) if self.pair.mask is None else self.pair.mask[elements]
        # Where a value counts, it counts as it was judged: a preset may have rounded it.
        counts = np.isfinite(a) & np.isfinite(e) & compared
        a, e = np.where(counts, judged.a, a), np.where(counts, judged.e, e)
        eps = dtypes.FLOATS[self.criteria.precision].eps if self.criteria.precision else 0.0
        # Twice, because a cause relates two values that may each be off by that much.
        noise = 2 * (np.nan_to_num(judged.allowance(), posinf=0.0) + eps * np.abs(judged.a))
        return Points(elements, a, e, noise, judged.wrong(), compared)

    def noun(self, axis: int) -> str | None:
        """`row` or `column` for a matrix whose axes have no names."""
        named = len(self.names) == len(self.pair.shape)
        nouns = {1: ["value"], 2: ["row", "column"]}.get(len(self.pair.shape))
        return nouns[axis] if nouns and not named else None

    def axis(self, axis: int) -> str:
        """`rows`, `token` or `axis 2`."""
        if len(self.names) == len(self.pair.shape):
            return self.names[axis]
        return f"{noun}s" if (noun := self.noun(axis)) else f"axis {axis}"

    def indices_of(self, axis: int) -> str:
        """What follows a count: 3 `rows`, or 3 `along token`."""
        return self.axis(axis) if self.noun(axis) else f"along {self.axis(axis)}"

    def vector_along(self, axis: int) -> str:
        """`row`, which runs along the columns, or `vector along channel`."""
        is_plain_matrix = self.noun(axis) in ("row", "column")
        return str(self.noun(1 - axis)) if is_plain_matrix else f"vector along {self.axis(axis)}"
