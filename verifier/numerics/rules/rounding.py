"""The preset `rounding`: each error is within what rounding alone can do to this computation on these inputs.

`worker/sensitivity.py` measures the sensitivity, and `benchmarks/rounding.py` is where the factors were tuned.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.values import Dense, InMemory, Shape
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Written
from verifier.model.wording import rounded_up
from verifier.numerics.block import Block
from verifier.numerics.rules.band import Band
from verifier.numerics.rules.base import ElementRule, Numbers, Peak, Rule, Setting, register

LARGEST_SUGGESTED = 2.0**-5  # an `eps` beyond this, which allows about 20%, would no longer describe rounding
MOST_EQUAL_TERMS = 8192  # which allows 0.02%. A kernel that adds more than this does so in tiles


class Factors(NamedTuple):
    """How many roundoffs an element is allowed."""

    of_sensitivity: float
    of_value: float
    of_accumulator: float  # of both, in the accumulator's roundoffs


OF_A_CALL = Factors(
    # Each stored intermediate acts like one more rounding of the inputs. Unfused attention has four, and uses 87%.
    of_sensitivity=4,
    # The result's own rounding, and one before it. This is all that exp(x) has near 0, where x hardly matters.
    of_value=2,
    # Adding 4,096 terms one by one is off by about 20 roundoffs of the sensitivity, and by 100 at worst.
    of_accumulator=256,
)
# A layer's sensitivity counts each of its operations and the length of each sum, so these are only a margin.
# The accumulator's share is for `exp` and `erf`, which libraries compute to a few steps.
OF_A_LAYER = Factors(of_sensitivity=3, of_value=3, of_accumulator=12)


class CallSensitivity(InMemory):
    """As `worker/sensitivity.py` measures it."""

    def __init__(self, array: np.ndarray, equal_terms: int) -> None:
        super().__init__(array)
        self.equal_terms = equal_terms  # how often one value fills an input, or 0


class LayerSensitivity(Dense):
    """As `isolate` measures it: one number for each vector, which is a run of elements in row-major order."""

    def __init__(self, shape: Shape, of_vectors: np.ndarray) -> None:
        super().__init__(shape, "float64")
        self.of_vectors, self.length = of_vectors, max(self.size // max(len(of_vectors), 1), 1)

    def read(self, start: int, stop: int) -> np.ndarray:
        first, skipped = divmod(start, self.length)
        covering = self.of_vectors[first : -(-stop // self.length)]
        return np.repeat(covering, self.length)[skipped : skipped + stop - start]

    def take(self, positions: np.ndarray) -> np.ndarray:
        return self.of_vectors[positions // self.length]


@register("rounding")
@dataclass(frozen=True, eq=False)
class Rounding(ElementRule):
    roundoff: float  # half a step of the dtype at 1, or `eps`
    stored: dtypes.FloatFormat
    accumulator: dtypes.FloatFormat
    factors: Factors

    @classmethod
    def of(cls, dtype: str, eps: float | None, factors: Factors) -> "Rounding":
        stored, accumulator = dtypes.FLOATS[dtype], dtypes.FLOATS["float64" if dtype == "float64" else "float32"]
        return cls(stored.eps / 2 if eps is None else eps, stored, accumulator, factors)

    @classmethod
    def build(cls, setting: Setting) -> Rule:
        if setting.pair.sensitivity is None:
            raise VerifierError(
                "`rounding` evaluates `expected` again, so that must be computed from floating inputs.",
                hint="Use `verifier.check`, or a spec whose `expected` is a call or an expression.",
            )
        if setting.precision is None or dtypes.is_whole(setting.actual_dtype):
            return Band(0.0)  # indices and counts are not rounded
        factors = OF_A_LAYER if isinstance(setting.pair.sensitivity, LayerSensitivity) else OF_A_CALL
        return cls.of(setting.precision, setting.tolerance.eps, factors)

    @property
    def summing(self) -> float:
        return self.factors.of_accumulator * self.accumulator.eps / 2

    @property
    def per_sensitivity(self) -> float:
        return self.factors.of_sensitivity * self.roundoff + self.summing

    @property
    def per_value(self) -> float:
        return self.factors.of_value * self.roundoff + self.summing

    @property
    def floor(self) -> float:
        """The dtype's smallest step, and the accumulator's subnormal numbers, which GPUs often flush to zero."""
        return 2 * self.roundoff * 2.0**self.stored.min_exponent + 2.0**self.accumulator.min_exponent

    def allowance(self, block: Block) -> Numbers:
        measured, size = block.pair.sensitivity, np.abs(block.e)
        assert measured is not None
        sensitivity = block.read(measured)
        allowed = self.per_sensitivity * sensitivity + self.per_value * size + self.floor
        if isinstance(measured, CallSensitivity) and measured.equal_terms:
            # Equal terms are all rounded the same way, so their errors add up and do not cancel: n of them are off by
            # up to n/2 roundoffs of their sum. That sum is sqrt(n) times its sensitivity, or half that for squares.
            terms = np.fmin(4 * (size / sensitivity) ** 2, min(measured.equal_terms, MOST_EQUAL_TERMS))
            allowed += terms / 2 * self.accumulator.eps / 2 * size
        return allowed

    def formula(self, error: str) -> str:
        return f"{error} <= {self.per_sensitivity:.2g}*sensitivity + {self.per_value:.2g}*|expected| (rounding)"

    def loosened(self, peak: Peak) -> Written | None:
        # Of the two factors, `per_value` grows more slowly with the roundoff, so it decides.
        needed = (peak.used * self.per_value - self.summing) / self.factors.of_value
        return {"eps": rounded_up(needed)} if needed <= LARGEST_SUGGESTED else None
