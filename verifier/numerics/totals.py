"""What one pass over a pair finds. The totals of blocks merge into those of the whole."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from verifier.numerics.census import Counts
from verifier.numerics.rules.base import Rule, VectorRule


@dataclass
class ScanTotals:
    """The GPU engine gives the numbers in this order."""

    NUMBERS: ClassVar = (
        *("compared", "mismatches", "non_finite", "nonzero", "zero_passes"),
        *("sum_error", "max_error", "max_relative", "max_used", "max_expected"),
    )

    compared: int = 0
    mismatches: int = 0
    non_finite: int = 0  # those of the mismatches that are due to a NaN or an infinity
    nonzero: int = 0  # expected values
    zero_passes: int = 0  # those of them that zero would have met
    sum_error: float = 0.0
    max_error: float = 0.0
    max_relative: float = 0.0  # over the expected values that are not zero
    max_used: float = 0.0  # the largest share of an element rule's limit
    max_expected: float = 0.0
    tallies: dict[Rule, Any] = field(default_factory=dict)
    counts: Counts | None = None  # of each vector, while the tiles of one panel are merged

    def add(self, other: "ScanTotals") -> None:
        self.compared += other.compared
        self.mismatches += other.mismatches
        self.non_finite += other.non_finite
        self.nonzero += other.nonzero
        self.zero_passes += other.zero_passes
        self.sum_error += other.sum_error
        self.max_error = max(self.max_error, other.max_error)
        self.max_relative = max(self.max_relative, other.max_relative)
        self.max_used = max(self.max_used, other.max_used)
        self.max_expected = max(self.max_expected, other.max_expected)
        self.tallies = self.tallies | {
            rule: self.tallies[rule].merged(tally) if rule in self.tallies else tally
            for rule, tally in other.tallies.items()
        }
        if other.counts:
            self.counts = self.counts.merged(other.counts) if self.counts else other.counts

    def take_vectors(self, rules: list[VectorRule]) -> tuple[Counts, dict[Rule, Any]]:
        """Remove what concerns single vectors, which is finished when their panel is."""
        counts, self.counts = self.counts, None
        assert counts
        return counts, {rule: self.tallies.pop(rule) for rule in rules}

    def repeated(self, times: int) -> "ScanTotals":
        """The summary of so many copies. They are merged by doubling, so that a tally needs only to merge."""
        total = ScanTotals()
        for bit in f"{times:b}":
            total.add(replace(total))
            if bit == "1":
                total.add(self)
        return total
