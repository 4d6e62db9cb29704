"""The engines. NumPy does everything; C and the GPU do the common scan: dense floats under scalar limits."""

from typing import NamedTuple

from verifier.arrays import dtypes
from verifier.numerics.pair import Pair
from verifier.numerics.rule import Rule

# The positions in these tuples are the codes that scan.h and gpu_kernel.py use.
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


def limits_for(pair: Pair, rule: Rule) -> Limits | None:
    """The rule as the common scan takes it, or None where it needs more."""
    needs_more = rule.norms or rule.bounds or rule.printed or rule.ulps is not None or pair.mask is not None
    rounds = {rule.round_actual, rule.round_expected} - {None, "float64"}
    if needs_more or rounds or rule.scale not in SCALES or (rule.atol is None) == (rule.baseline_limit is None):
        return None
    if pair.actual.dtype not in TYPES or pair.expected.dtype not in TYPES:
        return None
    return Limits(
        rule.atol or rule.baseline_limit or 0.0,
        rule.rtol,
        dtypes.FLOATS[rule.precision or "float64"].largest,
        int(rule.combine == "max"),
        SCALES.index(rule.scale),
        DIRECTIONS.index(rule.direction),
        int(rule.nan == "equal"),
        INFINITIES.index(rule.inf),
    )
