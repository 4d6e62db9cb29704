"""`atol`, `rtol` and `percent`: each error is at most atol + rtol·scale."""

import math
from dataclasses import dataclass

import numpy as np

from verifier.arrays.rounding import widen
from verifier.model.tolerance import Written
from verifier.model.wording import rounded_up
from verifier.numerics.block import Block
from verifier.numerics.rules.base import ElementRule, Numbers, Peak, Setting, register

SCALE_TEXT = {
    "expected": "|expected|",
    "actual": "|actual|",
    "larger": "max(|actual|, |expected|)",
    "benchdnn": "max(|expected| if above 1e-5 else 1, |expected - beta|)",
}


@register("atol", "rtol", "percent")
@dataclass(frozen=True, eq=False)
class Band(ElementRule):
    atol: float
    rtol: float = 0.0
    take_max: bool = False  # of the two terms, in place of their sum
    scale: str = "expected"  # a key of SCALE_TEXT, or the text of the expression whose values are `pair.scale`
    in_percent: bool = False

    @classmethod
    def build(cls, setting: Setting) -> "Band":
        tolerance, limits = setting.tolerance, setting.tolerance.limits
        default_scale = "benchdnn" if tolerance.preset == "benchdnn" else "expected"
        return cls(
            atol=float(limits.get("atol", 0)),
            rtol=float(limits["percent"] / 100 if "percent" in limits else limits.get("rtol", 0)),
            take_max=tolerance.combine == "max",
            scale=default_scale if tolerance.relative_to is None else str(tolerance.relative_to),
            in_percent="percent" in limits,
        )

    def allowance(self, block: Block) -> Numbers:
        if not self.rtol:
            return self.atol
        relative = self.rtol * self._scale(block)
        return np.maximum(relative, self.atol) if self.take_max else relative + self.atol

    def _scale(self, block: Block) -> np.ndarray:
        pair = block.pair
        if pair.scale is not None:
            return np.nan_to_num(np.abs(widen(block.read(pair.scale))))
        if self.scale == "benchdnn":
            scale = np.where(np.abs(block.e) > 1e-5, np.abs(block.e), 1.0)
            return scale if pair.beta is None else np.fmax(scale, np.abs(block.e - widen(block.read(pair.beta))))
        if self.scale == "larger":
            return np.maximum(np.abs(block.a), np.abs(block.e))
        return np.abs(block.a if self.scale == "actual" else block.e)

    def formula(self, error: str) -> str:
        absolute, relative = f"{self.atol:g}", f"{self.rtol:g}*{SCALE_TEXT.get(self.scale, f'|{self.scale}|')}"
        if not (self.atol and self.rtol):
            return f"{error} <= {relative if self.rtol else absolute}"
        return f"{error} <= max({absolute}, {relative})" if self.take_max else f"{error} <= {absolute} + {relative}"

    def loosened(self, peak: Peak) -> Written | None:
        if math.isinf(peak.used):  # an element is allowed nothing, and no factor changes that
            return None
        if self.atol and self.rtol * peak.used >= 1:
            # An rtol of 1 accepts anything smaller than expected, so only atol grows.
            keys = {"atol": rounded_up(peak.size), "rtol": self.rtol}
        else:
            limits = {"atol": self.atol, "rtol": self.rtol}
            keys = {key: rounded_up(limit * peak.used) for key, limit in limits.items() if limit}
        if self.in_percent and "rtol" in keys:
            keys["percent"] = float(f"{keys.pop('rtol') * 100:.2g}")
        return keys
