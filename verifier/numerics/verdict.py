"""Whether a pair meets its criteria, and by how much."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from verifier.arrays.rounding import widen
from verifier.arrays.values import READ_BLOCK, Mapped, ranges
from verifier.model.tolerance import allowance
from verifier.numerics import small_values
from verifier.numerics.assess import assess
from verifier.numerics.block import Vectors
from verifier.numerics.census import Census
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair
from verifier.numerics.rules.auto import SmallValues
from verifier.numerics.rules.base import VectorRule
from verifier.numerics.scan import Scan, scan
from verifier.numerics.totals import ScanTotals

TRIED_ELEMENTS = 1 << 14


@dataclass
class ArrayVerdict:
    pair: Pair
    criteria: Criteria
    scan: Scan

    @property
    def summary(self) -> ScanTotals:
        return self.scan.summary

    @cached_property
    def array_values(self) -> dict[VectorRule, np.ndarray]:
        """What each rule over the whole array comes to."""
        tallies = self.summary.tallies
        return {rule: rule.value(tallies[rule]) for rule in self.criteria.array_rules if rule in tallies}

    @cached_property
    def broken_array_rules(self) -> dict[VectorRule, float]:
        return {rule: value.item() for rule, value in self.array_values.items() if not rule.holds(value).item()}

    @property
    def census(self) -> Census | None:
        return self.scan.census

    @cached_property
    def excusable(self) -> int:
        """How many elements `allow` excuses, or how many vectors where those are judged. It is never all."""
        # A share of a sparse matrix's zeros would excuse every entry that it has.
        elements = min(self.summary.compared, self.pair.size - bool(self.pair.unstored))
        population = self.census.count if self.census else elements
        return max(min(allowance(self.criteria.allow, population), population - 1), 0) if self.criteria.allow else 0

    @property
    def elements_hold(self) -> bool:
        wrong = self.census.with_wrong_elements if self.census else self.summary.mismatches
        return not self.summary.non_finite and wrong <= self.excusable

    @property
    def vectors_hold(self) -> bool:
        return self.census is None or self.census.failing <= self.excusable

    @property
    def values_agree(self) -> bool:
        return self.elements_hold and self.vectors_hold and not self.broken_array_rules

    @property
    def passed(self) -> bool:
        return self.values_agree and not self.pair.problems

    @property
    def mismatches(self) -> int:
        return self.census.failing if self.census else self.summary.mismatches

    @property
    def used(self) -> float | None:
        """The largest share of any limit that the errors take. Bounds have no such measure, nor has `top_k`."""
        if self.criteria.bounds:
            return None
        if self.summary.non_finite:
            return math.inf
        shares = [rule.used(value).item() for rule, value in self.array_values.items()]
        if self.census and self.excusable:
            return max([self.census.failing / self.excusable, *shares])
        if self.census:
            graded = [(rule, spread) for rule, spread in self.census.spreads.items() if rule.is_graded]
            shares += [rule.used(np.array(spread.worst)).item() for rule, spread in graded]
        if self.criteria.judges_elements or not self.census:
            shares.append(self.summary.max_used)
        return max(shares, default=None)

    @property
    def is_weak(self) -> bool:
        """Whether zero would also have passed for most of the non-zero expected values."""
        mostly = 2 * self.summary.zero_passes > self.summary.nonzero
        return mostly and not self.criteria.bounds and vectors_accept_zero(self.pair, self.criteria)

    def has_finite_value(self) -> bool:
        """Whether any compared element is finite on both sides."""
        if self.summary.nonzero or self.summary.max_error:
            return True
        blocks = (assess(self.pair, self.criteria, at) for at in ranges(0, self.pair.size, READ_BLOCK // 16))
        return any(block.live is None or block.live.any() for block in blocks)

    def disagrees_where_finite(self) -> bool:
        """Whether the values would fail even without the elements whose expected value is NaN or infinite."""
        if self.values_agree or not self.summary.non_finite or self.criteria.bounds:
            return not self.values_agree
        pair = replace(self.pair)
        pair.narrow(Mapped("bool", lambda expected: np.isfinite(widen(expected)), pair.expected))
        return not decide(pair, self.criteria).values_agree


def vectors_accept_zero(pair: Pair, criteria: Criteria) -> bool:
    """Whether zeros would meet the rules over the whole array, and those for each vector in most of a few of them."""
    layout = criteria.layout
    if not all(rule.accepts_zero for rule in criteria.array_rules):
        return False
    if not (layout and criteria.vector_rules):
        return True
    if layout.length > READ_BLOCK:
        return all(rule.accepts_zero for rule in criteria.vector_rules)
    tried = min(max(TRIED_ELEMENTS // layout.length, 3), layout.count)
    numbers = np.random.default_rng(0).choice(layout.count, tried, replace=False)
    zeros = Vectors(assess(pair, criteria, layout.elements_of(numbers)).of_zeros(), (tried, layout.length, 1))
    with np.errstate(all="ignore"):
        accepted = np.all([rule.holds(rule.value(rule.tally(zeros))) for rule in criteria.vector_rules], axis=0)
    nonzero = zeros.e.any(axis=1)
    return bool(2 * np.count_nonzero(accepted & nonzero) > np.count_nonzero(nonzero))


def decide(pair: Pair, criteria: Criteria) -> ArrayVerdict:
    """`auto`'s absolute limit suits values near 1. Those that are far smaller must also be within a tenth."""
    verdict = ArrayVerdict(pair, criteria, scan(pair, criteria))
    if criteria.is_auto and verdict.values_agree and verdict.summary.zero_passes:
        small = SmallValues(tuple(criteria.element_rules))
        if not small_values.agree(pair, criteria, verdict.summary, small, are_most=verdict.is_weak):
            stricter = replace(criteria, rules=(*criteria.rules, small))
            return ArrayVerdict(pair, stricter, scan(pair, stricter))
    return verdict
