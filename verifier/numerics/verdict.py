"""Whether a pair meets its rule, and by how much."""

import math
from dataclasses import dataclass, replace

from verifier.model.tolerance import allowance
from verifier.model.wording import counted
from verifier.numerics.norms import root
from verifier.numerics.pair import Pair
from verifier.numerics.rule import Rule, norm_formula
from verifier.numerics.scan import Scan, scan
from verifier.numerics.summary import Summary


@dataclass
class Verdict:
    pair: Pair
    rule: Rule
    scan: Scan
    broken_norms: list[tuple[str, float]]
    elements_hold: bool

    @property
    def summary(self) -> Summary:
        return self.scan.summary

    @property
    def passed(self) -> bool:
        return self.elements_hold and not self.broken_norms and not self.pair.problems

    def reasons(self) -> list[str]:
        summary, reasons = self.summary, list(self.pair.problems)
        if not self.elements_hold:
            verb = "is" if summary.mismatches == 1 else "are"
            share = summary.mismatches / summary.compared
            head = f"{summary.mismatches:,} of {counted(summary.compared, 'value')}"
            head += f" ({share:.1%}) {verb}" if 0.001 <= share <= 0.999 or share == 1 else f" {verb}"
            if summary.non_finite == summary.mismatches:
                reasons.append(f"{head} NaN or infinite" + ("" if self.rule.bounds else ", which no tolerance covers"))
            else:
                excused = f" ({self.rule.allow} allowed)" if self.rule.allow else ""
                reasons.append(f"{head} outside {self.rule.element_formula()}{excused}")
        for name, limit in self.broken_norms:
            assert summary.norms
            reasons.append(f"{norm_formula(name, limit)} does not hold: it is {summary.norms.value(name):.6g}")
        return reasons

    @property
    def used(self) -> float | None:
        """The largest share of any limit that the errors take. Bounds have no such measure."""
        if self.rule.bounds:
            return None
        summary = self.summary
        shares = [math.inf if summary.non_finite else summary.max_used]
        if self.rule.ulps is not None:
            shares.append(_share(summary.max_ulps, self.rule.ulps))
        for name, limit in self.rule.norms:
            value = summary.norms.value(name) if summary.norms else 0.0
            shares.append(_share(1 - value, 1 - limit) if name == "cosine" else _share(value, limit))
        return max(shares)

    @property
    def is_weak(self) -> bool:
        """Whether zero would also have passed for most of the non-zero expected values."""
        mostly = 2 * self.summary.zero_passes > self.summary.nonzero
        return mostly and self.rule.norms_accept_zero and not self.rule.bounds


def _share(value: float, limit: float) -> float:
    return value / limit if limit else math.inf if value else 0.0


def decide(pair: Pair, rule: Rule) -> Verdict:
    found = scan(pair, rule)
    summary = found.summary
    # A share of a sparse matrix's zeros would excuse every entry that it has.
    population = min(summary.compared, pair.size - bool(pair.unstored))
    excusable = min(allowance(rule.allow, population), population - 1) if rule.allow else 0
    elements_hold = not summary.non_finite and summary.mismatches <= max(excusable, 0)
    broken = [(name, limit) for name, limit in rule.norms if summary.norms and not summary.norms.holds(name, limit)]
    return Verdict(pair, rule, found, broken, elements_hold)


def pointing_rule(verdict: Verdict) -> Rule:
    """An element rule that marks where a broken norm's error lies: beyond what an even spread would allow."""

    sums, count = verdict.summary.norms, verdict.summary.compared
    assert sums
    typical = {
        "l1": root((sums.expected / count) ** 2),
        "l2": root(sums.expected_squares / count),
        "linf": root(sums.expected_peak**2),
    }
    atol = min(
        math.sqrt(1 - min(limit, 1)) * typical["l2"] if name == "cosine" else limit * typical[name]
        for name, limit in verdict.broken_norms
    )
    atol = min(atol, math.nextafter(verdict.summary.max_error, 0))
    plain = {"ulps": None, "printed": False, "baseline_factor": None, "baseline_limit": None, "norms": ()}
    return replace(verdict.rule, atol=atol, rtol=0.0, **plain)  # type: ignore[arg-type]
