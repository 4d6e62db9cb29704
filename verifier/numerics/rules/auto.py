"""What `auto` adds to its band, where that band alone would let a wrong value through."""

from dataclasses import dataclass, replace

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import Dense
from verifier.numerics.block import Block
from verifier.numerics.rules.base import ElementRule, Numbers

SHARE = 0.1


@dataclass(frozen=True, eq=False)
class SmallValues(ElementRule):
    """Marks the small values that are wrong, once their norm has shown that some are. See `small_values.py`."""

    others: tuple[ElementRule, ...]

    def are_small(self, block: Block) -> np.ndarray:
        """Where zero would meet the other rules."""
        zeros = replace(block, a=np.zeros_like(block.e), error=np.abs(block.e))
        with np.errstate(all="ignore"):
            return np.all([np.less_equal(*rule.measure(zeros)) for rule in self.others], axis=0)

    def allowance(self, block: Block) -> Numbers:
        return np.where(self.are_small(block), SHARE * np.abs(block.e), np.inf)

    def formula(self, error: str) -> str:
        return f"{error} <= {SHARE:g}*|expected| where zero would pass"


@dataclass(frozen=True, eq=False)
class WholeNumbers(ElementRule):
    """Whole numbers and decimals that share an array with floats are as exact as in an array of their own."""

    def allowance(self, block: Block) -> Numbers:
        actual, expected = (are_exact(side, block) for side in (block.pair.actual, block.pair.expected))
        # A decimal with a fraction cannot equal the float that was computed for it.
        return np.where(actual & (expected | (block.a == np.rint(block.a))), 0.0, np.inf)

    def formula(self, error: str) -> str:
        return f"{error} <= 0 for whole numbers and decimals"


def are_exact(values: Dense, block: Block) -> np.ndarray:
    if values.traits.excess is not None:
        return ~np.isnan(block.read(values.traits.excess))
    return np.full(len(block.a), values.traits.was_whole or dtypes.is_whole(values.dtype))
