"""Two values and a tolerance, as one aligned pair and its criteria for each entry."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Protocol, runtime_checkable

import numpy as np

from verifier.arrays import globs
from verifier.arrays.values import Bundle, Dense, Entry, InMemory, Value
from verifier.expr import Scope
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Tolerance
from verifier.model.wording import listing
from verifier.numerics import criteria, modifiers
from verifier.numerics.align import Unaligned, align, entry_of, join_names
from verifier.numerics.criteria import Criteria
from verifier.numerics.keys import with_default_rule
from verifier.numerics.pair import Pair
from verifier.numerics.rules.band import Band
from verifier.numerics.rules.base import Trusted
from verifier.numerics.scan import scan


@runtime_checkable
class Ignoring(Protocol):
    """A whole text, which can leave parts of itself out."""

    def ignoring(self, patterns: Sequence[str]) -> Dense: ...


@dataclass
class Comparison:
    actual: Value
    expected: Value | None = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    baseline: Value | None = None
    bounds: Mapping[str, float] | None = None
    scope: Scope = field(default_factory=dict)  # what `where`, `relative_to` and `beta` see
    axes: Sequence[str] = ()  # the names that `along` may use
    sensitivity: Value | None = None  # for `rounding`, with expected's names and shapes
    inputs: Mapping[str, Value] = field(default_factory=dict)  # what a failure may be traced to

    def _reference(self) -> Value:
        if self.expected is not None:
            return self.expected
        # With bounds the rule supplies the expected values, and any number lines up with actual.
        return InMemory(np.zeros(())).with_traits(fills=True)

    def keys(self) -> tuple[list[str | None], list[str]]:
        keys, problems = join_names(self.actual, self._reference())
        names = [key for key in keys if key is not None]
        attributes = self.actual.remainder.attributes if isinstance(self.actual, Bundle) else None
        for glob in self.tolerance.per_key:
            if not problems and not any(globs.matches(name, glob) for name in chain(names, attributes or ())):
                have = f"The entries are {listing(names)}." if names else "Neither side is a bundle."
                raise VerifierError(f"the `per_key` glob `{glob}` matches nothing. {have}")
        return keys, problems

    def entries(self, key: str | None) -> tuple[Entry, Entry]:
        sides, ignore = (entry_of(self.actual, key), entry_of(self._reference(), key)), self._chosen_for(key).ignore
        actual, expected = (side.ignoring(ignore) if ignore and isinstance(side, Ignoring) else side for side in sides)
        return actual, expected

    def _chosen_for(self, key: str | None) -> Tolerance:
        entries = self.tolerance.per_key.items()
        return next((own for glob, own in entries if key is not None and globs.matches(key, glob)), self.tolerance)

    def tolerance_for(self, key: str | None) -> Tolerance:
        return with_default_rule(self._chosen_for(key), self.baseline is not None)

    def prepare(self, key: str | None) -> tuple[Pair, Criteria]:
        """Raises `Unaligned` where the shapes differ."""
        actual, expected = self.entries(key)
        tolerance = self.tolerance_for(key) if self.bounds is None else Tolerance()
        pair = self._aligned(actual, expected, tolerance)
        pair.key, pair.axes, pair.inputs = key, self.axes, self.inputs
        if self.bounds is not None:
            return pair, criteria.for_bounds(self.bounds, pair)
        if self.sensitivity is not None and tolerance.preset == "rounding":
            lining_up = Tolerance(where="stored" if tolerance.stored_only else None, align=tolerance.align)
            pair.sensitivity = self._aligned(actual, entry_of(self.sensitivity, key), lining_up).expected
        trusted = self._trusted(expected, tolerance, pair) if "baseline_factor" in tolerance.limits else None
        return pair, criteria.resolve(tolerance, pair, trusted)

    def _aligned(self, actual: Entry, expected: Entry, tolerance: Tolerance) -> Pair:
        interpolate = tolerance.align == "interpolate"
        pair = align(actual, expected, tolerance.same, tolerance.stored_only, interpolate)
        modifiers.attach(pair, tolerance, self.scope)
        modifiers.leave_out_missing(pair, is_bounded=self.bounds is not None)
        return pair

    def _trusted(self, expected: Entry, tolerance: Tolerance, pair: Pair) -> Trusted:
        assert self.baseline is not None
        lining_up = Tolerance(where=tolerance.where, align=tolerance.align)
        try:
            trusted = self._aligned(entry_of(self.baseline, pair.key), expected, lining_up)
        except Unaligned as problem:
            raise VerifierError(f"the baseline, in actual's place, does not line up: {problem}.") from None
        own = criteria.without_rules(tolerance, pair)
        summary = scan(trusted, Criteria((Band(math.inf),), own.precision, nan=own.nan, inf=own.inf)).summary
        if trusted.problems or summary.non_finite or not math.isfinite(summary.max_error):
            why = f"in actual's place, {trusted.problems[0]}" if trusted.problems else "it or expected is not finite"
            raise VerifierError(f"the baseline sets no limit: {why}. Mend it, or use `nan`, `inf` or `where`.")
        return Trusted(trusted, summary.max_error, summary.max_expected)
