"""`ulps`: each pair is at most so many representable values apart."""

from dataclasses import dataclass

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import step_exponent
from verifier.model.tolerance import Written
from verifier.numerics.block import Block
from verifier.numerics.rules.base import ElementRule, Numbers, Peak, Setting, register


@register("ulps")
@dataclass(frozen=True, eq=False)
class Ulps(ElementRule):
    limit: float
    precision: str | None  # between whole numbers a step is 1

    @classmethod
    def build(cls, setting: Setting) -> "Ulps":
        return cls(float(setting.tolerance.limits["ulps"]), setting.precision)

    def measure(self, block: Block) -> tuple[np.ndarray, Numbers]:
        if self.precision is None:
            return block.error, self.limit
        return np.where(block.error > 0, _steps_apart(block.a, block.e, self.precision), 0.0), self.limit

    def allowance(self, block: Block) -> Numbers:
        return self.limit * np.ldexp(1.0, step_exponent(block.e, self.precision)) if self.precision else self.limit

    def formula(self, error: str) -> str:
        return f"{error} <= {self.limit:g} ulps" + (f" of {self.precision}" if self.precision else "")

    def loosened(self, peak: Peak) -> Written:
        return {"ulps": int(peak.size)}


def _ordinals(values: np.ndarray, dtype: str) -> np.ndarray:
    """How many representable values lie between zero and each rounded magnitude. It runs on past the largest."""
    magnitude = np.abs(values)
    if dtype == "float64":
        return magnitude.view(np.uint64)
    form, exponent = dtypes.FLOATS[dtype], step_exponent(magnitude, dtype)
    binades = exponent - (form.min_exponent + 1 - form.bits)
    return (binades * 2.0 ** (form.bits - 1) + np.rint(np.ldexp(magnitude, -exponent))).astype(np.uint64)


def _steps_apart(a: np.ndarray, e: np.ndarray, dtype: str) -> np.ndarray:
    if "c" in (a.dtype.kind, e.dtype.kind):
        return np.maximum(_steps_apart(a.real, e.real, dtype), _steps_apart(a.imag, e.imag, dtype))
    x, y = _ordinals(a, dtype), _ordinals(e, dtype)
    return np.where(np.signbit(a) == np.signbit(e), np.maximum(x, y) - np.minimum(x, y), x + y).astype(np.float64)
