"""What became of an array's vectors: how many agree, each rule's mean and worst, and which are the worst."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from verifier.numerics.rules.base import Rule, VectorRule

MOST_LISTED = 100


@dataclass(frozen=True)
class Counts:
    """A tally of each vector's elements."""

    live: np.ndarray  # compared, and finite on both sides
    wrong: np.ndarray  # outside an element rule, or a NaN or an infinity that fails

    def merged(self, other: "Counts") -> "Counts":
        return Counts(self.live + other.live, self.wrong + other.wrong)


@dataclass
class Spread:
    """One rule's values over the vectors."""

    total: float = 0.0
    worst: float = math.nan
    broken: int = 0


@dataclass
class Census:
    rules: list[VectorRule]
    most_listed: int | None = MOST_LISTED  # None lists every failing vector
    count: int = 0  # a vector that `where` or a mask of -inf leaves out wholly is none of them
    failing: int = 0
    with_wrong_elements: int = 0
    spreads: dict[VectorRule, Spread] = field(default_factory=dict)
    _listed: list[np.ndarray] = field(default_factory=list)  # the failing vectors that may be among the worst
    _severities: list[np.ndarray] = field(default_factory=list)

    def include(self, first_vector: int, counts: Counts, tallies: dict[Rule, Any]) -> None:
        """A panel whose tallies are complete."""
        counted, failing = (counts.live > 0) | (counts.wrong > 0), counts.wrong > 0
        if not counted.any():
            return
        self.count += int(np.count_nonzero(counted))
        self.with_wrong_elements += int(np.count_nonzero(failing))
        severity = np.where(failing, 1.0 + counts.wrong, 0.0)
        for rule in self.rules:
            values, spread = rule.value(tallies[rule]), self.spreads.setdefault(rule, Spread())
            broken = counted & ~rule.holds(values)
            failing, severity = failing | broken, np.fmax(severity, np.where(broken, rule.used(values), 0.0))
            values = values[counted]
            worst = float(values[np.argmax(rule.distance(values))])
            if not rule.distance(worst) <= rule.distance(spread.worst):
                spread.worst = worst
            with np.errstate(over="ignore"):
                spread.total += float(values.sum())
            spread.broken += int(np.count_nonzero(broken))
        if failing.any():
            self.failing += int(np.count_nonzero(failing))
            self._listed.append(first_vector + np.flatnonzero(failing))
            self._severities.append(severity[failing])
            if self.most_listed is not None:
                listed, severities = self.worst_vectors()
                self._listed, self._severities = [listed[: self.most_listed]], [severities[: self.most_listed]]

    def worst_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """Their numbers, worst first, and how many times its limit each one takes."""
        if not self._listed:
            return np.zeros(0, int), np.zeros(0)
        listed, severities = np.concatenate(self._listed), np.concatenate(self._severities)
        order = np.argsort(-severities, kind="stable")
        return listed[order], severities[order]

    def measures(self) -> dict[str, float]:
        """For the case's record."""
        if not self.count:
            return {}
        found = {"vectors": self.count, "agreeing_share": 1 - self.failing / self.count}
        for rule, spread in self.spreads.items():
            if rule.is_graded:
                worst = "max" if rule.distance(1.0) > rule.distance(0.0) else "min"
                found |= {f"mean_{rule.key}": spread.total / self.count, f"{worst}_{rule.key}": spread.worst}
        return found


def merged_measures(parts: list[dict[str, float]]) -> dict[str, float]:
    """The measures of several arrays' vectors together: a bundle's entries, or a case's ranks."""
    merged: dict[str, float] = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        holders = [part for part in parts if name in part]
        values, weights = [part[name] for part in holders], [part.get("vectors", 1) for part in holders]
        if name == "vectors":
            merged[name] = sum(values)
        elif name.startswith(("max_", "min_")):
            merged[name] = max(values) if name.startswith("max_") else min(values)
        else:
            merged[name] = float(np.average(values, weights=weights))
    return merged
