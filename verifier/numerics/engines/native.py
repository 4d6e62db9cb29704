"""The C engine, where the package's build could compile it."""

from dataclasses import dataclass

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import Dense, InMemory
from verifier.numerics.block import is_sliced_freely, read
from verifier.numerics.census import Counts
from verifier.numerics.criteria import Criteria
from verifier.numerics.engines.binding import INSTRUCTION_SETS, Found, ScanFormat, ScanLibrary, ScanPlan, library
from verifier.numerics.engines.declared import DECLARED, Tallying
from verifier.numerics.engines.limits import DIRECTIONS, INFINITIES
from verifier.numerics.engines.reference import Reference
from verifier.numerics.layout import Layout, Tile
from verifier.numerics.pair import Pair
from verifier.numerics.rules.baseline import BaselineAlong
from verifier.numerics.totals import ScanTotals

SQUARABLE = 1e140  # C does not scale its sums, so peaks must lie between this and its inverse


@dataclass(frozen=True)
class Native:
    library: ScanLibrary
    plan: ScanPlan
    pair: Pair
    criteria: Criteria
    layout: Layout | None
    is_reordered: bool = False

    @property
    def name(self) -> str:
        return f"c-{self.library.instruction_set}"

    def summarise(self, block: slice) -> ScanTotals:
        return self._summary(Tile.flat(block)) or Reference(self.pair, self.criteria).summarise(block)

    def summarise_vectors(self, tile: Tile) -> ScanTotals:
        return self._summary(tile) or Reference(self.pair, self.criteria).summarise_vectors(tile)

    def _vectors(self, values: Dense, tile: Tile) -> np.ndarray:
        if is_sliced_freely(values):
            return self.library.vectors_of(values[tile.span], tile.fold, tile.stride)
        return self.library.vectors_of(read(values, tile.place), tile.fold, tile.fold[2])

    def _scan(self, plan: ScanPlan, values: Dense, tile: Tile) -> Found | None:
        """None where the values are beyond what C gets exactly right."""
        pair, actual = self.pair, self._vectors(values, tile)
        expected = actual if plan.has_bounds else self._vectors(pair.expected, tile)
        found = self.library.scan(plan, actual, expected, None if pair.mask is None else self._vectors(pair.mask, tile))
        if plan.has_sums and ((found.peaks > SQUARABLE) | ((found.peaks > 0) & (found.peaks < 1 / SQUARABLE))).any():
            return None
        return None if found.totals.declined else found

    def _summary(self, tile: Tile) -> ScanTotals | None:
        criteria, trusted = self.criteria, None
        if (found := self._scan(self.plan, self.pair.actual, tile)) is None:
            return None
        if criteria.baseline and any(isinstance(rule, BaselineAlong) for rule in criteria.rules):
            measuring = ScanPlan(has_sums=True)
            if (trusted := self._scan(measuring, criteria.baseline.pair.actual, tile)) is None:
                return None
        totals = found.totals
        summary = ScanTotals(*(getattr(totals, name) for name in ScanTotals.NUMBERS))
        for rule in criteria.rules:
            summary.tallies[rule] = DECLARED[type(rule)].tally(
                rule, Tallying(found, rule in criteria.array_rules, trusted)
            )
        summary.max_used = max((summary.tallies[rule].used for rule in criteria.element_rules), default=0.0)
        if self.layout:
            summary.counts = Counts(found.rows["live"], found.rows["wrong"])
        return summary


def engine_for(pair: Pair, criteria: Criteria, at_most: str = INSTRUCTION_SETS[-1]) -> Native | None:
    """None where the engine is not built, or does not declare all that the criteria need."""
    built, plan = library(at_most), _plan(pair, criteria)
    if built is None or plan is None:
        return None
    if order := _memory_order(pair, criteria):
        assert isinstance(pair.actual, InMemory) and isinstance(pair.expected, InMemory)
        actual, expected = (InMemory(side.array.transpose(order)) for side in (pair.actual, pair.expected))
        layout = criteria.layout and Layout(actual.shape, order.index(criteria.layout.axis))
        return Native(built, plan, Pair(actual, expected, actual.shape), criteria, layout, is_reordered=True)
    return Native(built, plan, pair, criteria, criteria.layout)


def _plan(pair: Pair, criteria: Criteria) -> ScanPlan | None:
    sides = [pair.actual, pair.expected, criteria.baseline.pair.actual if criteria.baseline else pair.actual]
    is_complex = {side.dtype for side in sides} & dtypes.COMPLEX_PARTS.keys()
    if is_complex or pair.scale or pair.beta or pair.lone_missing:
        return None
    plan = ScanPlan(
        direction=DIRECTIONS.index(criteria.direction),
        nan_equal=criteria.nan == "equal",
        infinity=INFINITIES.index(criteria.inf),
        largest=dtypes.FLOATS[criteria.precision or "float64"].largest,
        round_actual=ScanFormat.of(None if criteria.round_actual == "float64" else criteria.round_actual),
        round_expected=ScanFormat.of(None if criteria.round_expected == "float64" else criteria.round_expected),
    )
    is_declared = all(type(rule) in DECLARED and DECLARED[type(rule)].enter(rule, plan) for rule in criteria.rules)
    return plan if is_declared else None


def _memory_order(pair: Pair, criteria: Criteria) -> list[int] | None:
    """The axes, outermost first, where both sides are stored in one order that is not row-major.

    Two transposed matrices are then read as they lie, which is ten times as fast. The sums do not depend on it, beyond
    rounding, and vectors keep their numbers as long as the other axes keep their order.
    """
    actual, expected = pair.actual, pair.expected
    if not (isinstance(actual, InMemory) and isinstance(expected, InMemory)) or actual.order == "row":
        return None
    order = np.argsort([-stride for stride in actual.array.strides], kind="stable").tolist()
    is_one_number = not any(expected.array.strides)
    if pair.mask or not all(
        side.array.transpose(order).flags.c_contiguous for side in (actual, actual if is_one_number else expected)
    ):
        return None
    if criteria.layout:
        others = [axis for axis in order if axis != criteria.layout.axis]
        if criteria.baseline or others != sorted(others):
            return None
    return order
