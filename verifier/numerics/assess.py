"""The rules, element by element, in NumPy. This is the definition that the other engines are held to."""

from dataclasses import dataclass

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import round_to, step_exponent, widen
from verifier.arrays.values import Where
from verifier.model.errors import VerifierError
from verifier.numerics.pair import Pair
from verifier.numerics.rule import Rule

EXACT_IN_FLOAT64 = 2**53


@dataclass
class Assessment:
    """Arrays over some elements. Those that are masked out or not finite are zero in `a`, `e` and `error`."""

    actual: np.ndarray  # as read
    expected: np.ndarray
    a: np.ndarray  # widened
    e: np.ndarray
    error: np.ndarray
    allowed: np.ndarray | float  # infinite where no rule limits the error
    ulps: np.ndarray | None
    non_finite: np.ndarray | None  # fails because of a NaN or an infinity
    compared: int
    rule: Rule

    def wrong(self) -> np.ndarray:
        wrong = self.error > self.allowed
        if self.ulps is not None:
            wrong |= self.ulps > self.rule.ulps
        return wrong if self.non_finite is None else wrong | self.non_finite

    def used(self) -> np.ndarray:
        """Each element's error as a share of its allowance."""
        with np.errstate(all="ignore"):
            used = np.fmax(self.error / self.allowed, 0.0)
            if self.ulps is not None:
                used = np.fmax(used, self.ulps / np.float64(self.rule.ulps))
        return used if self.non_finite is None else np.where(self.non_finite, np.inf, used)

    def allowance(self) -> np.ndarray:
        """`allowed`, with ulps as a distance too."""
        allowed = np.broadcast_to(self.allowed, self.error.shape)
        if self.rule.ulps is None:
            return allowed
        step = np.ldexp(1.0, step_exponent(np.abs(self.e), self.rule.precision)) if self.rule.precision else 1.0
        return np.minimum(allowed, self.rule.ulps * step)


def assess(pair: Pair, rule: Rule, where: Where) -> Assessment:
    with np.errstate(all="ignore"):
        actual = pair.actual[where]
        expected = _nearest_bound(actual, rule.bounds) if rule.bounds else pair.expected[where]
        a, e = widen(actual), widen(expected)
        a = round_to(a, rule.round_actual) if rule.round_actual else a
        e = round_to(e, rule.round_expected) if rule.round_expected else e
        mask = None if pair.mask is None else pair.mask[where]
        a, e, live, non_finite = _set_aside(a, e, rule, mask)
        signed = a - e
        if not rule.round_expected and (_is_huge(actual) or _is_huge(expected)) and signed.dtype.kind != "c":
            (a_high, a_low), (e_high, e_low) = _split(actual, a), _split(expected, e)
            signed = np.where(True if live is None else live, (a_high - e_high) + (a_low - e_low), 0.0)
        error = _directed(signed, rule)
        ulps = None if rule.ulps is None else np.where(error > 0, _ulps_apart(a, e, error, rule.precision), 0.0)
        compared = len(a) if mask is None else int(np.count_nonzero(mask))
        return Assessment(
            actual, expected, a, e, error, _allowed(pair, rule, where, a, e), ulps, non_finite, compared, rule
        )


def zero_would_pass(pair: Pair, where: Where, judged: Assessment) -> np.ndarray:
    """Where expected is not zero, and zero would have met the element rules all the same."""
    rule, e = judged.rule, judged.e
    with np.errstate(all="ignore"):
        error = _directed(-e, rule)
        depends_on_actual = rule.scale in ("actual", "larger")
        passes = error <= (_allowed(pair, rule, where, np.zeros_like(e), e) if depends_on_actual else judged.allowed)
        if rule.ulps is not None:
            passes &= (error == 0) | (_ulps_apart(np.zeros_like(e), e, error, rule.precision) <= rule.ulps)
    return passes & (e != 0)


