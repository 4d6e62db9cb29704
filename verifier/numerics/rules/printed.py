"""The preset `printed`: each error is within the rounding of the digits that were written."""

from dataclasses import dataclass

import numpy as np

from verifier.model.errors import VerifierError
from verifier.numerics.block import Block
from verifier.numerics.rules.base import ElementRule, Numbers, Setting, register


@register("printed")
@dataclass(frozen=True, eq=False)
class Printed(ElementRule):
    is_float: bool

    @classmethod
    def build(cls, setting: Setting) -> "Printed":
        return cls(setting.precision is not None)

    def allowance(self, block: Block) -> Numbers:
        sides = (block.pair.actual, block.pair.expected)
        halves = [block.read(side.traits.half_units) for side in sides if side.traits.half_units is not None]
        if not halves:
            raise VerifierError(
                "`printed` needs the digits as they were written, in a log, a table or the spec, "
                "and neither side has them.",
                hint="Use `atol`.",
            )
        # Decimal ties are not ties in binary: 2.35 - 2.345 is a little above 0.005.
        slop = 2 * np.spacing(np.maximum(np.abs(block.a), np.abs(block.e))) if self.is_float else 0.0
        return sum(halves) + slop

    def formula(self, error: str) -> str:
        return f"{error} <= half a unit of the last printed digit"
