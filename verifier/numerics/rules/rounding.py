"""The preset `rounding`: each error is within what rounding alone can do to this computation on these inputs.

`worker/sensitivity.py` measures the sensitivity, and `benchmarks/rounding.py` is where the factors were tuned.
"""

from dataclasses import dataclass

import numpy as np

from verifier.arrays import dtypes
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Written
from verifier.model.wording import rounded_up
from verifier.numerics.block import Block
from verifier.numerics.rules.band import Band
from verifier.numerics.rules.base import ElementRule, Numbers, Peak, Rule, Setting, register

# Each stored intermediate acts like one more rounding of the inputs. Unfused attention has four, and uses 87% of this.
OF_SENSITIVITY = 4
# The result's own rounding, and one before it. This is all that exp(x) has near 0, where x hardly matters.
OF_VALUE = 2
# Adding 4,096 terms one by one is off by about 20 roundoffs of the sensitivity, and by 100 at worst in a large array.
OF_ACCUMULATOR = 256
LARGEST_SUGGESTED = 2.0**-5  # an `eps` beyond this, which allows about 20%, would no longer describe rounding


@register("rounding")
@dataclass(frozen=True, eq=False)
class Rounding(ElementRule):
    roundoff: float  # half a step of the dtype at 1, or `eps`
    stored: dtypes.FloatFormat
    accumulator: dtypes.FloatFormat

    @classmethod
    def build(cls, setting: Setting) -> Rule:
        if setting.pair.sensitivity is None:
            raise VerifierError(
                "`rounding` evaluates `expected` again, so that must be computed from floating inputs.",
                hint="Use `verifier.check`, or a spec whose `expected` is a call or an expression.",
            )
        if setting.precision is None or dtypes.is_whole(setting.actual_dtype):
            return Band(0.0)  # indices and counts are not rounded
        stored, eps = dtypes.FLOATS[setting.precision], setting.tolerance.eps
        accumulator = dtypes.FLOATS["float64" if setting.precision == "float64" else "float32"]
        return cls(stored.eps / 2 if eps is None else eps, stored, accumulator)

    @property
    def summing(self) -> float:
        return OF_ACCUMULATOR * self.accumulator.eps / 2

    @property
    def per_sensitivity(self) -> float:
        return OF_SENSITIVITY * self.roundoff + self.summing

    @property
    def per_value(self) -> float:
        return OF_VALUE * self.roundoff + self.summing

    @property
    def floor(self) -> float:
        """The dtype's smallest step, and the accumulator's subnormal numbers, which GPUs often flush to zero."""
        return 2 * self.roundoff * 2.0**self.stored.min_exponent + 2.0**self.accumulator.min_exponent

    def allowance(self, block: Block) -> Numbers:
        assert block.pair.sensitivity is not None
        return self.per_sensitivity * block.read(block.pair.sensitivity) + self.per_value * np.abs(block.e) + self.floor

    def formula(self, error: str) -> str:
        return f"{error} <= {self.per_sensitivity:.2g}*sensitivity + {self.per_value:.2g}*|expected| (rounding)"

    def loosened(self, peak: Peak) -> Written | None:
        # Of the two factors, `per_value` grows more slowly with the roundoff, so it decides.
        needed = (peak.used * self.per_value - self.summing) / OF_VALUE
        return {"eps": rounded_up(needed)} if needed <= LARGEST_SUGGESTED else None
