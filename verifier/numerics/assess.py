"""Judging some elements in NumPy. This is the definition that the other engines are held to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import round_to, widen
from verifier.arrays.values import Dense
from verifier.numerics.block import Block, Place, read
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair
from verifier.numerics.rules.base import Numbers

EXACT_IN_FLOAT64 = 2**53


@dataclass
class Assessment(Block):
    """A block, with what the element rules make of it."""

    criteria: Criteria

    @cached_property
    def measures(self) -> list[tuple[np.ndarray, Numbers]]:
        """For each element rule, the errors and their limits."""
        with np.errstate(all="ignore"):
            return [rule.measure(self) for rule in self.criteria.element_rules]

    def wrong(self) -> np.ndarray:
        wrong = np.zeros(len(self.a), bool) if self.non_finite is None else self.non_finite.copy()
        for error, limit in self.measures:
            wrong |= error > limit
        return wrong

    def used(self) -> np.ndarray:
        """Each element's error as a share of its allowance."""
        used = np.zeros(len(self.a)) if self.non_finite is None else np.where(self.non_finite, np.inf, 0.0)
        with np.errstate(all="ignore"):
            for error, limit in self.measures:
                np.fmax(used, error / limit, out=used)
        return used

    def allowance(self) -> np.ndarray:
        """How far each element may be from expected: infinitely far where no rule limits it."""
        allowed = np.full(len(self.a), np.inf)
        with np.errstate(all="ignore"):
            for rule in self.criteria.element_rules:
                np.minimum(allowed, rule.allowance(self), out=allowed)
        return allowed

    def of_zeros(self) -> "Assessment":
        """Had actual been zero. That counts as an error on either side, since `direction` frees one on purpose."""
        return replace(self, a=np.zeros_like(self.e), error=np.abs(self.e), non_finite=None)

    def zero_would_pass(self) -> np.ndarray:
        """Where expected is not zero, and zero would have met the element rules all the same."""
        return ~self.of_zeros().wrong() & (self.e != 0)


def assess(pair: Pair, criteria: Criteria, place: Place) -> Assessment:
    with np.errstate(all="ignore"):
        actual = read(pair.actual, place)
        expected = criteria.bounds_rule.nearest(actual) if criteria.bounds_rule else read(pair.expected, place)
        a, e = widen(actual), widen(expected)
        a = round_to(a, criteria.round_actual) if criteria.round_actual else a
        e = round_to(e, criteria.round_expected) if criteria.round_expected else e
        mask = None if pair.mask is None else read(pair.mask, place)
        a, e, live, non_finite = _set_aside(a, e, criteria, mask)
        if pair.lone_missing is not None and non_finite is not None:
            non_finite |= read(pair.lone_missing, place) & (True if mask is None else mask)
        signed = a - e
        if not criteria.round_expected and (_is_huge(actual) or _is_huge(expected)) and signed.dtype.kind != "c":
            (a_high, a_low), (e_high, e_low) = _split(actual, a), _split(expected, e)
            signed = np.where(True if live is None else live, (a_high - e_high) + (a_low - e_low), 0.0)
        if pair.has_excess and not criteria.bounds_rule:
            excess = _excess(pair.actual, place) - _excess(pair.expected, place)
            signed = signed + np.where(np.isfinite(excess) & (True if live is None else live), excess, 0.0)
        error = _directed(signed, criteria)
    compared = len(a) if mask is None else int(np.count_nonzero(mask))
    return Assessment(pair, place, actual, expected, a, e, error, live, non_finite, compared, criteria)


def _excess(values: Dense, place: Place) -> Numbers:
    """NaN for floats: against one of those, a decimal counts as the float nearest to it."""
    if values.traits.excess is not None:
        return read(values.traits.excess, place)
    return 0.0 if values.traits.was_whole or dtypes.is_whole(values.dtype) else np.nan


def _set_aside(
    a: np.ndarray, e: np.ndarray, criteria: Criteria, mask: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, np.ndarray | None]:
    """Judge NaN and infinity, and zero them along with what `where` leaves out."""
    finite = np.isfinite(a) & np.isfinite(e)
    if mask is None and finite.all():
        return a, e, None, None
    if criteria.inf == "saturate":
        largest = dtypes.FLOATS[criteria.precision or "float64"].largest
        a, e = _saturated(a, largest), _saturated(e, largest)
        finite = np.isfinite(a) & np.isfinite(e)
    accepted = finite.copy()
    if criteria.nan == "equal":
        accepted |= np.isnan(a) & np.isnan(e)
    if criteria.inf == "equal":
        accepted |= a == e
    live, non_finite = (finite, ~accepted) if mask is None else (finite & mask, ~accepted & mask)
    return np.where(live, a, 0), np.where(live, e, 0), live, non_finite


def _saturated(values: np.ndarray, largest: float) -> np.ndarray:
    parts = np.ascontiguousarray(values).view(np.float64)
    return np.where(np.isinf(parts), np.copysign(largest, parts), parts).view(values.dtype)


def _is_huge(values: np.ndarray) -> bool:
    wide_integers = values.dtype.kind in "iu" and values.itemsize == 8 and values.size > 0
    return wide_integers and max(int(values.max()), -int(values.min())) >= EXACT_IN_FLOAT64


def _split(values: np.ndarray, widened: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
    """Two halves that float64 holds exactly, so that a difference neither wraps nor loses its low bits."""
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return widened, 0.0
    low = values & 0xFFFFFFFF
    return (values - low).astype(np.float64), low.astype(np.float64)


def _directed(signed: np.ndarray, criteria: Criteria) -> np.ndarray:
    if criteria.direction is None:
        return np.abs(signed)
    return np.maximum(signed if criteria.direction == "at_most" else -signed, 0.0)
