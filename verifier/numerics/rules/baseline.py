"""`baseline_factor`: each error is at most some times a trusted implementation's largest, plus one ulp."""

from dataclasses import dataclass

import numpy as np

from verifier.arrays.rounding import step_exponent, widen
from verifier.arrays.values import Dense
from verifier.model.tolerance import Written
from verifier.model.wording import rounded_up
from verifier.numerics.block import Block, Vectors
from verifier.numerics.presets import less_precise
from verifier.numerics.rules.base import ElementRule, Numbers, Peak, Rule, Setting, VectorRule, register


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
        # A series that lacks steps fails anyway, and no longer lines up with its baseline.
        if setting.tolerance.along is not None and trusted.pair.shape == setting.pair.shape:
            return BaselineAlong(factor, trusted.pair.actual, dtype)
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


@dataclass(frozen=True)
class Peaks:
    error: np.ndarray
    trusted_error: np.ndarray
    expected: np.ndarray

    def merged(self, other: "Peaks") -> "Peaks":
        return Peaks(*map(np.maximum, vars(self).values(), vars(other).values()))


@dataclass(frozen=True, eq=False)
class BaselineAlong(VectorRule):
    """With `along`, each vector is held to the baseline's error in that same vector."""

    key = "baseline_factor"

    trusted: Dense
    dtype: str | None

    def tally(self, vectors: Vectors) -> Peaks:
        block = vectors.block
        trusted = widen(block.read(self.trusted))
        counts = np.isfinite(trusted) if block.live is None else np.isfinite(trusted) & block.live
        trusted_error = vectors.rows(np.where(counts, np.abs(trusted - block.e), 0.0))
        return Peaks(vectors.error.max(axis=1), trusted_error.max(axis=1), np.abs(vectors.e).max(axis=1))

    def value(self, tally: Peaks) -> np.ndarray:
        """The factor that the vector needs."""
        with np.errstate(all="ignore"):
            return np.fmax((tally.error - _ulp(tally.expected, self.dtype)) / tally.trusted_error, 0.0)

    def formula(self) -> str:
        return f"max error <= {self.limit:g} x the baseline's + 1 ulp"
