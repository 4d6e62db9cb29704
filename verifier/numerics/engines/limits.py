"""One band over dense floats, as the GPU engine takes it. This needs no GPU to be imported."""

from typing import NamedTuple

from verifier.arrays import dtypes
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair
from verifier.numerics.rules.band import Band
from verifier.numerics.rules.base import Rule
from verifier.numerics.rules.baseline import Baseline

# The positions in these tuples are the codes that gpu_kernel.py uses. The last two serve scan.h too.
TYPES = ("float64", "float32", "float16", "bfloat16")
SCALES = ("expected", "actual", "larger")
DIRECTIONS = (None, "at_most", "at_least")
INFINITIES = ("equal", "saturate", "fail")


class Limits(NamedTuple):
    atol: float
    rtol: float
    largest: float  # what an infinity saturates to
    take_max: int
    scale: int
    direction: int
    nan_equal: int
    infinity: int


def as_band(rule: Rule) -> Band | None:
    """The rules that the GPU engine declares. A subclass may change anything, so it is not one of them."""
    if type(rule) is Baseline:
        return Band(rule.limit)
    return rule if type(rule) is Band else None


def limits_for(pair: Pair, criteria: Criteria) -> Limits | None:
    """The criteria as the GPU engine takes them, or None where they need more."""
    band = as_band(criteria.rules[0]) if len(criteria.rules) == 1 else None
    rounds = {criteria.round_actual, criteria.round_expected} - {None, "float64"}
    if band is None or band.scale not in SCALES or rounds or criteria.layout or pair.mask or pair.lone_missing:
        return None
    if pair.actual.dtype not in TYPES or pair.expected.dtype not in TYPES:
        return None
    return Limits(
        band.atol,
        band.rtol,
        dtypes.FLOATS[criteria.precision or "float64"].largest,
        int(band.take_max),
        SCALES.index(band.scale),
        DIRECTIONS.index(criteria.direction),
        int(criteria.nan == "equal"),
        INFINITIES.index(criteria.inf),
    )
