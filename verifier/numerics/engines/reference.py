"""The NumPy engine: every rule and dtype."""

from dataclasses import dataclass

import numpy as np

from verifier.arrays.values import ranges
from verifier.numerics.assess import Assessment, assess
from verifier.numerics.block import Vectors
from verifier.numerics.census import Counts
from verifier.numerics.criteria import Criteria
from verifier.numerics.layout import Tile
from verifier.numerics.pair import Pair
from verifier.numerics.rules.base import Peak
from verifier.numerics.totals import ScanTotals

TILE = 1 << 16  # the temporaries of so many elements stay in the cache


@dataclass(frozen=True)
class Reference:
    pair: Pair
    criteria: Criteria
    name: str = "numpy"

    def summarise(self, block: slice) -> ScanTotals:
        return summarise(self.pair, self.criteria, block)

    def summarise_vectors(self, tile: Tile) -> ScanTotals:
        judged = assess(self.pair, self.criteria, tile.place)
        summary, vectors = _summary_of(judged), Vectors(judged, tile.fold)
        live = np.ones(len(judged.a), bool) if judged.live is None else judged.live
        summary.counts = Counts(vectors.rows(live).sum(axis=1), vectors.rows(judged.wrong()).sum(axis=1))
        with np.errstate(all="ignore"):
            summary.tallies.update((rule, rule.tally(vectors)) for rule in self.criteria.vector_rules)
        return summary


def summarise(pair: Pair, criteria: Criteria, block: slice) -> ScanTotals:
    total = ScanTotals()
    for tile in ranges(block.start, block.stop, TILE):
        total.add(_summary_of(assess(pair, criteria, tile)))
    return total


def _summary_of(judged: Assessment) -> ScanTotals:
    criteria, error, magnitude = judged.criteria, judged.error, np.abs(judged.e)
    nonzero, whole = magnitude > 0, Vectors.as_one(judged)
    with np.errstate(all="ignore"):
        peaks = [Peak(float(x.max()), float(np.fmax.reduce(x / limit, initial=0))) for x, limit in judged.measures]
        summary = ScanTotals(
            compared=judged.compared,
            mismatches=int(np.count_nonzero(judged.wrong())),
            non_finite=0 if judged.non_finite is None else int(np.count_nonzero(judged.non_finite)),
            nonzero=int(np.count_nonzero(nonzero)),
            zero_passes=int(np.count_nonzero(judged.zero_would_pass())),
            sum_error=float(error.sum()),
            max_error=float(error.max()),
            max_relative=float(np.where(nonzero, error / magnitude, 0).max()),
            max_used=max((peak.used for peak in peaks), default=0.0),
            max_expected=float(magnitude.max()),
        )
        summary.tallies.update(zip(criteria.element_rules, peaks, strict=True))
        summary.tallies.update((rule, rule.tally(whole)) for rule in criteria.array_rules)
    return summary
