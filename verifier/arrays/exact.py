"""Whole numbers and decimals that have to be held as floats: beside floats, or with NaN for those that are missing.

Each keeps its `excess`, which is what float64 took off it. The two together are exact to 32 digits.
"""

from collections.abc import Iterable
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import Dense, InMemory, Mapped

_RECOVERING = Context(prec=30)  # rounds away what float64 took off the excess itself


def whole_excess(numbers: np.ndarray) -> np.ndarray:
    if numbers.itemsize < 8:
        return np.zeros(numbers.shape)
    low = numbers & 0xFFFFFFFF  # float64 holds each half, and so their distance to the rounded sum
    return ((numbers - low).astype(np.float64) - numbers.astype(np.float64)) + low.astype(np.float64)


def excess_of(whole: Dense) -> Dense | None:
    """None where float64 holds every value, as it nearly always does."""
    excess = Mapped("float64", whole_excess, whole)
    return excess if whole.dtype in ("int64", "uint64") and any(block.any() for block in excess.blocks()) else None


def split(numbers: Iterable[Decimal | int | None]) -> tuple[np.ndarray, np.ndarray]:
    """The nearest floats and their excess. None is NaN."""
    given = [Decimal("nan" if number is None else number) for number in numbers]
    floats = np.array([float(number) for number in given])
    finite = zip(given, floats.tolist(), np.isfinite(floats).tolist(), strict=True)
    return floats, np.array([float(Fraction(exact) - Fraction(near)) if ok else 0.0 for exact, near, ok in finite])


def decimals_of(values: Dense) -> list[Decimal] | None:
    """The numbers that these floats stand for. None unless all are finite whole numbers or decimals."""
    if values.traits.excess is None and not values.traits.was_whole:
        return None
    floats = values.whole().reshape(-1)
    excess = np.zeros(floats.shape) if values.traits.excess is None else values.traits.excess.whole().reshape(-1)
    if not np.isfinite(floats + excess).all():
        return None
    return list(map(_RECOVERING.add, map(Decimal, floats.tolist()), map(Decimal, excess.tolist())))


def held(number: Decimal) -> Dense:
    near, excess = split([number])
    return InMemory(near.reshape(())).with_traits(excess=InMemory(excess.reshape(())))


def _excess_of_choice(chosen: np.ndarray, origin: Dense) -> np.ndarray | None:
    """None unless each of these floats is one of `origin`'s."""
    floats = origin.whole()
    each = np.zeros(floats.shape) if origin.traits.excess is None else origin.traits.excess.whole()
    if np.array_equal(chosen, floats, equal_nan=True):
        return each
    distinct, firsts, groups = np.unique(floats.reshape(-1), return_index=True, return_inverse=True)
    if not distinct.size or not np.isin(chosen[~np.isnan(chosen)], distinct).all():
        return None
    each = each.reshape(-1)
    excess = each[firsts]
    excess[groups[each != excess[groups]]] = np.nan  # one float stands for several numbers, so it is only a float
    return np.asarray(excess.take(np.searchsorted(distinct, chosen), mode="clip"))


def inherited(result: Dense, origin: Dense) -> Dense:
    """What an expression made of `origin`. It is as exact as that, if it is whole or a choice among its numbers."""
    is_whole_text = origin.traits.text and dtypes.is_whole(origin.dtype)
    if result.dtype != "float64" or not (is_whole_text or origin.traits.was_whole or origin.traits.excess is not None):
        return result
    made = result.whole()
    is_whole = (made == np.rint(made)) & (np.abs(made) < 2.0**53)
    if is_whole_text:
        return InMemory(made.astype(np.int64)).with_traits(**vars(result.traits)) if is_whole.all() else result
    if origin.traits.was_whole and (is_whole | np.isnan(made)).all():
        return result.with_traits(was_whole=True)
    excess = _excess_of_choice(made, origin)
    return result if excess is None else result.with_traits(excess=InMemory(excess))
