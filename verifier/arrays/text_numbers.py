"""Numbers that were typed or printed: float64, or exact where all are whole, with their printed precision."""

import contextlib
import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from verifier.arrays.values import Computed, Dense, InMemory, Shape
from verifier.model.errors import VerifierError
from verifier.model.wording import clipped

NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|nan|inf(?:inity)?)", re.IGNORECASE | re.ASCII)
DIGITS_OF_G = 6
_FORTRAN_EXPONENT = str.maketrans("dD", "ee")


def canonical(token: str) -> str | None:
    """The token as `float` reads it, or None where it is not one whole number."""
    return token.translate(_FORTRAN_EXPONENT) if NUMBER.fullmatch(token) else None


class Precision(NamedTuple):
    """How finely the numbers of one text that have a point were written."""

    significant: int = 0  # the most digits that one has
    place: float = math.inf  # the lowest power of ten that a last digit stands for

    def joined(self, other: "Precision") -> "Precision":
        return Precision(max(self.significant, other.significant), min(self.place, other.place))


@dataclass
class Digits:
    """How each of some numbers was written."""

    significant: np.ndarray
    place: np.ndarray  # the power of ten that its last digit stands for; -inf for NaN and infinity
    is_bare: np.ndarray  # it has no point, as `0`, `12` and `1e-05`
    is_padded: np.ndarray  # it keeps a zero that `%g` and `repr` would drop, as `2.50`
    has_exponent: np.ndarray

    @classmethod
    def of(cls, tokens: Iterable[bytes]) -> "Digits":
        def parts(token: bytes) -> tuple[float, float, bool, bool, bool]:
            mantissa, _, exponent = token.lower().partition(b"e")
            if b"n" in mantissa:
                return 0, -math.inf, False, False, False
            whole, point, fraction = mantissa.partition(b".")
            significant, is_padded = len((whole + fraction).lstrip(b"+-0")), fraction[1:].endswith(b"0")
            return significant, float(exponent or 0) - len(fraction), not point, is_padded, bool(exponent)

        significant, place, *flags = np.array(list(map(parts, tokens)), float).reshape(-1, 5).T
        return cls(significant, place, *(flag.astype(bool) for flag in flags))

    @property
    def precision(self) -> Precision:
        shows = ~self.is_bare & np.isfinite(self.place)
        return Precision(int(self.significant[shows].max(initial=0)), self.place[shows].min(initial=math.inf))

    @property
    def drops_zeros(self) -> bool:
        """For numbers of one format: none is padded, and most are of full length, unlike a list of mixed ones."""
        most, lowest = self.precision
        shows = ~self.is_bare & np.isfinite(self.place)
        is_full = (self.significant >= min(most, sys.float_info.dig)) | (self.place == lowest)
        return not self.is_padded.any() and bool(2 * (is_full & shows).sum() > shows.sum())

    def half_units(self, precision: Precision, drops_zeros: bool = False) -> np.ndarray:
        """`%g` prints 1.00000 as `1`, so a bare number is as exact as those with a point, as `2.5` may be.

        Those may share their count of digits or their last place, and the looser of the two is taken. Where there are
        none, one digit alone has the six of `%g`: nobody means `0` to stand for 0.4.
        """
        shared_place = precision.place if precision.place < 0 else -math.inf
        wanted = precision.significant or np.where(self.significant <= 1, DIGITS_OF_G, self.significant)
        by_count = self.place + np.maximum(self.significant, 1) - wanted
        has_no_digit = (self.significant == 0) & (precision.place < 0)
        by_either = np.where(self.has_exponent, by_count, np.maximum(by_count, shared_place))
        implied = np.where(has_no_digit, shared_place, by_either)
        is_cut = self.is_bare | (drops_zeros & ~self.is_padded)
        with np.errstate(all="ignore"):
            return 5 * 10.0 ** (np.where(is_cut, np.minimum(implied, self.place), self.place) - 1)


def _refuse_lost_digits(tokens: np.ndarray, values: np.ndarray) -> None:
    """A 64-bit count or checksum that float64 changes would match its neighbours."""
    large = np.flatnonzero((np.abs(values) >= 2.0**53) & (np.abs(values) <= 2.0**64))
    for token, value in zip(tokens[large].tolist(), values[large].tolist(), strict=True):
        if token.lstrip(b"+-").isdigit() and -(2**63) <= int(token) < 2**64 and int(token) != value:
            raise VerifierError(
                f"{int(token)} would lose its last digits, since the numbers beside it fit no one integer type. "
                f"Check it apart from them, or write {int(token)}.0 to accept the rounding."
            )


def parse(tokens: np.ndarray) -> np.ndarray:
    if tokens.size and tokens.flat[0].lstrip(b"+-").isdigit():
        for whole in (np.int64, np.uint64):
            with contextlib.suppress(ValueError, OverflowError):
                return np.fromiter(map(int, tokens.tolist()), whole, len(tokens))
    with np.errstate(over="ignore"):
        values = tokens.astype(np.float64)
    _refuse_lost_digits(tokens, values)
    return values


def from_tokens(tokens: Sequence[str] | np.ndarray, shape: Shape | None = None) -> Dense:
    """An array of canonical tokens."""
    packed = np.asarray(tokens, np.bytes_)
    return as_printed(parse(packed).reshape(packed.shape if shape is None else shape), lambda: packed)


def as_printed(numbers: np.ndarray, tokens: Callable[[], Sequence[str] | np.ndarray]) -> Dense:
    """Numbers that were read from text. Their tokens are fetched only if a tolerance asks how they were printed."""

    @cache
    def halves() -> np.ndarray:
        digits = Digits.of(np.asarray(tokens(), np.bytes_).tolist())
        return digits.half_units(digits.precision, digits.drops_zeros)

    half_units = Computed(numbers.shape, "float64", lambda at: halves()[at])
    return InMemory(numbers, text=True).with_traits(half_units=half_units)


def token_of(item: object) -> str | None:
    if isinstance(item, int):
        return str(int(item))
    if isinstance(item, float | np.number):
        return canonical(str(item))
    return canonical(item) if isinstance(item, str) else None


def nested_items(data: Any) -> tuple[list[Any], Shape]:
    """The items of nested lists in order, and their shape."""
    shape: list[int] = []
    level = [data]
    while level and isinstance(level[0], list | tuple):
        length = len(level[0])
        if any(not isinstance(row, list | tuple) or len(row) != length for row in level):
            raise VerifierError(f"the nested lists are ragged: along axis {len(shape)}, not all have {length} items.")
        shape.append(length)
        level = [item for row in level for item in row]
    if {list, tuple} & set(map(type, level)):
        raise VerifierError(f"the nested lists are ragged: along axis {len(shape) - 1}, only some items are lists.")
    if len(shape) > 32:
        raise VerifierError(f"the lists are nested {len(shape)} deep, which is more axes than an array can have.")
    return level, tuple(shape)


def from_nested(data: Any) -> Dense:
    """A number, or nested lists of numbers or of their texts."""
    items, shape = nested_items(data)
    tokens = []
    for item in items:
        if (token := token_of(item)) is None:
            raise VerifierError(f"{clipped(repr(item), 60)} stands where a number should be.")
        tokens.append(token)
    return from_tokens(tokens, shape)