def _nearest_bound(actual: np.ndarray, bounds: tuple[float | None, float | None]) -> np.ndarray:
    """Each value where it is inside, else the bound that it crosses."""
    given = [bound for bound in bounds if bound is not None]
    if actual.dtype.kind in "iu":
        limits = np.iinfo(actual.dtype)
        if all(isinstance(bound, int) and limits.min <= bound <= limits.max for bound in given):
            return np.clip(actual, *bounds) if given else actual
    low, high = bounds
    return (
        np.clip(widen(actual), -np.inf if low is None else float(low), np.inf if high is None else float(high))
        if given
        else actual
    )


def _set_aside(
    a: np.ndarray, e: np.ndarray, rule: Rule, mask: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, np.ndarray | None]:
    """Judge NaN and infinity, and zero them along with what `where` leaves out."""
    finite = np.isfinite(a) & np.isfinite(e)
    if mask is None and finite.all():
        return a, e, None, None
    if rule.inf == "saturate":
        largest = dtypes.FLOATS[rule.precision or "float64"].largest
        a, e = _saturated(a, largest), _saturated(e, largest)
        finite = np.isfinite(a) & np.isfinite(e)
    accepted = finite.copy()
    if rule.nan == "equal":
        accepted |= np.isnan(a) & np.isnan(e)
    if rule.inf == "equal":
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


def _directed(signed: np.ndarray, rule: Rule) -> np.ndarray:
    if rule.direction is None:
        return np.abs(signed)
    return np.maximum(signed if rule.direction == "at_most" else -signed, 0.0)


def _allowed(pair: Pair, rule: Rule, where: Where, a: np.ndarray, e: np.ndarray) -> np.ndarray | float:
    allowed: np.ndarray | float = np.inf
    if rule.atol is not None:
        allowed = rule.atol
        if rule.rtol:
            relative = rule.rtol * _scale(pair, rule, where, a, e)
            allowed = np.maximum(relative, rule.atol) if rule.combine == "max" else relative + rule.atol
    if rule.printed:
        halves = [
            side.traits.half_units[where] for side in (pair.actual, pair.expected) if side.traits.half_units is not None
        ]
        if not halves:
            raise VerifierError(
                "`printed` needs the digits as they were written, in a log, a table or the spec, "
                "and neither side has them. Use `atol`."
            )
        # Decimal ties are not ties in binary: 2.35 - 2.345 is a little above 0.005.
        slop = 2 * np.spacing(np.maximum(np.abs(a), np.abs(e))) if rule.precision else 0.0
        allowed = np.minimum(allowed, sum(halves) + slop)
    return allowed if rule.baseline_limit is None else np.minimum(allowed, rule.baseline_limit)


def _scale(pair: Pair, rule: Rule, where: Where, a: np.ndarray, e: np.ndarray) -> np.ndarray:
    if pair.scale is not None:
        return np.nan_to_num(np.abs(widen(pair.scale[where])))
    if rule.scale == "benchdnn":
        scale = np.where(np.abs(e) > 1e-5, np.abs(e), 1.0)
        return scale if pair.beta is None else np.fmax(scale, np.abs(e - widen(pair.beta[where])))
    if rule.scale == "larger":
        return np.maximum(np.abs(a), np.abs(e))
    return np.abs(a if rule.scale == "actual" else e)


def _ordinals(values: np.ndarray, dtype: str) -> np.ndarray:
    """How many representable values lie between zero and each rounded magnitude. It runs on past the largest."""
    magnitude = np.abs(values)
    if dtype == "float64":
        return magnitude.view(np.uint64)
    form, exponent = dtypes.FLOATS[dtype], step_exponent(magnitude, dtype)
    binades = exponent - (form.min_exponent + 1 - form.bits)
    return (binades * 2.0 ** (form.bits - 1) + np.rint(np.ldexp(magnitude, -exponent))).astype(np.uint64)


def _ulps_apart(a: np.ndarray, e: np.ndarray, error: np.ndarray, dtype: str | None) -> np.ndarray:
    if dtype is None:
        return error
    if "c" in (a.dtype.kind, e.dtype.kind):
        return np.maximum(_ulps_apart(a.real, e.real, error, dtype), _ulps_apart(a.imag, e.imag, error, dtype))
    x, y = _ordinals(a, dtype), _ordinals(e, dtype)
    return np.where(np.signbit(a) == np.signbit(e), np.maximum(x, y) - np.minimum(x, y), x + y).astype(np.float64)
