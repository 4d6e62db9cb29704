"""The preset `rounding`: each error is within what rounding alone can do to this computation on these inputs.

`worker/sensitivity.py` measures the sensitivity, and `benchmarks/rounding.py` is where the factors were tuned.
"""

from dataclasses import dataclass

import numpy as np

from verifier.arrays import dtypes
from verifier.model.errors import VerifierError
from verifier.numerics.block import Block
from verifier.numerics.rules.base import ElementRule, Numbers, Setting, register

# Each stored intermediate acts like one more rounding of the inputs. Unfused attention has four, and uses 87% of this.
OF_SENSITIVITY = 4
# The result's own rounding, and one before it. This is all that exp(x) has near 0, where x hardly matters.
OF_VALUE = 2
# Adding 4,096 terms one by one is off by about 20 roundoffs of the sensitivity, and by 100 at worst in a large array.
OF_ACCUMULATOR = 256


@register("rounding")
@dataclass(frozen=True, eq=False)
class Rounding(ElementRule):
    """All three are zero for whole numbers, which are compared exactly."""

    per_sensitivity: float = 0.0
    per_value: float = 0.0
    floor: float = 0.0

    @classmethod
    def build(cls, setting: Setting) -> "Rounding":
        if setting.pair.sensitivity is None:
            raise VerifierError(
                "`rounding` evaluates `expected` again, so that must be computed from floating inputs.",
                hint="Use `verifier.check`, or a spec whose `expected` is a call or an expression.",
            )
        if setting.precision is None or dtypes.is_whole(setting.actual_dtype):
            return cls()
        stored = dtypes.FLOATS[setting.precision]
        accumulator = dtypes.FLOATS["float64" if setting.precision == "float64" else "float32"]
        roundoff = stored.eps / 2 if setting.tolerance.eps is None else setting.tolerance.eps
        summing = OF_ACCUMULATOR * accumulator.eps / 2
        # GPUs often flush the accumulator's subnormal numbers to zero.
        floor = max(2.0**stored.min_exponent * stored.eps, 2.0**accumulator.min_exponent)
        return cls(OF_SENSITIVITY * roundoff + summing, OF_VALUE * roundoff + summing, floor)

    def allowance(self, block: Block) -> Numbers:
        assert block.pair.sensitivity is not None
        return self.per_sensitivity * block.read(block.pair.sensitivity) + self.per_value * np.abs(block.e) + self.floor

    def formula(self, error: str) -> str:
        if not self.floor:
            return f"{error} <= 0"
        return f"{error} <= {self.per_sensitivity:.2g}*sensitivity + {self.per_value:.2g}*|expected| (rounding)"
