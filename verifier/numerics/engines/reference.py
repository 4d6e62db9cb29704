"""The NumPy engine: every rule and dtype."""

import numpy as np

from verifier.arrays.values import ranges
from verifier.numerics import norms
from verifier.numerics.assess import assess, zero_would_pass
from verifier.numerics.pair import Pair
from verifier.numerics.rule import Rule
from verifier.numerics.summary import Summary

TILE = 1 << 16  # the temporaries of one tile stay in the cache


def summarise(pair: Pair, rule: Rule, block: slice) -> Summary:
    total = Summary()
    for tile in ranges(block.start, block.stop, TILE):
        judged = assess(pair, rule, tile)
        error, magnitude = judged.error, np.abs(judged.e)
        nonzero = magnitude > 0
        with np.errstate(all="ignore"):
            summary = Summary(
                compared=judged.compared,
                mismatches=int(np.count_nonzero(judged.wrong())),
                non_finite=0 if judged.non_finite is None else int(np.count_nonzero(judged.non_finite)),
                nonzero=int(np.count_nonzero(nonzero)),
                zero_passes=int(np.count_nonzero(zero_would_pass(pair, tile, judged))),
                sum_error=float(error.sum()),
                max_error=float(error.max()),
                max_relative=float(np.where(nonzero, error / magnitude, 0).max()),
                max_used=float(np.fmax.reduce(error / judged.allowed, initial=0)),
                max_expected=float(magnitude.max()),
                max_ulps=0.0 if judged.ulps is None else float(judged.ulps.max()),
                norms=norms.of_block(judged.a, judged.e, error) if rule.norms else None,
            )
        total.add(summary)
    return total
