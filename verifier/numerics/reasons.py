"""A verdict in words: why it is a failure, and what makes it prove less than it seems to."""

from verifier.arrays import dtypes
from verifier.model.findings import Finding, Kind, Level, unchecked
from verifier.model.wording import counted, listing
from verifier.numerics.presets import own_dtype
from verifier.numerics.rules.auto import SmallValues
from verifier.numerics.verdict import ArrayVerdict

NAMED_VECTORS = 3


def reasons_for(verdict: ArrayVerdict) -> list[str]:
    reasons, criteria = list(verdict.pair.problems), verdict.criteria
    breaks_vector_rule = verdict.census and any(spread.broken for spread in verdict.census.spreads.values())
    counts_vectors = not verdict.vectors_hold and (breaks_vector_rule or criteria.allow)
    if not verdict.elements_hold and (verdict.summary.non_finite or not counts_vectors):
        reasons.append(_about_elements(verdict))
    if counts_vectors:
        reasons.append(_about_vectors(verdict))
    for rule, value in verdict.broken_array_rules.items():
        reasons.append(f"{rule.formula()} does not hold: it is {rule.shown(value)}")
    return reasons


def _so_many(count: int, population: int, noun: str) -> str:
    """Such as `3 of 200 values (1.5%) are`."""
    share = count / population
    percentage = f" ({share:.1%})" if 0.001 <= share <= 0.999 or share == 1 else ""
    return f"{count:,} of {counted(population, noun)}{percentage} {'is' if count == 1 else 'are'}"


def _about_elements(verdict: ArrayVerdict) -> str:
    summary, criteria = verdict.summary, verdict.criteria
    head = _so_many(summary.mismatches, summary.compared, "value")
    if summary.non_finite == summary.mismatches:
        has_missing = verdict.pair.actual.traits.missing or verdict.pair.expected.traits.missing
        what = "NaN, infinite or missing on one side" if has_missing and not criteria.bounds else "NaN or infinite"
        return f"{head} {what}" + ("" if criteria.bounds else ", which no tolerance covers")
    excused = f" ({criteria.allow} allowed)" if criteria.allow and not criteria.layout else ""
    return f"{head} outside {criteria.element_formula()}{excused}"


def _about_vectors(verdict: ArrayVerdict) -> str:
    census, criteria, layout = verdict.census, verdict.criteria, verdict.criteria.layout
    assert census and layout
    broken = [criteria.element_formula()] if census.with_wrong_elements and criteria.judges_elements else []
    for rule, spread in census.spreads.items():
        if spread.broken:
            broken.append(rule.formula() + (f" (it reaches {rule.shown(spread.worst)})" if rule.is_graded else ""))
    excused = f", with {criteria.allow} allowed" if criteria.allow else ""
    text = f"{_so_many(census.failing, census.count, 'vector')} outside {' or '.join(broken) or 'the finite numbers'}"
    if layout.count == 1:
        return text
    worst = [_index(layout.index_of(int(vector)), verdict) for vector in census.worst_vectors()[0][:NAMED_VECTORS]]
    return f"{text}{excused}; worst: {listing(worst)}"


def _index(index: list[int | str], verdict: ArrayVerdict) -> str:
    axes = verdict.pair.axes
    if len(axes) != len(index):
        return f"[{', '.join(map(str, index))}]"
    return f"[{', '.join(f'{name}={i}' for name, i in zip(axes, index, strict=True) if i != ':')}]"


def caveats_of(verdict: ArrayVerdict) -> list[Finding]:
    return [finding for check in (_nothing_finite, _small, _weak, _coarse_expected) if (finding := check(verdict))]


def _nothing_finite(verdict: ArrayVerdict) -> Finding | None:
    if verdict.passed and verdict.summary.compared and not verdict.has_finite_value():
        advice = "If that is meant, drop it with `keys`, or set `accept: [unchecked]`."
        return unchecked(f"every value is NaN or infinite on both sides, so no number was compared. {advice}")
    return None


def _small(verdict: ArrayVerdict) -> Finding | None:
    if verdict.passed or not any(isinstance(rule, SmallValues) for rule in verdict.criteria.rules):
        return None
    text = (
        "some expected values are so small that `auto` would pass zero, and there actual is off by more than a tenth "
        "of their norm. If they are only rounding noise, say how large that is with `atol`."
    )
    return Finding(Kind.WEAK, text, Level.FAILURE)


def _weak(verdict: ArrayVerdict) -> Finding | None:
    """`auto` needs no warning, since it holds small values to a tenth."""
    if not (verdict.passed and verdict.is_weak) or verdict.criteria.is_auto:
        return None
    what = "an error as large as the value itself" if verdict.criteria.direction else "zero"
    text = (
        f"{what} would also have passed for most of the non-zero expected values. "
        "Tighten the tolerance, or scale the inputs."
    )
    return Finding(Kind.WEAK, text, Level.WARNING)


def _coarse_expected(verdict: ArrayVerdict) -> Finding | None:
    pair, criteria = verdict.pair, verdict.criteria
    if criteria.tolerance is None or criteria.tolerance.preset != "auto":
        return None
    own = dtypes.real_part(own_dtype(pair.actual, pair.expected))
    if own not in dtypes.FLOATS or own == criteria.precision:
        return None
    text = f"expected is {pair.expected.dtype}, less precise than actual's {own}, so `auto` uses its looser limits."
    return Finding(Kind.COARSE_EXPECTED, text, Level.WARNING)
