"""What tensor cores compute, in exact fractions, one element at a time."""

import math
from dataclasses import dataclass
from fractions import Fraction

import ml_dtypes
import numpy as np

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "tf32": np.float32,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "f32": np.float32,
    "f64": np.float64,
    "s8": np.int8,
    "u8": np.uint8,
    "s32": np.int32,
}


@dataclass(frozen=True)
class Adder:
    block: int
    fraction_bits: int
    least_exponent: int
    result_bits: int = 23


def exponent(value, least):
    return max(math.frexp(value)[1] - 1, least)


def toward_zero(value, last_place):
    return math.trunc(value / Fraction(2) ** last_place) * Fraction(2) ** last_place


def add_block(adder, left, right, c, least, to_half):
    if not math.isfinite(plain := sum((a * b for a, b in zip(left, right, strict=True)), c)):
        return plain
    terms = [
        (Fraction(a) * Fraction(b), exponent(a, least) + exponent(b, least)) for a, b in zip(left, right, strict=True)
    ]
    terms = [term for term in (*terms, (Fraction(c), exponent(c, -126))) if term[0]]
    top = max([adder.least_exponent, *(each for _, each in terms)])
    total = sum(toward_zero(value, top - adder.fraction_bits) for value, _ in terms)
    if to_half:
        return float(np.float16(float(total)))
    if abs(total) >= 2**128:
        return math.copysign(math.inf, total)
    return math.copysign(toward_zero(total, exponent(total, -126) - adder.result_bits), total)


def product(adder, a, b, c):
    """The arrays have the dtypes of the instruction, with float32 for TF32."""
    if a.dtype == np.float32:
        a, b = ((each.view(np.uint32) & 0xFFFFE000).view(np.float32) for each in (a, b))
    least, d = int(ml_dtypes.finfo(a.dtype).minexp), np.empty_like(c)
    with np.errstate(all="ignore"):
        rows, columns = a.astype(float).tolist(), b.T.astype(float).tolist()
        for (i, j), total in np.ndenumerate(c.astype(float)):
            for k in range(0, len(b), adder.block):
                block = slice(k, k + adder.block)
                total = add_block(adder, rows[i][block], columns[j][block], total, least, c.dtype == np.float16)
            d[i, j] = total
    return d


def values(seed, shape, type_, spread="ordinary"):
    """`wide` ones reach from the subnormals to the largest, and `special` ones include zeros, infinities and NaNs."""
    random, dtype = np.random.default_rng(seed), np.dtype(DTYPES[type_])
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    drawn, info = random.normal(size=shape), ml_dtypes.finfo(dtype)
    if spread == "wide":  # each row has a size of its own, so that its terms are near enough to meet
        drawn *= 2.0 ** np.linspace(info.minexp - 3, info.maxexp - 3, shape[0])[:, None]
    if spread == "special":
        drawn = np.where(random.random(shape) < 0.04, random.choice([0, 0, 0, np.inf, -np.inf, np.nan], shape), drawn)
    with np.errstate(all="ignore"):
        return drawn.astype(dtype)


def assert_same_bits(actual, expected):
    """A NaN must be the card's own."""
    unsigned = f"u{expected.itemsize}"
    nan = np.iinfo(f"i{expected.itemsize}").max
    np.testing.assert_array_equal(actual.view(unsigned), np.where(expected != expected, nan, expected.view(unsigned)))
