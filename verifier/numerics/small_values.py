"""Under `auto`, whether the values that its absolute limit would let be zero are right to a tenth.

They go by their norm, which the noise of a few of them does not move. Where they are the minority, they are often
only noise themselves, as sin(pi) is, and the other values show how large that may be.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import READ_BLOCK, ranges
from verifier.numerics.assess import assess
from verifier.numerics.criteria import Criteria
from verifier.numerics.pair import Pair
from verifier.numerics.rules.auto import SHARE, SmallValues
from verifier.numerics.threads import in_order
from verifier.numerics.totals import ScanTotals

# Any long array has a few values that cross zero by chance. They are not worth a second pass over it.
LONG, LEAST_SHARE = 1 << 16, 1 / 16
NOISE_STEPS = 1024  # of the dtype, at the largest value
NOISE_ERRORS = 16  # times the error of the other values
SEVERAL = 8  # exact zeros, which no float32 noise gives by chance


class _Norms(NamedTuple):
    error: float  # of the small values
    expected: float
    actual: float
    nonzero: int  # of them, in expected
    other_error: float
    other_count: int
    largest_fraction: float  # the largest expected magnitude that is no whole number


def _norm(values: np.ndarray) -> float:
    sizes = np.abs(values)
    largest = float(sizes.max(initial=0))  # the squares of small values would underflow
    return largest and largest * math.sqrt(np.square(sizes / largest).sum())


def _of_block(pair: Pair, criteria: Criteria, rule: SmallValues, at: slice) -> _Norms:
    block = assess(pair, criteria, at)
    is_small, holds = rule.are_small(block), ~block.wrong()  # the wrong ones are the few that `allow` excuses
    small, others, sizes = is_small & holds, ~is_small & holds, np.abs(block.e)
    return _Norms(
        error=_norm(block.error[small]),
        expected=_norm(block.e[small]),
        actual=_norm(block.a[small]),
        nonzero=int(np.count_nonzero(sizes[small])),
        other_error=_norm(block.error[others]),
        other_count=int(np.count_nonzero(others)),
        largest_fraction=float(sizes.max(initial=0, where=sizes != np.rint(sizes))),
    )


def _norms(pair: Pair, criteria: Criteria, rule: SmallValues) -> _Norms:
    blocks = in_order(partial(_of_block, pair, criteria, rule), list(ranges(0, pair.size, READ_BLOCK // 16)))
    error, expected, actual, nonzero, other_error, other_count, largest = zip(*blocks, strict=True)
    return _Norms(
        math.hypot(*error),
        math.hypot(*expected),
        math.hypot(*actual),
        sum(nonzero),
        math.hypot(*other_error),
        sum(other_count),
        max(largest),
    )


def _are_noise(norms: _Norms, largest: float, precision: str) -> bool:
    size, form = norms.expected / math.sqrt(norms.nonzero), dtypes.FLOATS[precision]
    if size < 2.0**form.min_exponent:  # which may underflow
        return True
    if norms.nonzero >= SEVERAL and not norms.actual:
        return size <= NOISE_STEPS * dtypes.FLOATS["float64"].eps * largest
    error, others = norms.error / math.sqrt(norms.nonzero), norms.other_error / math.sqrt(max(norms.other_count, 1))
    return size <= NOISE_STEPS * form.eps * largest or error <= NOISE_ERRORS * others


def agree(pair: Pair, criteria: Criteria, summary: ScanTotals, rule: SmallValues, are_most: bool) -> bool:
    if not summary.max_error:
        return True
    if summary.max_relative <= SHARE and (summary.nonzero == summary.compared or not are_most):
        return True
    if not are_most and pair.size > LONG and summary.zero_passes < LEAST_SHARE * summary.nonzero:
        return True
    norms = _norms(pair, criteria, rule)
    if norms.error <= SHARE * norms.expected:
        return True
    # A text's whole numbers are counts, which say nothing of its noise.
    largest = max(norms.largest_fraction, 1) if pair.expected.traits.text else math.inf
    return not are_most and (
        not norms.nonzero or _are_noise(norms, min(largest, summary.max_expected), criteria.precision or "float64")
    )
