"""Whether a pair meets its criteria, and by how much."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from verifier.arrays.rounding import widen
from verifier.arrays.values import READ_BLOCK, ranges
from verifier.model.tolerance import allowance
from verifier.model.wording import counted
from verifier.numerics.assess import assess
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair
from verifier.numerics.rules.base import VectorRule
from verifier.numerics.scan import Scan, scan
from verifier.numerics.summary import Summary
from verifier.numerics.views import Mapped


@dataclass
class Verdict:
    pair: Pair
    criteria: Criteria
    scan: Scan

    @property
    def summary(self) -> Summary:
        return self.scan.summary

    @cached_property
    def array_values(self) -> dict[VectorRule, np.ndarray]:
        """What each rule over the whole array comes to."""
        tallies = self.summary.tallies
        return {rule: rule.value(tallies[rule]) for rule in self.criteria.array_rules if rule in tallies}

    @cached_property
    def broken_array_rules(self) -> dict[VectorRule, float]:
        return {rule: value.item() for rule, value in self.array_values.items() if not rule.holds(value).item()}

    @cached_property
    def elements_hold(self) -> bool:
        summary, allow = self.summary, self.criteria.allow
        # A share of a sparse matrix's zeros would excuse every entry that it has.
        population = min(summary.compared, self.pair.size - bool(self.pair.unstored))
        excusable = min(allowance(allow, population), population - 1) if allow else 0
        return not summary.non_finite and summary.mismatches <= max(excusable, 0)

    @property
    def values_agree(self) -> bool:
        return self.elements_hold and not self.broken_array_rules

    @property
    def passed(self) -> bool:
        return self.values_agree and not self.pair.problems

    def reasons(self) -> list[str]:
        summary, criteria, reasons = self.summary, self.criteria, list(self.pair.problems)
        if not self.elements_hold:
            verb = "is" if summary.mismatches == 1 else "are"
            share = summary.mismatches / summary.compared
            head = f"{summary.mismatches:,} of {counted(summary.compared, 'value')}"
            head += f" ({share:.1%}) {verb}" if 0.001 <= share <= 0.999 or share == 1 else f" {verb}"
            if summary.non_finite == summary.mismatches:
                reasons.append(f"{head} NaN or infinite" + ("" if criteria.bounds else ", which no tolerance covers"))
            else:
                excused = f" ({criteria.allow} allowed)" if criteria.allow else ""
                reasons.append(f"{head} outside {criteria.element_formula()}{excused}")
        for rule, value in self.broken_array_rules.items():
            reasons.append(f"{rule.formula()} does not hold: it is {rule.shown(value)}")
        return reasons

    @property
    def used(self) -> float | None:
        """The largest share of any limit that the errors take. Bounds have no such measure."""
        if self.criteria.bounds:
            return None
        shares = [math.inf if self.summary.non_finite else self.summary.max_used]
        return max(shares + [rule.used(value).item() for rule, value in self.array_values.items()])

    @property
    def is_weak(self) -> bool:
        """Whether zero would also have passed for most of the non-zero expected values."""
        mostly = 2 * self.summary.zero_passes > self.summary.nonzero
        return mostly and all(rule.accepts_zero for rule in self.criteria.array_rules) and not self.criteria.bounds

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
        pair = self.pair
        mask = Mapped("bool", lambda expected: np.isfinite(widen(expected)), pair.expected)
        if pair.mask is not None:
            mask = Mapped("bool", np.logical_and, mask, pair.mask)
        return not decide(replace(pair, mask=mask), self.criteria).values_agree


def decide(pair: Pair, criteria: Criteria) -> Verdict:
    return Verdict(pair, criteria, scan(pair, criteria))
