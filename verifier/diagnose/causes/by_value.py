"""`by_value`: wrong only where expected, or an input of its shape, is negative, zero or beyond some size.

The trap is that a tolerance draws such a line by itself. If every value is 1% off, `atol` forgives the small ones;
if every value is 0.001 off, `rtol` forgives the large ones. So the values on the other side of the line must be far
better than the mismatches, both in absolute and in relative terms.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from verifier.arrays.rounding import widen
from verifier.arrays.values import Dense
from verifier.diagnose.evidence import Evidence, Points
from verifier.diagnose.places import Whereabouts
from verifier.model.findings import Kind

FAR_BETTER = 20
# Of the values that meet the condition. A clamp at -1 is wrong only where x is negative, but for just 32% of those.
FILLED = 0.8
# A dozen conditions are tried on each array. With half the values negative, it takes 17 mismatches that all are.
UNLIKELY = 1e-5
# Of all values. x * sigmoid(2 * x) for x * sigmoid(x) is right only below 0.006 in size, where both are nearly x / 2.
LEAST_OUTSIDE = 0.1


@dataclass(frozen=True)
class Condition:
    text: str  # what follows the array's name
    holds: np.ndarray  # at each point of the sample


Conditions = Callable[[np.ndarray, np.ndarray], Iterable[Condition]]


def by_sign(evidence: Evidence) -> Whereabouts | None:
    return _best(evidence, _signs)


def by_size(evidence: Evidence) -> Whereabouts | None:
    return _best(evidence, _special_values) or _best(evidence, _thresholds)


def _signs(values: np.ndarray, wrong: np.ndarray) -> Iterator[Condition]:
    yield Condition("is negative", values < 0)
    yield Condition("is positive", values > 0)


def _special_values(values: np.ndarray, wrong: np.ndarray) -> Iterator[Condition]:
    yield Condition("is zero", values == 0)
    yield Condition("is infinite", np.isinf(values))
    yield Condition("is zero or negative", values <= 0)


def _thresholds(values: np.ndarray, wrong: np.ndarray) -> Iterator[Condition]:
    # Each is the side of some measure that lies above a limit, which is `sign` times the number that is shown.
    for measure, sign, wording in (
        (values, 1, "is above about {:g}"),
        (-values, -1, "is below about {:g}"),
        (np.abs(values), 1, "is larger than about {:g} in size"),
        (-np.abs(values), -1, "is smaller than about {:g} in size"),
    ):
        first_wrong = measure[wrong].min()
        below = measure[measure < first_wrong]
        if below.size and np.isfinite(first_wrong) and np.isfinite(below.max()):
            limit = _roundest(float(below.max()), float(first_wrong))
            yield Condition(wording.format(sign * limit + 0.0), measure >= first_wrong)


def _roundest(low: float, high: float) -> float:
    """A short number near both: 6 for 5.98 and 6.01. None needs more than three digits."""
    middle = (low + high) / 2
    for digits in (1, 2):
        if low <= (short := float(f"{middle:.{digits}g}")) <= high:
            return short
    return float(f"{middle:.3g}")


def _candidates(evidence: Evidence) -> Iterator[tuple[str, np.ndarray]]:
    """The inputs come first: "where x is negative" is closer to the code than "where expected is"."""
    for name, value in evidence.pair.inputs.items():
        if isinstance(value, Dense) and value.shape == evidence.pair.shape:
            yield f"`{name}`", widen(value.take(evidence.sample.elements))
    if not evidence.is_bounded:
        yield "expected", evidence.sample.e


def _best(evidence: Evidence, conditions: Conditions) -> Whereabouts | None:
    sample = evidence.sample
    best, fullest = None, 0.0
    for name, values in _candidates(evidence):
        if np.iscomplexobj(values):
            continue
        for condition in conditions(values, sample.wrong):
            # Rounded, so that of conditions that fit alike the first stays.
            if (filled := round(_filled(evidence, condition.holds), 2)) >= FILLED and filled > fullest:
                best, fullest = Whereabouts(Kind.BY_VALUE, f"wrong only where {name} {condition.text}."), filled
    return best


def _filled(evidence: Evidence, inside: np.ndarray) -> float:
    """The share of the values inside that are off, or 0 if the condition does not single the mismatches out."""
    sample = evidence.sample
    if not inside[sample.wrong].all():
        return 0.0
    # Zeros stay right under any wrong factor, so they are no sign that the other side is computed rightly.
    outside = sample[evidence.is_typical & ~inside & sample.is_finite & (sample.e != 0)]
    if len(outside) <= LEAST_OUTSIDE * np.count_nonzero(evidence.is_typical):
        return 0.0
    typical_inside = evidence.is_typical & inside
    count_inside = np.count_nonzero(typical_inside)
    share_inside = (count_inside + 1) / (count_inside + len(outside) + 1)
    if np.count_nonzero(sample.wrong) * math.log(share_inside) > math.log(UNLIKELY):
        return 0.0
    (error, relative), (error_outside, relative_outside) = _errors(sample), _errors(outside)
    limit, relative_limit = FAR_BETTER * np.median(error_outside), FAR_BETTER * np.median(relative_outside)
    if np.median(error[sample.wrong]) <= limit or np.median(relative[sample.wrong]) <= relative_limit:
        return 0.0
    # Under a wrong slope, -0.0001 passes for being small, but is as far off as the rest.
    is_off = sample.wrong | (relative > relative_limit)
    return float(is_off[typical_inside].mean()) if count_inside else 1.0


def _errors(points: Points) -> tuple[np.ndarray, np.ndarray]:
    """Absolute and relative. Both are infinite for a NaN or an infinity that does not match."""
    error = np.where(points.is_finite, np.abs(points.a - points.e), np.where(points.wrong, np.inf, 0))
    return error, np.where(np.isfinite(error) & (error > 0), error / np.abs(points.e), error)
