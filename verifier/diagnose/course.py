"""A curve's course against its band: where it leaves, where it comes back, and where it stays out."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verifier.arrays.values import ranges
from verifier.numerics.assess import assess
from verifier.numerics.criteria import Criteria
from verifier.numerics.engines.reference import TILE
from verifier.numerics.pair import Pair

MOSTLY = 0.75  # noise near the limit lets a curve that has left dip back inside now and then
UNLIKELY = 1e-3


def _log_likelihood(wrong: np.ndarray) -> float:
    """Of these points, if each is outside with one and the same chance."""
    outside = int(np.count_nonzero(wrong))
    return sum(count * math.log(count / len(wrong)) for count in (outside, len(wrong) - outside) if count)


@dataclass
class Course:
    """Of a curve with a point outside. A point is a place among the values that `where` keeps."""

    wrong: np.ndarray
    kept: np.ndarray | None = None  # each point's element, where some are left out

    @classmethod
    def of(cls, pair: Pair, criteria: Criteria) -> "Course | None":
        wrong = np.concatenate([assess(pair, criteria, tile).wrong() for tile in ranges(0, pair.size, TILE)])
        if not wrong.any():
            return None
        kept = None if pair.mask is None else np.flatnonzero(pair.mask[0 : pair.size])
        return cls(wrong if kept is None else wrong[kept], kept)

    def element(self, point: int) -> int:
        return point if self.kept is None else int(self.kept[point])

    @cached_property
    def excursions(self) -> np.ndarray:
        """A row for each run of points outside: its first, and the one after its last."""
        return np.flatnonzero(np.diff(self.wrong, prepend=False, append=False)).reshape(-1, 2)

    @property
    def leaves(self) -> int:
        return int(self.excursions[0, 0])

    @property
    def is_back(self) -> int | None:
        """The point from which it stays inside."""
        return None if self.wrong[-1] else int(self.excursions[-1, 1])

    @cached_property
    def drifts(self) -> int | None:
        """The point from which it stays out, if that is a turn and not the noise of the whole curve."""
        starts, stops = self.excursions.T
        outside_from = np.cumsum((stops - starts)[::-1])[::-1]
        start = int(starts[np.argmax(outside_from - MOSTLY * (len(self.wrong) - starts))])
        if self._stays_out(start) and start > self.leaves:
            before, after = self.wrong[:start], self.wrong[start:]
            gain = _log_likelihood(before) + _log_likelihood(after) - _log_likelihood(self.wrong)
            if before.mean() < 0.5 and gain > -math.log(UNLIKELY):
                return start
        rest = self.wrong[self.leaves :]
        # A curve that is wrong 80% of the time begins with two right points once in 25 times, and with five in 3,125.
        began_inside = (1 - rest.mean()) ** self.leaves < UNLIKELY
        return self.leaves if began_inside and self._stays_out(self.leaves) else None

    def _stays_out(self, start: int) -> bool:
        count, since = int(np.count_nonzero(self.wrong[start:])), len(self.wrong) - start
        if count == since:
            return count >= 2
        # 33 of the last 40 fail, and no more than the last 2 are inside.
        return count >= max(MOSTLY * since, 6) and len(self.wrong) - self.excursions[-1, 1] <= since // 20

    @property
    def stays_out(self) -> int | None:
        """Where it drifts, or else where the run of points outside begins that it ends with."""
        if self.drifts is not None:
            return self.drifts
        return int(self.excursions[-1, 0]) if self.wrong[-2:].all() else None
