"""Two values and a tolerance, as one aligned pair and one rule for each entry."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from verifier.arrays import globs
from verifier.arrays.rounding import step_exponent
from verifier.arrays.values import Entry, InMemory, Value
from verifier.expr import Scope
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Tolerance, as_list, with_default_rule
from verifier.model.wording import listing
from verifier.numerics import modifiers, rule
from verifier.numerics.align import Unaligned, align, entry_of, join_names
from verifier.numerics.pair import Pair
from verifier.numerics.rule import Rule
from verifier.numerics.scan import scan


@dataclass
class Comparison:
    actual: Value
    expected: Value | None = None
    tolerance: Tolerance = field(default_factory=dict)
    baseline: Value | None = None
    bounds: dict[str, Any] | None = None
    scope: Scope = field(default_factory=dict)  # what `where`, `relative_to` and `beta` see

    def _reference(self) -> Value:
        if self.expected is not None:
            return self.expected
        # With bounds the rule supplies the expected values, and any number lines up with actual.
        return InMemory(np.zeros(())).with_traits(fills=True)

    def keys(self) -> tuple[list[str | None], list[str]]:
        keys, problems = join_names(self.actual, self._reference())
        names = [key for key in keys if key is not None]
        for glob in self.tolerance.get("per_key", {}):
            if not problems and not any(globs.matches(name, glob) for name in names):
                have = f"The entries are {listing(names)}." if names else "Neither side is a bundle."
                raise VerifierError(f"the `per_key` glob `{glob}` matches nothing. {have}")
        return keys, problems

    def entries(self, key: str | None) -> tuple[Entry, Entry]:
        return entry_of(self.actual, key), entry_of(self._reference(), key)

    def tolerance_for(self, key: str | None) -> Tolerance:
        entries = self.tolerance.get("per_key", {}).items()
        chosen = next((own for glob, own in entries if key is not None and globs.matches(key, glob)), self.tolerance)
        return with_default_rule(chosen, self.baseline is not None)

    def prepare(self, key: str | None) -> tuple[Pair, Rule]:
        """Raises `Unaligned` where the shapes differ."""
        actual, expected = self.entries(key)
        if self.bounds is not None:
            pair = align(actual, expected, [], stored_only=False)
            pair.key = key
            return pair, rule.for_bounds(self.bounds, pair.actual)
        tolerance = self.tolerance_for(key)
        pair = self._aligned(actual, expected, tolerance)
        pair.key = key
        resolved = rule.resolve(tolerance, pair.actual, pair.expected)
        if resolved.baseline_factor is not None:
            assert self.baseline is not None
            resolved = self._with_baseline(entry_of(self.baseline, key), expected, tolerance, pair, resolved)
        return pair, resolved

    def _aligned(self, actual: Entry, expected: Entry, tolerance: Tolerance) -> Pair:
        where = tolerance.get("where")
        pair = align(actual, expected, as_list(tolerance.get("same")), isinstance(where, str) and where == "stored")
        modifiers.attach(pair, tolerance, self.scope)
        return pair

    def _with_baseline(self, baseline: Entry, expected: Entry, tolerance: Tolerance, pair: Pair, own: Rule) -> Rule:
        try:
            trusted = self._aligned(baseline, expected, {"where": tolerance.get("where")})
        except Unaligned as problem:
            raise VerifierError(f"the baseline, in actual's place, does not line up: {problem}.") from None
        measuring = Rule(own.precision, atol=math.inf, nan=own.nan, inf=own.inf)
        summary = scan(trusted, measuring).summary
        if trusted.problems or summary.non_finite or not math.isfinite(summary.max_error):
            why = f"in actual's place, {trusted.problems[0]}" if trusted.problems else "it or expected is not finite"
            raise VerifierError(f"the baseline sets no limit: {why}. Mend it, or use `nan`, `inf` or `where`.")
        dtype = rule.less_precise(rule.own_dtype(pair.actual, pair.expected))
        ulp = 2.0 ** int(step_exponent(np.array(summary.max_expected), dtype)) if dtype else 0.0
        limit = (own.baseline_factor or 0) * summary.max_error + ulp
        return replace(own, baseline_limit=limit, baseline_error=summary.max_error)
