"""`baseline_factor`: each error is at most some times a trusted implementation's largest, plus one ulp."""

from dataclasses import dataclass

import numpy as np

from verifier.arrays.rounding import step_exponent
from verifier.model.tolerance import Written
from verifier.model.wording import rounded_up
from verifier.numerics.block import Block
from verifier.numerics.precision import less_precise
from verifier.numerics.rules.base import ElementRule, Numbers, Peak, Rule, Setting, register


def _ulp(magnitude: np.ndarray, dtype: str | None) -> np.ndarray:
    return np.ldexp(1.0, step_exponent(magnitude, dtype)) if dtype else np.zeros_like(magnitude)


@register("baseline_factor")
@dataclass(frozen=True, eq=False)
class Baseline(ElementRule):
    modifiers = ("direction", "allow", "along")

    factor: float
    trusted_error: float
    ulp: float  # of the largest expected value, in actual's dtype

    @classmethod
    def build(cls, setting: Setting) -> Rule:
        trusted, dtype = setting.baseline, less_precise(setting.actual_dtype)
        assert trusted
        factor = float(setting.tolerance.limits["baseline_factor"])
        return cls(factor, trusted.max_error, float(_ulp(np.array(trusted.max_expected), dtype)))

    @property
    def limit(self) -> float:
        return self.factor * self.trusted_error + self.ulp

    def allowance(self, block: Block) -> Numbers:
        return self.limit

    def formula(self, error: str) -> str:
        return f"{error} <= {self.limit:.3g} ({self.factor:g} x the baseline's max error + 1 ulp)"

    def loosened(self, peak: Peak) -> Written | None:
        if not self.trusted_error:
            return None
        return {"baseline_factor": rounded_up((peak.size - self.ulp) / self.trusted_error)}
